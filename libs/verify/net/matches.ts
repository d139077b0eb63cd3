/**
 * Finds every binding of a transition in a state. Guards are pure (S4), so each partial binding is evaluated once and
 * cached in a tree that all states share. A search only walks the branches whose tokens the state has.
 */
import { type Bound, fitsConstants, probeOf, valueAt } from '../../engine/join-key.js';
import { checkedKeys } from '../../engine/search/key-lists.js';
import { ask, checkedCount } from '../../engine/search/plan.js';
import { messageOf, unhandled } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { ArcModel, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Binding } from '../../net/transition.js';
import { type HeapMonitor, LimitReached } from '../search/space.js';
import type { Atom, TokenAtom } from './atoms.js';
import type { Choice } from './choices.js';
import type { State } from './state.js';

const MAX_TRIES = 250_000;
/** The most different tokens in one list. Each takes a stack frame in `extendLists`. */
const MAX_IN_LIST = 1000;
const BRANCH_BYTES = 400;
const LISTED_BYTES = 32;

/** A node of the tree: tokens for a transition's first arcs, with which all the guards before `step` hold. */
export class Match {
  readonly values: Bound;
  readonly binding: Binding;
  step = 0;
  /** Why it is an incident, not a firing (S10). */
  fault: string | undefined = undefined;
  /** How many tokens the arc at `step` needs, if it has a count. */
  size = 1;
  /** The keys that the arc at `step` names, if it has `keys`. */
  keys: readonly unknown[] | undefined = undefined;
  /** By the next arc's tokens. Null where a join or guard refuses them. */
  readonly branches = new Map<number | string, Match | null>();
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

  get taken(): TokenAtom[] {
    return this.tokens.filter((_, slot) => removesTokens(this.transition.arcs[slot]!)).flat();
  }

