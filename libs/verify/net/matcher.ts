/**
 * Finds every binding of a transition in a state. Guards are pure (S4), so each partial binding is evaluated once and
 * cached in a tree that all states share. A search only walks the branches whose tokens the state has.
 */
import { isDeepStrictEqual } from 'node:util';
import { probeOf } from '../../engine/join-key.js';
import { checkedKeys } from '../../engine/search/key-lists.js';
import { ask, checkedCount } from '../../engine/search/plan.js';
import { messageOf } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { ArcModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { type HeapMonitor, LimitReached } from '../search/space.js';
import type { TokenAtom } from './atoms.js';
import { MAX_PERMUTED, ordersOf } from './list-orders.js';
import { Match } from './match.js';
import { Impure, purely } from './purity.js';
import type { State } from './state.js';

const MAX_TRIES = 250_000;
/** The most different tokens in one list. Each takes a stack frame in `extendLists`. */
const MAX_IN_LIST = 1000;
const BRANCH_BYTES = 400;
const LISTED_BYTES = 32;

/** The tokens to bind. Unless they are a `State`, they need not be present together, so every test for absence passes. */
export type Stock = State | (Pick<State, 'free' | 'count'> & { readonly find?: undefined });

export class Matcher {
  /** Whether some list was too long to be tried in every order. */
  hasLongList = false;
  /** The bindings of all arcs before a part's, since this list was last emptied. */
  readonly atParts: Match[] = [];
  private readonly roots: readonly (Match | null)[];
  /** The tokens bound so far. They are not removed from the state, since an `unless` arc must still see them. */
  private readonly bound: TokenAtom[] = [];
  private tries = 0;
  private state!: Stock;
  private found!: (match: Match) => void;

  constructor(
    transitions: readonly TransitionModel[],
    private readonly limits: Limits,
    private readonly heapMonitor: HeapMonitor,
    private readonly defaultOf: (place: PlaceModel, key: unknown) => TokenAtom,
  ) {
    this.roots = transitions.map((transition) => this.passGuards(new Match(transition, []), 0));
  }

  search({ index }: TransitionModel, state: Stock, found: (match: Match) => void): void {
    this.state = state;
    this.found = found;
    this.tries = 0;
    while (this.bound.length > 0) this.bound.pop();
    this.extend(this.roots[index]!);
  }

  private extend(match: Match | null): void {
    if (match === null) return;
    if (++this.tries > MAX_TRIES) this.giveUp(match);
    const arc = match.transition.steps[match.step] as ArcModel | undefined;
    if (arc?.use && arc === match.transition.uses[0]) this.atParts.push(match);
    if (arc === undefined || match.fault !== undefined) this.found(match);
    else if (arc.slot < 0) {
      if (!this.state.find || !match.sees(arc, this.state)) this.extend(this.branch(match, 0, undefined));
    } else if (match.keys) this.extendKeys(match, arc, match.keys, 0);
    else if (arc.count) this.extendLists(match, arc);
    else {
      const { fallback } = match;
      const free = this.state.free[arc.place.index]!;
      if (fallback && !(this.state.find && free.some(({ key }) => key === fallback.key)))
        this.extend(this.branch(match, fallback.id, fallback));
      for (const token of free) {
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
      if (length >= min) for (const next of this.listBranches(match, arc, bound.slice(start))) this.extend(next);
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

  private listBranches(match: Match, arc: ArcModel, list: readonly TokenAtom[]): readonly Match[] {
    const name = list.map(({ id }) => id).join();
    match.lists ??= new Map();
    let branches = match.lists.get(name);
    if (branches) return branches;
    const orders = ordersOf(arc, list);
    this.hasLongList ||= orders.length > 1 && list.length > MAX_PERMUTED;
    branches = orders.flatMap((order) => this.child(match, order) ?? []);
    for (const each of branches) each.hasTwins ||= orders.length > 1;
    match.lists.set(name, branches);
    return branches;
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
    const next = this.child(match, tokens);
    match.branches.set(name, next);
    return next;
  }

  private child(match: Match, tokens: TokenAtom | TokenAtom[] | undefined): Match | null {
    this.heapMonitor.allocated(BRANCH_BYTES + (Array.isArray(tokens) ? tokens.length * LISTED_BYTES : 0));
    const arc = match.transition.steps[match.step] as ArcModel;
    if (tokens !== undefined && !Array.isArray(tokens) && !match.joins(arc, tokens.value)) return null;
    const next = new Match(match.transition, tokens === undefined ? match.tokens : [...match.tokens, tokens]);
    next.hasTwins = match.hasTwins;
    return this.passGuards(next, match.step + 1);
  }

  /** Asks the guards from `step` on, up to the next arc. */
  private passGuards(match: Match, step: number): Match | null {
    const { transition, binding } = match;
    for (match.step = step; match.step < transition.steps.length; match.step++) {
      const next = transition.steps[match.step]!;
      try {
        if (next.kind !== 'guard') {
          const what = `The function of arc '${next.as}'`;
          if (next.count?.kind === 'keys')
            match.keys = purely(what, () => checkedKeys(next, binding), isDeepStrictEqual);
          else if (next.count) match.size = purely(what, () => checkedCount(transition, next, binding, this.limits));
          const key = next.place.defaults && probeOf(next, match.values)[next.place.key!];
          if (key !== undefined) match.fallback = this.defaultOf(next.place, key);
          break;
        }
        if (!purely(`The guard '${next.name}'`, () => ask(next, binding))) return null;
      } catch (error) {
        if (error instanceof LimitReached) throw error;
        match.isImpure = error instanceof Impure;
        match.fault = `${next.kind === 'guard' && !match.isImpure ? `Guard '${next.name}' threw: ` : ''}${messageOf(error)}`;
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
