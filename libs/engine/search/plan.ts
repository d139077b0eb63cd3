/** A transition's arcs and guards, prepared for the search. */
import { messageOf, unhandled } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { ArcModel, PlaceModel, TransitionModel } from '../../net/model.js';
import type { Binding, Guard } from '../../net/transition.js';
import { ArcIndex } from '../arc-index.js';
import type { Searcher } from '../bucket.js';
import type { DiskPlace } from '../disk/disk-place.js';
import { fieldsOf, type Lookup } from '../disk/table-layout.js';
import type { Token } from '../token.js';
import { arcForEachKey, checkedKeys, KeyList } from './key-lists.js';
import { fetchableArcs } from './look-ahead.js';
import type { PartialBinding } from './partial-binding.js';
import type { QueryContext } from './search-state.js';

/** An arc (`index`) or a guard, as the search runs it. One shape for both keeps the search's inner loop monomorphic. */
export interface Step {
  /** Its index among the steps. */
  readonly at: number;
  readonly guard: Guard | undefined;
  readonly index: ArcIndex | undefined;
  /** How many arcs are bound before it, and how a guard or count sees them. */
  readonly depth: number;
  readonly view: Binding;
  /** The earlier arcs that it joins to, one bit a slot. */
  readonly sources: number;
  /** Earlier arcs from the same place, whose tokens it may not bind again (S3). */
  readonly samePlaceArcs: readonly ArcModel[];
  /** Whether tokens that it lacks may be found in another partition. */
  readonly borrows: boolean;
  /** Whether the search may go on without its tokens, to see if they are worth fetching. */
  readonly fetches: boolean;
  /** For an arc with `keys`. Its `index` is then that of the plain arc for one key. */
  readonly keyList: KeyList | undefined;
  /** Whether it borrows from a pool and never puts back: a queue of work, not a resource. */
  readonly drains: boolean;
  /** For an arc on a disk place, but for the first: that place, and the index that finds what it joins. */
  readonly disk: DiskPlace | undefined;
  readonly lookup: Lookup | undefined;
  /** For a guard: it was asked as each token entered the first arc's index, so the search need not ask again. */
  prechecked: boolean;
}

export function plan(
  transition: TransitionModel,
  searcher: Searcher & { dependsOnCode: boolean },
  partial: PartialBinding,
  context: QueryContext,
): Step[] {
  const steps: Step[] = [];
  const leading = leadingGuards(transition);
  const fetchable = fetchableArcs(transition);
  let depth = 0;
  for (const step of transition.steps) {
    const common = { at: steps.length, depth, view: partial.view(depth), prechecked: leading.includes(step as Guard) };
    if (step.kind === 'guard') {
      steps.push({
        guard: step,
        index: undefined,
        ...common,
        sources: 0,
        samePlaceArcs: [],
        borrows: false,
        fetches: false,
        keyList: undefined,
        drains: false,
        disk: undefined,
        lookup: undefined,
      });
      continue;
    }
    const givesKey = step.slot === transition.key?.slot;
    const guards = step.slot === 0 ? leading : [];
    const view = partial.view(1);
    const admits = (token: Token) => {
      // A transition fires in the partition that owns its key, so a borrowed or copied token must have a key from here.
      if (givesKey && token.tenure !== 'own' && !context.ownsKey(token.value[transition.key!.field])) return false;
      if (guards.length === 0) return true;
      partial.bind(0, token);
      try {
        for (const guard of guards) {
          if (ask(guard, view)) continue;
          searcher.dependsOnCode = true;
          return false;
        }
      } catch {
        // An incident can be raised only by a search. So the token is let in, and from now on the search asks the guards.
        for (const each of steps) each.prechecked = false;
      }
      return true;
    };
    const disk = context.marking.diskOf(step.place);
    const hasKeys = step.count?.kind === 'keys';
    steps.push({
      guard: undefined,
      index: new ArcIndex(
        hasKeys ? arcForEachKey(step) : step,
        transition,
        searcher,
        disk !== undefined,
        givesKey || guards.length > 0 ? admits : undefined,
      ),
      ...common,
      sources: step.joins.reduce((bits, { source }) => bits | (1 << source.slot), 0),
      samePlaceArcs: transition.arcs.slice(0, depth).filter((arc) => arc.place === step.place),
      // The arc that gives the key never borrows within one deployment, since its nets route equal keys alike.
      borrows: step.remote && (!givesKey || step.place.external),
      fetches: fetchable.includes(step),
      keyList: hasKeys ? new KeyList() : undefined,
      drains:
        step.remote &&
        step.kind === 'take' &&
        step.place.key === undefined &&
        step.waitedMs === undefined &&
        !putsTo(transition, step.place),
      disk: step.slot === 0 ? undefined : disk,
      lookup: step.slot === 0 ? undefined : disk?.lookupFor(fieldsOf(step)),
    });
    // `Query.solve` binds every arc that has a slot, and runs every other as an `unless`. A new kind may need more.
    switch (step.kind) {
      case 'take':
      case 'read':
      case 'update':
        depth++;
        break;
      case 'unless':
      case 'cancelledBy':
        break;
      default:
        unhandled(step);
    }
  }
  return steps;
}

function putsTo({ outcomes }: TransitionModel, place: PlaceModel): boolean {
  return outcomes.some(({ arcs }) => arcs.some((arc) => arc.place === place));
}

/** The guards that directly follow the first arc. They see only one token, so they can be asked once, when it arrives. */
function leadingGuards({ steps }: TransitionModel): Guard[] {
  const [first] = steps;
  if (!first || first.kind === 'guard' || first.slot < 0 || first.count) return [];
  const end = steps.findIndex((step, i) => i > 0 && step.kind !== 'guard');
  return steps.slice(1, end < 0 ? undefined : end) as Guard[];
}

/** Whether the guard holds. Throws what should become an incident. */
export function ask(guard: Guard, view: Binding): boolean {
  const verdict: unknown = guard.holds(view);
  if (!(verdict instanceof Promise)) return Boolean(verdict);
  verdict.catch(() => {});
  throw new Error('it returned a promise, and a guard must be synchronous (S4)');
}

/** How many tokens a counted arc needs; for a batch, its maximum. Throws what should become an incident. */
export function checkedCount(
  { key }: TransitionModel,
  arc: ArcModel,
  view: Binding,
  { tokensPerFiring }: Limits,
): number {
  const count = arc.count!;
  if (count.kind === 'keys') return checkedKeys(arc, view).length;
  const min = arc.slot === key?.slot ? 1 : 0;
  let size: number;
  try {
    size = count.kind === 'computed' ? count.size(view) : count.size;
  } catch (error) {
    throw new Error(`The count of arc '${arc.as}' threw: ${messageOf(error)}`);
  }
  if (Number.isInteger(size) && size >= min && size <= tokensPerFiring) return size;
  const range = `a whole number from ${min} to the limit tokensPerFiring (${tokensPerFiring})`;
  throw new Error(`The count of arc '${arc.as}' is ${messageOf(size)}. It must be ${range}.`);
}
