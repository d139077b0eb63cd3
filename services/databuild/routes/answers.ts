/** The shapes of the routes' answers, for OpenAPI. */

import { z } from 'zod';
import { flag, list, missing, number, text, texts, time, value } from '../../gateway/schemas.js';
import { STATES } from '../client/tree.js';
import { STATUSES } from '../client/wants.js';

const Want = z.object({
  ...{ id: text, refs: texts, status: z.enum(STATUSES), late: flag, madeAt: time, dataTime: time },
  ...{ dueAt: time.nullable(), expiresAt: time.nullable(), endedAt: time.nullable() },
  failure: z.object({ culprit: text, reason: text, run: text.nullable(), upstream: flag }).nullable(),
});
const refState = { ref: text, state: z.enum(STATES), why: text };
const run = {
  ...{
    id: text,
    job: text,
    refs: texts,
    outcome: z.enum(['built', 'missed', 'failed', 'cut']),
    reason: text.nullable(),
  },
  ...{ exitStatus: z.union([number, text]).nullable(), missed: texts, read: texts, startedAt: time, endedAt: time },
};

export const DATABUILD_ANSWERS = {
  Want,
  Wants: z.object({ wants: z.array(Want), next: text.nullable(), missing }),
  WantTree: Want.extend({ waitsFor: list({ ...refState, waitsFor: z.array(value), more: number }), more: number }),
  Refs: z.object({ refs: texts, ignored: texts.optional() }),
  RefList: z.object({ refs: list(refState), more: number }),
  Ref: z.object({ ...refState, runs: list(run) }),
  Run: z.object({ ...run, output: text }),
};
