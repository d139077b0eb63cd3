/** Looking at a net as a whole, and mending it. */

import { z } from 'zod';
import { backUp } from '../../libs/admin/backup/backup.js';
import { toBytes } from '../../libs/admin/backup/file.js';
import { raiseFormat, showFormat } from '../../libs/admin/client/format.js';
import { releaseAll } from '../../libs/admin/client/release-all.js';
import { temporaryStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { systemClock } from '../worker/clock.js';
import { outlineOf } from './outline.js';
import { route } from './route.js';
import { key, limit, where } from './token-routes.js';

const Pin = z.strictObject({ key });
const Pause = z.strictObject({ transition: z.string().optional(), key: key.optional() });
const Selection = z.strictObject({
  transition: z.string().optional(),
  contains: z.string().max(1000).optional().describe("Text to look for in the message and in the tokens' JSON"),
});
const List = Selection.extend({ limit, cursor: z.string().optional() });

export const netRoutes = [
  route('GET /', {
    role: 'read',
    summary: 'Its places, transitions and arcs',
    query: z.strictObject({
      layout: z.stringbool().default(false).describe('With where to draw each'),
      open: z
        .union([z.string(), z.array(z.string())])
        .optional()
        .describe('A subnet that the layout shows in full. It may be repeated'),
    }),
    answers: 'Outline',
    answer: async (net, { query }) => outlineOf(await net.deployment(), query.layout, [query.open ?? []].flat()),
  }),
  route('GET /marking', {
    role: 'read',
    summary: 'Counts of tokens and firings, and its status',
    answers: 'Marking',
    answer: (net) => net.marking(),
  }),
  route('GET /measures', {
    role: 'read',
    summary: "Each partition's outcomes and times, since its worker started",
    answers: 'Measures',
    answer: (net) => net.measures(),
  }),
  route('GET /why', {
    role: 'read',
    summary: 'What keeps a transition from firing',
    query: Pause.extend({
      transition: z.string(),
      token: z.string().optional().describe("A token's id, to ask about that one alone"),
    }),
    answers: 'Why',
    answer: (net, { query }) => net.why(query.transition, query.key, query.token),
  }),
  route('GET /history', {
    role: 'read',
    summary: 'What has happened, the oldest first',
    query: z.strictObject({
      ...{ key: key.optional(), where: where.optional(), value: key.optional(), limit, cursor: z.string().optional() },
      firing: z.string().optional().describe('The id of one entry'),
      causedBy: z.string().optional().describe('The id of an entry, for those that took what it put'),
      all: z.stringbool().optional().describe("With failed tries, outside puts and operators' actions"),
    }),
    answers: 'History',
    answer: (net, { query }) => net.history(query),
  }),
  route('GET /parts', {
    role: 'read',
    summary: "Each part's fullest keys, with their use and limit",
    answers: 'Parts',
    answer: (net) => net.parts(),
  }),

  route('GET /partitions', {
    role: 'read',
    summary: 'Their health, load and moves',
    answers: 'Partitions',
    answer: (net) => net.partitions.list(),
  }),
  route('GET /partitions/:name/marking', {
    role: 'read',
    summary: "One partition's counts, by state",
    answers: 'PartitionMarking',
    answer: (net, { name }) => net.partitionMarking(name),
  }),
  route('PUT /partitions/:name', {
    role: 'admin',
    summary: 'Adds a partition',
    body: z.strictObject({ dedicated: z.boolean().optional() }),
    answers: 'Changed',
    answer: (net, { name, body }) => net.partitions.add(name, body.dedicated),
  }),
  route('DELETE /partitions/:name', {
    role: 'admin',
    summary: 'Drains and removes a partition',
    answers: 'Changed',
    answer: (net, { name }) => net.partitions.remove(name),
  }),
  route('PUT /pins', {
    role: 'admin',
    summary: 'Moves a key to a partition, and keeps it there',
    query: Pin,
    body: z.strictObject({ partition: z.string() }),
    answers: 'Changed',
    answer: (net, { query, body }) => net.partitions.pin(query.key, body.partition),
  }),
  route('DELETE /pins', {
    role: 'admin',
    summary: 'Lets a key go back to where its hash puts it',
    query: Pin,
    answers: 'Changed',
    answer: (net, { query }) => net.partitions.unpin(query.key),
  }),
  route('DELETE /move', {
    role: 'admin',
    summary: 'Cancels the change of partitions or pins that is under way',
    answers: 'Changed',
    answer: (net) => net.partitions.cancel(),
  }),
  route('GET /balance', {
    role: 'read',
    summary: 'Pins that would even out the load',
    answers: 'Balance',
    answer: (net) => net.partitions.balance(false),
  }),
  route('POST /balance', {
    role: 'admin',
    summary: 'Makes pins that even out the load',
    answers: 'Balance',
    answer: (net) => net.partitions.balance(true),
  }),

  route('GET /pauses', {
    role: 'read',
    summary: 'What is paused',
    answers: 'Pauses',
    answer: async (net) => ({ pauses: await net.pauses() }),
  }),
  ...([true, false] as const).map((paused) =>
    route(paused ? 'PUT /pauses' : 'DELETE /pauses', {
      role: 'admin',
      summary: `${paused ? 'Pauses' : 'Resumes'} the net, a transition, a key, or a transition for a key`,
      query: Pause,
      answers: 'Paused',
      answer: (net, { query }) => net.setPaused(query, paused),
    }),
  ),

  route('GET /incidents', {
    role: 'read',
    summary: 'The oldest open incidents',
    query: List,
    answers: 'Incidents',
    answer: (net, { query }) => net.incidents(query.limit, query),
  }),
  route('POST /incidents/release', {
    role: 'admin',
    summary: 'Releases every incident that matches, up to 10,000',
    operationId: 'postIncidentsReleaseAll',
    body: Selection,
    answers: 'Released',
    answer: (net, { body }) => releaseAll(net, body),
  }),
  route('POST /incidents/:id/release', {
    role: 'admin',
    summary: "Discards some of an incident's tokens, and lets the rest be tried again",
    body: z.strictObject({ discard: z.array(z.string()).optional() }),
    answers: 'Done',
    answer: (net, { id, body }) => net.release(id, body.discard).then(() => ({ released: id })),
  }),
  route('GET /firings', {
    role: 'read',
    summary: 'The firings whose effects have run longest',
    query: List,
    answers: 'Firings',
    answer: (net, { query }) => net.firings(query.limit, query),
  }),
  route('DELETE /firings/:id', {
    role: 'admin',
    summary: "Cancels a firing's effect",
    answers: 'Done',
    answer: (net, { id }) => net.cancel(id).then(() => ({ cancelled: id })),
  }),

  route('GET /format', {
    role: 'read',
    summary: 'Its stored format, and the latest that each worker reads',
    answers: 'Format',
    answer: ({ backend, net }) => showFormat(backend, net),
  }),
  route('PUT /format', {
    role: 'admin',
    summary: 'Raises its stored format to the latest, for good',
    answers: 'Format',
    answer: ({ backend, net }) => raiseFormat(backend, net),
  }),

  route('GET /backup', {
    role: 'admin',
    summary: 'The whole net as one consistent cut',
    query: z.strictObject({ archives: z.stringbool().default(true) }),
    answers: 'application/octet-stream',
    // Each backup holds a copy of the whole marking: in memory, or for disk places in a temporary file.
    atOnce: 1,
    async *answer({ backend, net }, { query }) {
      yield* toBytes(
        backUp(backend, net, { clock: systemClock, withArchives: query.archives, openStore: temporaryStore }),
      );
    },
  }),
];
