/** The shapes of the routes' answers, for OpenAPI. The tests hold real answers to them. */
import { z } from 'zod';
import { counts, flag, key, list, missing, number, text, texts, time, value } from './schemas.js';

const histogram = { counts: z.array(number), sumMs: number };
const memory = z.object({ bytes: number, limit: number }).optional();
const changed = { epoch: number, moving: flag };
const pauses = list({ transition: text.nullable(), key: key.nullable() });
const kept = { place: text, key: key.nullable(), value, cut: flag.optional() };

export const ANSWERS = {
  Problem: z.object({ type: text, title: text, status: number, detail: text }),
  Nets: z.object({ nets: texts, role: z.enum(['read', 'write', 'admin']), hasTokens: flag }),
  Outline: z.object({
    name: text,
    places: list({
      ...{
        name: text,
        key: text.nullable(),
        capacity: number.nullable(),
        archive: flag,
        input: flag,
        output: flag,
        external: flag,
        disk: flag,
        subnet: text.nullable(),
      },
      fields: list({
        name: text,
        type: text.nullable(),
        types: texts.optional(),
        required: flag,
        variants: list({ marks: z.record(text, z.unknown()), types: texts }).optional(),
      }).nullable(),
      keyTypes: texts.nullable(),
      schema: value.nullable().describe("For an input: its colour's JSON Schema"),
    }),
    transitions: list({
      name: text,
      keyed: flag,
      effect: flag,
      subnet: text.nullable(),
      arcs: list({ kind: z.enum(['take', 'read', 'update', 'unless', 'cancelledBy', 'put']), place: text }),
    }),
    layout: value.optional().describe('For the dashboard. It may change'),
  }),
  Marking: z.object({
    ...{ status: z.enum(['running', 'finished', 'stuck']), places: counts, inTransit: number, missing, moving: flag },
    ...{
      partitions: z.record(text, z.object({ places: counts })),
      firings: counts,
      running: number,
      incidents: number,
      seconds: number,
      sqlPuts: z.object({ waiting: number, rejected: number }).optional().describe('Only on PostgreSQL'),
    },
  }),
  Measures: z.object({
    partitions: list({
      ...{
        name: text,
        oldest: list({ place: text, ms: number }),
        lent: number,
        outboxBytes: number,
        commits: z.object(histogram),
        memory,
        disk: list({ place: text, resident: number, bytes: number }).optional(),
        historyEntries: number.optional(),
        overruns: list({ transition: text, count: number, running: number }).optional(),
      },
      transitions: list({
        name: text,
        running: number,
        outcomes: list({ name: text, count: number }),
        effects: list({ result: text, ...histogram }),
      }),
    }),
    missing,
  }),
  Why: z.object({
    ...{
      transition: text,
      key: key.nullable(),
      partition: text,
      enabled: flag,
      binding: value,
      wakesAt: time.nullable(),
      complete: flag,
    },
    reasons: list({
      is: z.enum([
        'arc',
        'unless',
        'guard',
        'pause',
        'full',
        'congestion',
        'concurrency',
        'incident',
        'move',
        'start',
        'down',
      ]),
      ...{ text, name: text.optional(), place: text.optional() },
      holders: list({
        is: z.enum(['firing', 'incident']),
        id: text,
        waiting: flag.optional(),
        transition: text.nullable(),
        partition: text,
      }).optional(),
    }),
  }),
  Balance: z.object({
    ...changed,
    moves: list({ key, from: text, to: text, firingsPerSecond: number }),
    partitions: list({ name: text, now: number, expected: number }),
    busiest: z.object({ now: number, expected: number }),
    limitedBy: key.nullable(),
  }),
  Partitions: z.object({
    ...changed,
    cancelled: flag,
    partitions: list({
      ...{ name: text, state: z.enum(['active', 'joining', 'draining']), dedicated: flag, up: flag, standby: flag },
      ...{ pid: number.nullable(), host: text.nullable(), caretaker: text.nullable(), trouble: text.nullable() },
      load: z
        .object({
          firingsPerSecond: number,
          running: number,
          tokens: number,
          memory,
          heaviestKeys: list({ key, firingsPerSecond: number, tokens: number }),
        })
        .nullable(),
      move: z.object({ stage: text, waitingFor: texts, sent: number, received: number, aside: number }).nullable(),
    }),
    pins: list({ key, partition: text }),
    removed: texts,
  }),
  PartitionMarking: z.object({
    partition: text,
    places: z.record(
      text,
      z.object({ available: number, delayed: number, locked: number, lent: number, archived: number }),
    ),
    missing,
  }),
  Format: z.object({ format: number, latest: number, partitions: list({ name: text, reads: number.nullable() }) }),
  Changed: z.object(changed),
  Reply: z.object({ reply: value.nullable().describe('Null if none came in time') }),
  Page: z.object({
    tokens: list({
      id: text,
      value,
      state: z.enum(['available', 'delayed', 'locked', 'archived']),
      partition: text,
      madeBy: text.optional(),
    }),
    next: text.nullable(),
    missing,
  }),
  Put: z.object({ put: number }),
  Claim: z.object({ id: text.nullable(), tokens: z.array(value), until: time.nullable(), missing }),
  Pauses: z.object({ pauses }),
  Paused: z.object({ paused: flag, changed: flag, key: key.nullable(), holding: pauses }),
  Released: z.object({ released: number, missing }),
  Parts: z.object({
    parts: list({
      ...{ name: text, keyed: flag, count: number },
      keys: list({ key, used: number.nullable(), limit: number.nullable(), open: flag, state: value }),
    }),
    missing,
  }),
  History: z.object({
    entries: list({
      ...{ is: z.enum(['firing', 'try', 'put', 'action']), firing: text, net: text, partition: text, at: number },
      ...{
        transition: text.nullable(),
        outcome: text.optional(),
        startedAt: number.optional(),
        tries: number.optional(),
      },
      ...{
        error: z.object({ kind: text, message: text }).optional(),
        incident: text.optional(),
        trace: text.optional(),
      },
      ...{ action: text.optional(), by: text.optional(), key: key.optional() },
      taken: list({ ...kept, madeBy: text.nullable() }),
      put: list(kept),
    }),
    next: text.nullable(),
    missing,
    notKept: texts.describe('Partitions that keep no history at present'),
  }),
  Incidents: z.object({
    incidents: list({
      id: text,
      partition: text,
      transition: text.nullable(),
      message: text,
      at: number,
      tokens: list({ id: text, place: text, value }),
    }),
    next: text.nullable(),
    missing,
  }),
  Firings: z.object({
    firings: list({
      id: text,
      partition: text,
      transition: text,
      key: key.nullable(),
      startedAt: number.nullable(),
      binding: value,
      stopping: text.optional(),
      attempt: number.optional(),
      waiting: flag.optional(),
    }),
    next: text.nullable(),
    missing,
  }),
  Done: z.record(text, text).describe('What was done, with the id that it was done to'),
};

export type AnswerName = keyof typeof ANSWERS;
