/** Reading a net's tokens, putting to its inputs, and claiming from its outputs. */

import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { MAX_CLAIM_MS } from '../../libs/admin/client/claims.js';
import { Typed } from '../../libs/admin/client/keys.js';
import { MAX_PER_PAGE } from '../../libs/admin/client/pages.js';
import { pageWhenAny, request } from '../../libs/admin/client/waiting.js';
import { typedMilliseconds } from '../../libs/net/duration.js';
import { toJson } from '../../libs/net/tokens/json.js';
import type { Where } from '../../libs/partition/messaging/messages.js';
import { MAX_WAIT_MS } from '../client/http.js';
import { systemClock } from '../worker/clock.js';
import { route } from './route.js';

const DURATION = { error: 'Give a duration with its unit, such as 30s, 10m, 2h or 1d' };
const duration = z.string(DURATION).transform(typedMilliseconds).pipe(z.number(DURATION));

/**
 * A put without an idempotency key gets a generated one, which is remembered for as long as the gateway may retry the
 * put.
 */
const GENERATED_KEY_MS = 60_000;
const MAX_CONDITIONS = 16;

const wait = duration.refine((ms) => ms <= MAX_WAIT_MS, 'Give at most 4m');

export const limit = z.coerce.number().optional().describe('From 1 to 1,000. By default 100');
export const key = z
  .string()
  .transform((text) => new Typed(text))
  .describe('Read as JSON, unless the colour has a string there or it is no JSON');

export const where = z
  .union([z.string(), z.array(z.string()).max(MAX_CONDITIONS)])
  .transform(
    (given, context): Where =>
      [given].flat().map((condition) => {
        const [, field = '', text] = /^([^=]+)=(.*)$/s.exec(condition) ?? [];
        if (text === undefined) context.addIssue('Write it as field=value, with a string, number, boolean or null');
        return [field, new Typed(text ?? '')];
      }),
  )
  .describe('field=value, where the value is read as a key is. It may be repeated');
const Filter = z.strictObject({ key: key.optional(), where: where.optional() });

const settleRoute = (verb: string, how: 'confirmation' | 'release', summary: string) =>
  route(`POST /places/:name/claims/:id/${verb}`, {
    role: 'write',
    summary,
    answers: 'Done',
    answer: (net, { name, id }) => net.settle(name, id, how).then(() => ({ [`${verb.replace(/e$/, '')}ed`]: id })),
  });

export const tokenRoutes = [
  route('GET /places/:name/tokens', {
    role: 'read',
    summary: "One page of a place's or an archive's tokens",
    query: Filter.extend({
      partition: z.string().optional(),
      limit,
      cursor: z.string().optional(),
      wait: wait.optional().describe('If no token matches, waits so long for one, such as 30s'),
    }),
    answers: 'Page',
    answer: (net, { name, query, signal }) =>
      query.wait
        ? pageWhenAny(net, name, query, { clock: systemClock, ms: query.wait, signal: signal() })
        : net.page(name, query),
  }),
  route('GET /places/:name/export', {
    role: 'read',
    summary: 'Every value, one a line. If a partition fails meanwhile, the connection is cut',
    query: Filter,
    answers: 'application/jsonl',
    async *answer(net, { name, query }) {
      let lines = '';
      for await (const { value } of net.tokens(name, query.key, query.where)) {
        lines += `${toJson(value)}\n`;
        if (lines.length < 65_536) continue;
        yield lines;
        lines = '';
      }
      yield lines;
    },
  }),
  route('POST /places/:name/tokens', {
    role: 'write',
    summary: 'Puts all the tokens or none to an input, and answers once they are durable',
    body: z.strictObject({ tokens: z.array(z.unknown()) }),
    idempotent: true,
    answers: 'Put',
    async answer(net, { name, body: { tokens }, headers }) {
      const given = headers['idempotency-key'] as string | undefined;
      await net.put(
        name,
        tokens,
        given === undefined ? { key: randomUUID(), keepMs: GENERATED_KEY_MS, generated: true } : { key: given },
        headers.traceparent as string | undefined,
      );
      return { put: tokens.length };
    },
  }),
  route('POST /places/:name/requests', {
    role: 'write',
    summary: 'Puts one token to an input, and waits for its reply. The same call again puts nothing',
    body: z.strictObject({
      token: z.unknown(),
      reply: z.string(),
      on: z.union([z.string(), z.array(z.string()).max(MAX_CONDITIONS)]),
      wait: wait.prefault('1m'),
    }),
    idempotent: true,
    answers: 'Reply',
    async answer(net, { name, body: { token, reply, on, wait: ms }, headers, signal }) {
      const options = {
        reply,
        on: [on].flat(),
        idempotencyKey: headers['idempotency-key'] as string | undefined,
        traceparent: headers.traceparent as string | undefined,
      };
      return {
        reply: (await request(net, name, token, options, { clock: systemClock, ms, signal: signal() })) ?? null,
      };
    },
  }),
  route('POST /places/:name/claims', {
    role: 'write',
    summary: "Keeps some of an output's tokens from everyone else, for a time",
    body: z.strictObject({
      key: z.union([z.string(), z.number(), z.boolean()]).optional(),
      count: z.number().int().min(1).max(MAX_PER_PAGE).default(1),
      for: duration.refine((ms) => ms > 0 && ms <= MAX_CLAIM_MS, 'Give more than 0, and at most 1d').prefault('30s'),
    }),
    answers: 'Claim',
    answer: (net, { name, body }) => net.claim(name, { key: body.key, count: body.count, ms: body.for }),
  }),
  settleRoute('confirm', 'confirmation', "Removes a claim's tokens for good"),
  settleRoute('release', 'release', "Gives a claim's tokens back"),
];
