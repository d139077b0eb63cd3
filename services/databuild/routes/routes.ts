/** For a net that is, or holds, the data build. They only read and put its tokens. */

import { createHash } from 'node:crypto';
import { z } from 'zod';
import type { NetClient } from '../../../libs/admin/client/net-client.js';
import { type RouteSet, routesAnswering } from '../../gateway/route.js';
import { limit } from '../../gateway/token-routes.js';
import type { Marking } from '../client/marking.js';
import { Refs } from '../client/refs.js';
import { STATES, treeOf } from '../client/tree.js';
import { STATUSES, WantOrder, Wants } from '../client/wants.js';
import type { DATABUILD_ANSWERS } from './answers.js';

const route = routesAnswering<keyof typeof DATABUILD_ANSWERS>();
const refs = z.array(z.string()).min(1);

/** In a composed net, a place whose name another net has too is `databuild.name`. */
function partOf(net: NetClient): Marking {
  const nameOf = async (place: string) =>
    (await net.deployment()).places.find(({ name }) => name === `databuild.${place}`)?.name ?? place;
  return {
    put: async (place, ...rest) => net.put(await nameOf(place), ...rest),
    page: async (place, query) => net.page(await nameOf(place), query),
    async *tokens(place, key) {
      yield* net.tokens(await nameOf(place), key);
    },
  };
}

const routes = [
  route('POST /wants', {
    role: 'write',
    summary: 'databuild: makes a want',
    body: WantOrder,
    idempotent: true,
    answers: 'Want',
    answer(net, { body, headers }) {
      const key = headers['idempotency-key'] as string | undefined;
      return new Wants(partOf(net)).make({
        id: key ? createHash('sha256').update(key).digest('hex').slice(0, 32) : undefined,
        ...body,
      });
    },
  }),
  route('GET /wants', {
    role: 'read',
    summary: 'databuild: one page of wants',
    query: z.strictObject({ status: z.enum(STATUSES).optional(), limit, cursor: z.string().optional() }),
    answers: 'Wants',
    async answer(net, { query }) {
      const page = await new Wants(partOf(net)).list(query.limit, query.cursor);
      return { ...page, wants: page.wants.filter(({ status }) => status === (query.status ?? status)) };
    },
  }),
  route('GET /wants/:id', {
    role: 'read',
    summary: 'databuild: a want, and the tree of what it waits for',
    answers: 'WantTree',
    async answer(net, { id }) {
      const want = await new Wants(partOf(net)).get(id);
      return {
        ...want,
        ...(want.status === 'active' ? await treeOf(partOf(net), want.id) : { waitsFor: [], more: 0 }),
      };
    },
  }),
  route('DELETE /wants/:id', {
    role: 'write',
    summary: 'databuild: cancels a want',
    answers: 'Want',
    answer: (net, { id }) => new Wants(partOf(net)).cancel(id),
  }),
  route('POST /publications', {
    role: 'write',
    summary: 'databuild: makes external refs live',
    body: z.strictObject({ refs, error: z.string().optional() }),
    answers: 'Refs',
    answer: (net, { body }) => new Refs(partOf(net)).publish(body.refs, body.error),
  }),
  route('POST /taints', {
    role: 'write',
    summary: 'databuild: marks refs unfit',
    body: z.strictObject({ refs, cascade: z.boolean().optional(), dryRun: z.boolean().optional() }),
    answers: 'Refs',
    answer: (net, { body }) => new Refs(partOf(net)).taint(body.refs, body),
  }),
  route('GET /refs', {
    role: 'read',
    summary: 'databuild: the first refs that are not missing, by name',
    query: z.strictObject({ prefix: z.string().optional(), state: z.enum(STATES).optional() }),
    answers: 'RefList',
    answer: (net, { query }) => new Refs(partOf(net)).list(query),
  }),
  route('GET /ref', {
    role: 'read',
    summary: "databuild: a ref's state and its last runs",
    query: z.strictObject({ name: z.string() }),
    answers: 'Ref',
    answer: (net, { query }) => new Refs(partOf(net)).get(query.name),
  }),
  route('GET /runs/:id', {
    role: 'read',
    summary: 'databuild: a run, with its output',
    answers: 'Run',
    answer: (net, { id }) => new Refs(partOf(net)).run(id),
  }),
];

export const DATABUILD_ROUTES: RouteSet = {
  routes,
  answers: async () => (await import('./answers.js')).DATABUILD_ANSWERS,
};
