/** The types of the data build's tokens. */
import { type Duration, milliseconds } from 'petrimesh';
import { z } from 'zod';

const SPAN = 'Give a duration with its unit, such as 30s, 10m, 2h or 1d';
export const Span = z.string({ error: SPAN }).transform((text, context) => {
  try {
    return text === '0' ? 0 : milliseconds(text as Duration);
  } catch {
    context.addIssue(SPAN);
    return z.NEVER;
  }
});

export const Ref = z.object({ ref: z.string() });

/** A want's key is its `owner`: its own id, or for a derived want the first ref that waits for it. */
export const WantId = z.object({ owner: z.string(), want: z.string() });
/**
 * `since` is when the want behind it was made: a failure from before then is tried again. `depth` counts the misses that
 * lead to it.
 */
const Lineage = z.object({ since: z.number(), depth: z.number() });

const time = z.number().min(0).max(8e15);
/** The TTL and the SLA count from `dataTime`. */
export const Terms = z.object({ dataTime: time, ttlMs: time.max(1e14).nullable(), slaMs: time.max(1e14).nullable() });

export const Want = z.object({
  ...WantId.shape,
  ...Lineage.shape,
  refs: z.array(z.string()),
  /** Null for a derived want. */
  terms: Terms.nullable(),
  /** The refs whose run missed these. */
  waiters: z.array(z.string()),
  derived: z.boolean(),
  regrouped: z.boolean().optional(),
});

/** `culprit` is the ref that failed itself, and `run` its last. */
export const Failure = z.object({ culprit: z.string(), reason: z.string(), run: z.string().nullable() });

/** `regroup` ends no want. It tells a batch that waits together that one of its refs has left. */
const Status = z.enum(['satisfied', 'failed', 'cancelled', 'expired', 'cycle', 'regroup']);
export const Outcome = WantId.extend({ status: Status, failure: Failure.nullable() });
export const EndedWant = Want.extend({ ...Outcome.shape, endedAt: z.number() });
export const Answer = Outcome.extend(Ref.shape);
export const Awaited = WantId.extend(Ref.shape);
/** The waiting refs that a probe has passed. Of a long trail only some steps are kept. */
const trail = z.array(z.object({ ref: z.string(), want: z.string(), guessed: z.boolean(), hop: z.number() }));
export const Probe = WantId.extend({ depth: z.number(), trail });
/**
 * A want's demand for one ref. It stays until the want ends, so that a ref that is tainted meanwhile is built again.
 * `trail` and `passedTo` serve the search for cycles.
 */
export const Demand = z.object({
  ...Awaited.shape,
  ...Lineage.shape,
  told: z.enum(['nothing', 'live', 'failed']),
  trail,
  passedTo: z.string(),
});

/** A ref on its way to being live. Each ref has at most one, so it acts as the ref's lock. */
export const Build = z.object({
  ...Ref.shape,
  ...Lineage.shape,
  failures: z.number(),
  /** While it waits to be tried again: the run that failed, when that was, and when the wait ends. */
  retry: z.object({ run: z.string(), reason: z.string(), since: z.number(), at: z.number() }).optional(),
  /** It must run outside any batch, so that a miss or a failure is known to be its own. */
  alone: z.boolean(),
  /** A digest of each miss whose refs have since become live. */
  met: z.array(z.string()),
  /** A derived want that it no longer waits for, but keeps alive until its next run has said what it still needs. */
  keeps: WantId.nullable(),
});
export const Queued = Build.extend({ job: z.string(), recalled: z.boolean() });

/** A run's key is its `owner`, the first of its refs. */
export const RunId = z.object({ owner: z.string(), run: z.string() });
export const Release = RunId.extend({ size: z.number() });
export const Start = Release.extend(Ref.shape);
export const Building = z.object({ ...Build.shape, ...Release.shape, job: z.string(), released: z.boolean() });
/**
 * `guessed` means that it may not need all that it waits for, as in a batch. `miss` is a digest of the refs that were
 * missed.
 */
export const Waiting = z.object({ ...Build.shape, ...WantId.shape, guessed: z.boolean(), miss: z.string() });

export const Order = z.object({
  ...Ref.shape,
  ...Lineage.shape,
  job: z.string(),
  alone: z.boolean(),
  misses: z.number(),
});
/** `misses` is the fewest that one of its refs has waited out so far. */
export const Run = z.object({
  misses: z.number(),
  ...RunId.shape,
  ...Lineage.shape,
  job: z.string(),
  refs: z.array(z.string()),
  startedAt: z.number(),
});

/** What became of a command. A run that was `cut` short costs no retry. */
export const Ending = z.object({
  outcome: z.enum(['built', 'missed', 'failed', 'cut']),
  reason: z.string().nullable(),
  exitStatus: z.union([z.number(), z.string()]).nullable(),
  missed: z.array(z.string()),
  read: z.array(z.string()),
});
export const EndedRun = Run.extend({ ...Ending.shape, endedAt: z.number() });
export const Halted = Run.extend(Ending.pick({ outcome: true, reason: true }).shape);
/** `reason` is of a failure. For a miss, `miss` is its digest and `first` one of its refs. */
export const Result = z.object({
  ...Ref.shape,
  ...Ending.pick({ outcome: true, reason: true }).shape,
  miss: z.string(),
  first: z.string(),
});

/** `inputs` were tainted with it, and are built again before it is. */
export const Taint = Ref.extend({ inputs: z.array(z.string()) });
export const Failed = z.object({ ...Ref.shape, ...Failure.shape, at: z.number() });

export type WantId = z.infer<typeof WantId>;
export type Probe = z.infer<typeof Probe>;
export type Want = z.infer<typeof Want>;
export type EndedWant = z.infer<typeof EndedWant>;
export type Failure = z.infer<typeof Failure>;
export type Outcome = z.infer<typeof Outcome>;
export type Build = z.infer<typeof Build>;
export type Order = z.infer<typeof Order>;
export type Run = z.infer<typeof Run>;
export type Ending = z.infer<typeof Ending>;
export type EndedRun = z.infer<typeof EndedRun>;