  /** Null is the home key. */
  get key(): unknown {
    const { key } = this.transition;
    return key && key.slot < this.values.length ? valueAt(key, this.values) : null;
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

export class Matcher {
  private readonly roots: readonly (Match | null)[];
  /** The tokens bound so far. They are not removed from the state, since an `unless` arc must still see them. */
  private readonly bound: TokenAtom[] = [];
  private tries = 0;

  constructor(
    transitions: readonly TransitionModel[],
    private readonly state: State,
    private readonly limits: Limits,
    private readonly heapMonitor: HeapMonitor,
    private readonly defaultOf: (place: PlaceModel, key: unknown) => TokenAtom,
    private readonly found: (match: Match) => void,
  ) {
    this.roots = transitions.map((transition) => this.passGuards(new Match(transition, []), 0));
  }

  search({ index }: TransitionModel): void {
    this.tries = 0;
    while (this.bound.length > 0) this.bound.pop();
    this.extend(this.roots[index]!);
  }

  private extend(match: Match | null): void {
    if (match === null) return;
    if (++this.tries > MAX_TRIES) this.giveUp(match);
    const arc = match.transition.steps[match.step] as ArcModel | undefined;
    if (arc === undefined || match.fault !== undefined) this.found(match);
    else if (arc.slot < 0) {
      if (!match.sees(arc, this.state)) this.extend(this.branch(match, 0, undefined));
    } else if (match.keys) this.extendKeys(match, arc, match.keys, 0);
    else if (arc.count) this.extendLists(match, arc);
    else if (match.fallback && !this.state.free[arc.place.index]!.some(({ key }) => key === match.fallback!.key))
      this.extend(this.branch(match, match.fallback.id, match.fallback));
    else {
      for (const token of this.state.free[arc.place.index]!) {
        let next = match.branches.get(token.id);
        if (next === undefined) next = this.branch(match, token.id, token);
        if (next === null || this.unbound(token) === 0) continue;
        this.bound.push(token);
        this.extend(next);
        this.bound.pop();
      }
    }
  }

  /** Every way to choose a token of each key, from the one at `next` on (S18). */
  private extendKeys(match: Match, arc: ArcModel, keys: readonly unknown[], next: number): void {
    const { bound } = this;
    if (next === keys.length) {
      const list = bound.slice(bound.length - next);
      this.extend(this.branch(match, list.map(({ id }) => id).join(), list));
      return;
    }
    for (const token of this.state.free[arc.place.index]!) {
      if (token.value[arc.place.key!] !== keys[next] || !match.joins(arc, token.value) || this.unbound(token) === 0)
        continue;
      bound.push(token);
      this.extendKeys(match, arc, keys, next + 1);
      bound.pop();
    }
  }

  /** Every multiset of the arc's candidates: of one size, or for a batch of any up to that. */
  private extendLists(match: Match, arc: ArcModel): void {
    const candidates = this.state.free[arc.place.index]!.filter(({ value }) => match.joins(arc, value));
    const counts = candidates.map((token) => this.unbound(token));
    const min = arc.count?.kind === 'batch' ? 1 : match.size;
    const { bound } = this;
    const start = this.bound.length;
    const choose = (from: number, left: number, depth: number) => {
      const length = bound.length - start;
      if (++this.tries > MAX_TRIES || depth > MAX_IN_LIST) this.giveUp(match);
      if (length >= min) {
        const list = bound.slice(start);
        this.extend(this.branch(match, list.map(({ id }) => id).join(), list));
      }
      for (let at = from, rest = left; at < candidates.length && length < match.size && length + rest >= min; at++) {
        const token = candidates[at]!;
        rest -= counts[at]!;
        if (arc.place.key !== undefined && token.key !== (bound[start] ?? token).key) continue;
        for (let times = 1; times <= counts[at]! && length + times <= match.size; times++) {
          bound.push(token);
          if (length + times + rest >= min) choose(at + 1, rest, depth + 1);
        }
        bound.length = start + length;
      }
    };
    choose(
      0,
      counts.reduce((sum, count) => sum + count, 0),
      0,
    );
  }

  /** How many copies of the token no earlier arc has bound. Two arcs never bind the same one (S3). */
  private unbound(token: TokenAtom): number {
    let left = this.state.count(token);
    for (const other of this.bound) if (other === token) left--;
    return left;
  }

  private branch(match: Match, name: number | string, tokens: TokenAtom | TokenAtom[] | undefined): Match | null {
    const known = match.branches.get(name);
    if (known !== undefined) return known;
    this.heapMonitor.allocated(BRANCH_BYTES + (Array.isArray(tokens) ? tokens.length * LISTED_BYTES : 0));
    const arc = match.transition.steps[match.step] as ArcModel;
    const more = tokens === undefined ? [] : [Array.isArray(tokens) && !match.keys ? inOrder(arc, tokens) : tokens];
    const joins = tokens === undefined || Array.isArray(tokens) || match.joins(arc, tokens.value);
    const next = joins
      ? this.passGuards(new Match(match.transition, [...match.tokens, ...more]), match.step + 1)
      : null;
    match.branches.set(name, next);
    return next;
  }

  /** Asks the guards from `step` on, up to the next arc. */
  private passGuards(match: Match, step: number): Match | null {
    const { transition, binding } = match;
    for (match.step = step; match.step < transition.steps.length; match.step++) {
      const next = transition.steps[match.step]!;
      try {
        if (next.kind !== 'guard') {
          if (next.count?.kind === 'keys') match.keys = checkedKeys(next, binding);
          else if (next.count) match.size = checkedCount(transition, next, binding, this.limits);
          const key = next.place.defaults && probeOf(next, match.values)[next.place.key!];
          if (key !== undefined) match.fallback = this.defaultOf(next.place, key);
          break;
        }
        if (!ask(next, binding)) return null;
      } catch (error) {
        match.fault = `${next.kind === 'guard' ? `Guard '${next.name}' threw: ` : ''}${messageOf(error)}`;
        break;
      }
    }
    return match;
  }

  private giveUp({ transition }: Match): never {
    const limit = MAX_TRIES.toLocaleString('en');
    throw new LimitReached(
      `In one state, '${transition.name}' has more than the limit of ${limit} bindings to try, or a list of over ${MAX_IN_LIST} different tokens. Give the scenario fewer tokens.`,
    );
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

/** Sorts a list by the place's order, then by text. Atoms' numbers would not do: they differ from one search to the next. */
function inOrder({ place: { order } }: ArcModel, tokens: readonly TokenAtom[]): TokenAtom[] {
  const sorted = tokens.toSorted((a, b) => Number(a.text > b.text) - Number(a.text < b.text));
  if (!order) return sorted;
  return sorted.sort(({ value: a }, { value: b }) => {
    const left = a[order.by] as number;
    const right = b[order.by] as number;
    return (Number(left > right) - Number(left < right)) * (order.descending ? -1 : 1);
  });
}
