import { type Bound, fitsConstants, valueAt } from '../../engine/join-key.js';
import { unhandled } from '../../net/errors.js';
import type { ArcModel, TransitionModel, Value } from '../../net/model.js';
import type { Binding } from '../../net/transition.js';
import type { Atom, TokenAtom } from './atoms.js';
import type { Choice } from './choices.js';
import type { State } from './state.js';

/** A node of the `Matcher`'s tree: tokens for a transition's first arcs, with which all the guards before `step` hold. */
export class Match {
  readonly values: Bound;
  readonly binding: Binding;
  step = 0;
  /** Why it is an incident, not a firing (S10). */
  fault: string | undefined = undefined;
  isImpure = false;
  /** One of its lists has several orders. See `Choices.isRepeat`. */
  hasTwins = false;
  isRepeat: boolean | undefined = undefined;
  /** How many tokens the arc at `step` needs, if it has a count. */
  size = 1;
  /** The keys that the arc at `step` names, if it has `keys`. */
  keys: readonly unknown[] | undefined = undefined;
  /** By the next arc's tokens. Null where a join or guard refuses them. */
  readonly branches = new Map<number | string, Match | null>();
  /** For an arc with a count, by its tokens: a branch for each order that the guards allow. */
  lists: Map<string, readonly Match[]> | undefined = undefined;
  choice: Choice | undefined = undefined;
  /** For an update arc at `step` that names its key: the token that the key has while the state holds none (S19). */
  fallback: TokenAtom | undefined = undefined;

  constructor(
    readonly transition: TransitionModel,
    /** By slot. */
    readonly tokens: readonly (TokenAtom | TokenAtom[])[],
  ) {
    this.values = tokens.map((each) =>
      Array.isArray(each) ? Object.freeze(each.map(({ value }) => value)) : each.value,
    );
    const own = transition.arcs.slice(0, tokens.length).filter(({ use }) => !use);
    this.binding = Object.freeze(Object.fromEntries(own.map(({ as, slot }) => [as, this.values[slot]])));
  }

  get name(): string {
    return `${this.transition.index}:${this.tokens.map((each) => [each].flat().map(({ id }) => id)).join(';')}:`;
  }

  /** Equal for bindings that differ only in the order of their lists. */
  get unordered(): string {
    return JSON.stringify([
      this.transition.index,
      this.tokens.map((each) =>
        [each]
          .flat()
          .map(({ id }) => id)
          .sort(),
      ),
    ]);
  }

  get taken(): TokenAtom[] {
    return this.tokens.filter((_, slot) => removesTokens(this.transition.arcs[slot]!)).flat();
  }

  /** Null is the home key. */
  get key(): unknown {
    const { key } = this.transition;
    return key && key.slot < this.values.length ? valueAt(key, this.values) : null;
  }

  /** Whether it must wait for a delay in a `background` place, which does not keep a net running (S13). */
  awaitsTimer(isDelayed: (token: TokenAtom) => boolean): boolean {
    return this.tokens.some((bound, slot) => {
      const { place, early, waitedMs } = this.transition.arcs[slot]!;
      return place.background && (waitedMs !== undefined || (!early && [bound].flat().some(isDelayed)));
    });
  }

  joins(arc: ArcModel, value: Value): boolean {
    return (
      fitsConstants(arc, value) && arc.joins.every(({ field, source }) => value[field] === valueAt(source, this.values))
    );
  }

  /** Whether a token is present that an `unless` or `cancelledBy` arc matches. */
  sees(arc: ArcModel, state: State): boolean {
    const test = (atom: Atom) => atom.holds.some(({ place, value }) => place === arc.place && this.joins(arc, value));
    return state.find(test) !== undefined;
  }
}

/** `Matcher.extend` binds every arc that has a slot, and runs every other as an `unless`. A new kind may need more. */
function removesTokens({ kind }: ArcModel): boolean {
  switch (kind) {
    case 'take':
      return true;
    case 'read':
    case 'update':
    case 'unless':
    case 'cancelledBy':
      return false;
    default:
      return unhandled(kind);
  }
}
