/** How an arc with `keys` binds one token from each key (S18): it runs the search of a plain arc once for each. */
import { messageOf } from '../../net/errors.js';
import type { ArcModel } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import { isScalar } from '../../net/tokens/colour.js';
import type { Binding } from '../../net/transition.js';
import type { Token } from '../token.js';
import type { Step } from './plan.js';
import { FOUND, type Search } from './search-state.js';

/** Each key takes a few stack frames in the search. */
export const MAX_KEYS = 500;
/** In a conflict set, the bit above every slot. It says that the tokens of the list's other keys are to blame too. */
const OTHER_KEYS = 1 << 30;

/** The distinct keys that the arc names, in order. Throws what should become an incident. */
export function checkedKeys({ as, count }: ArcModel, view: Binding): Scalar[] {
  let named: unknown;
  try {
    named = count?.kind === 'keys' ? count.keys(view) : [];
  } catch (error) {
    throw new Error(`The keys function of arc '${as}' threw: ${messageOf(error)}`);
  }
  if (!Array.isArray(named) || !Array.from(named).every((key) => isScalar(key) && !Number.isNaN(key)))
    throw new Error(`The keys function of arc '${as}' must return a list of strings, numbers or booleans.`);
  const keys = [...new Set<Scalar>(named)];
  if (keys.length <= MAX_KEYS) return keys;
  throw new Error(
    `Arc '${as}' names ${keys.length} keys, and may name ${MAX_KEYS}. Split the work into several firings.`,
  );
}

/** The plain arc that is searched for each key. It reads that key from its own slot, where `KeyList` has written it. */
export function arcForEachKey(arc: ArcModel): ArcModel {
  const field = arc.place.key!;
  return { ...arc, count: undefined, joins: [...arc.joins, { field, source: { slot: arc.slot, field } }] };
}

/** One such arc's part of a search in progress. */
export class KeyList {
  private keys: readonly Scalar[] = [];
  private tokens: Token[] = [];
  private reads = 0;
  private tries = 0;

  /** `keys` is not empty. `reads` are the arcs that it was computed from. */
  bind(search: Search, step: Step, keys: readonly Scalar[], reads: number): number {
    Object.assign(this, { keys, tokens: [], reads, tries: 0 });
    const failure = this.bindNext(search, step);
    if (failure === FOUND) return FOUND;
    return search.fail(failure & ~OTHER_KEYS, search.exact & ~OTHER_KEYS);
  }

  /** Goes on with this token for the current key. */
  add(search: Search, step: Step, token: Token): number {
    const { slot, as } = step.index!.arc;
    const bit = 1 << slot;
    const isLast = this.tokens.push(token) === this.keys.length;
    if (isLast) search.partial.bindList(slot, [...this.tokens]);
    const failure = isLast ? search.solve(step.at + 1) : this.bindNext(search, step);
    const { subsetsPerSearch } = search.context.limits;
    const isBlamed = failure !== FOUND && (failure & (bit | OTHER_KEYS)) !== 0;
    const givesUp = isLast && isBlamed && ++this.tries > subsetsPerSearch;
    this.tokens.pop();
    if (failure === FOUND) return FOUND;
    if (givesUp) {
      const tried = `The limit subsetsPerSearch (${subsetsPerSearch}) was reached: no choice for arc '${as}' passed`;
      return search.foundFault(slot + 1, `${tried} what follows it. Narrow the arc with on, or raise the limit.`);
    }
    this.writeKey(search, step);
    // With other tokens of the other keys this one might pass, so it may be skipped and must not be parked.
    return isBlamed ? search.fail(failure | bit | OTHER_KEYS, search.exact | bit) : failure;
  }

  private bindNext(search: Search, step: Step): number {
    this.writeKey(search, step);
    return search.bindArc(step, 1, this.reads);
  }

  private writeKey({ partial }: Search, step: Step): void {
    const { slot, place } = step.index!.arc;
    partial.values[slot] = { [place.key!]: this.keys[this.tokens.length] };
  }
}
