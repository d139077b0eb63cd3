/** What a want waits for, and why. Places are read one after another, so a ref on its way may show its last state or its next. */
import type { Place } from 'petrimesh';
import type { Build, WantId } from '../net/colours.js';
import * as places from '../net/places.js';
import { type Marking, valuesIn } from './marking.js';

const MAX_NODES = 2000;
const MAX_DEPTH = 50;
const MAX_SINGLE_LOOKUPS = 12;

export const STATES = ['missing', 'building', 'waiting', 'live', 'failed', 'tainted'] as const;

export interface RefState {
  readonly ref: string;
  readonly state: (typeof STATES)[number];
  readonly why: string;
}

export interface Branch extends RefState {
  readonly waitsFor: readonly Branch[];
  /** How many more it waits for, which are shown elsewhere in the tree or left out. */
  readonly more: number;
}

/**
 * The state of the ref `only`, or of all refs. There may be millions of live ones, so those are read only if `wanted`
 * is given.
 */
export async function statesOf(marking: Marking, only?: string, wanted?: (ref: string) => boolean) {
  const states = new Map<string, RefState & { readonly wait?: WantId }>();
  const runsOf = new Map<string, number>();
  for await (const { job, runs } of valuesIn(marking, places.loads)) runsOf.set(job, runs);
  const note = async <T extends { ref: string }>(
    place: Place<T>,
    state: RefState['state'],
    why: (token: T) => string,
  ) => {
    for await (const token of valuesIn(marking, place, only))
      if (wanted?.(token.ref) !== false)
        states.set(token.ref, {
          ref: token.ref,
          state,
          why: why(token),
          ...('want' in token && { wait: token as unknown as WantId }),
        });
  };
  await note(places.tainted, 'tainted', () => 'it waits to be wanted, or if it is external, to be published');
  await note(places.failed, 'failed', ({ ref, culprit, reason }) =>
    ref === culprit ? reason : `${culprit} failed: ${reason}`,
  );
  await note(places.ready, 'building', ({ retry }) => (retry ? describeRetry(retry) : 'it is about to be queued'));
  await note(
    places.queued,
    'building',
    ({ job }) => `it is queued for job '${job}', which has ${runsOf.get(job) ?? 0} run(s) now`,
  );
  await note(places.building, 'building', ({ job, run }) => `job '${job}' builds it in run ${run}`);
  await note(places.waiting, 'waiting', ({ want, miss }) =>
    miss ? `run ${want} missed inputs` : 'its inputs were tainted with it',
  );
  if (wanted) await note(places.live, 'live', ({ at }) => `since ${new Date(at).toISOString()}`);
  return states;
}

export function describeRetry({ run, reason, at }: NonNullable<Build['retry']>): string {
  return `run ${run} failed (${reason}), and it is tried again at ${new Date(at).toISOString()}`;
}

/** A small tree is looked up ref by ref, so that it costs little beside a large build. For a large one the places are read whole. */
export async function treeOf(marking: Marking, id: string): Promise<Pick<Branch, 'waitsFor' | 'more'>> {
  const shown = new Set<string>();
  let room = MAX_NODES;
  let whole: Awaited<ReturnType<typeof readAll>> | undefined;
  const readAll = async () => [await awaitedBy(marking), await statesOf(marking)] as const;
  const below = async ({ owner, want }: WantId, depth: number): Promise<Pick<Branch, 'waitsFor' | 'more'>> => {
    const all = [...((whole?.[0] ?? (await awaitedBy(marking, owner))).get(want) ?? [])].sort();
    const refs = shown.has(want) || depth > MAX_DEPTH ? [] : all.slice(0, room);
    shown.add(want);
    room -= refs.length;
    if (MAX_NODES - room > MAX_SINGLE_LOOKUPS) whole ??= await readAll();
    const waitsFor: Branch[] = [];
    for (const ref of refs) {
      // A wanted ref with a job always has a state, since its build begins at once. So one without a state is external.
      const external = {
        ref,
        state: 'missing',
        why: 'it is external, and waits to be published',
        wait: undefined,
      } as const;
      const { wait, ...state } = (whole?.[1] ?? (await statesOf(marking, ref))).get(ref) ?? external;
      waitsFor.push({ ...state, ...(wait ? await below(wait, depth + 1) : { waitsFor: [], more: 0 }) });
    }
    return { waitsFor, more: all.length - refs.length };
  };
  return below({ owner: id, want: id }, 0);
}

async function awaitedBy(marking: Marking, owner?: string): Promise<Map<string, Set<string>>> {
  const refs = new Map<string, Set<string>>();
  for await (const { want, ref } of valuesIn(marking, places.awaited, owner))
    refs.set(want, (refs.get(want) ?? new Set()).add(ref));
  return refs;
}
