/** Every step that the known atoms could allow, each with all that it needs, tests and changes. */
import type { ArcModel, PlaceModel } from '../../net/model.js';
import type { Atom, FiringAtom, OwedAtom, Share, TokenAtom } from '../net/atoms.js';
import { Choice } from '../net/choices.js';
import type { Match } from '../net/match.js';
import type { NetSpace } from '../net/net-space.js';
import type { Move } from '../net/rules.js';
import { LimitReached } from '../search/space.js';
import { checkReadsNoId, Irreducible, type Known } from './known.js';

/** A number that each state has: how many of some tokens are present. */
export class Counter {
  /** By known atom: what one copy adds. */
  readonly weights = new Map<Atom, number>();
  /** The events that may raise it, and lower it. */
  readonly raisers: Event[] = [];
  readonly lowerers: Event[] = [];

  valueIn(state: { count(atom: Atom): number }): number {
    let value = 0;
    for (const [atom, weight] of this.weights) value += weight * state.count(atom);
    return value;
  }
}

export interface Event {
  readonly index: number;
  readonly move: Move;
  /** An atom is listed once for each copy. */
  readonly needs: readonly Atom[];
  readonly removes: readonly Atom[];
  /** A firing or an incident. */
  readonly adds: readonly Atom[];
  /** What lands at once, unless it is absorbed. */
  readonly lands: readonly TokenAtom[];
  readonly shares: readonly Share[];
  readonly settles: readonly OwedAtom[];
  /** It is enabled only while each counter is below its limit. */
  readonly tests: readonly (readonly [Counter, limit: number])[];
}

const MAX_EVENTS = 100_000;

export class Events {
  readonly all: Event[] = [];
  readonly atoms: readonly Atom[];
  readonly byMove = new Map<Move, Event>();
  /** By unique token's identity. */
  readonly identities = new Map<string, Counter>();
  /** By known firing that has `cancelledBy` arcs: the tokens that each arc would see. */
  readonly cancellers = new Map<FiringAtom, Counter[]>();
  /** By place with a capacity: a counter for each key. */
  readonly fillings = new Map<PlaceModel, Counter[]>();
  /** By token that arcs take lists of: its free copies. */
  readonly copies = new Map<TokenAtom, Counter>();
  private readonly tokens: readonly TokenAtom[][];
  /** By token: the atoms that make it present. */
  private readonly holders = new Map<TokenAtom, Atom[]>();
  private readonly counters = new Map<string, Counter>();

  constructor(
    private readonly space: NetSpace,
    private readonly known: Known,
  ) {
    const { places } = space.scenario.model;
    this.atoms = space.atoms.all.filter(({ id }) => known.countOf(id) > 0);
    this.tokens = places.map((place) =>
      this.atoms.filter((atom): atom is TokenAtom => atom.is === 'token' && atom.place === place),
    );
    for (const atom of this.atoms) for (const token of atom.holds) listIn(this.holders, token).push(atom);
    this.addCounters();
    this.addEvents();
    this.linkCounters();
  }

  readonly owedFor = (token: TokenAtom): readonly OwedAtom[] => this.space.atoms.owedFor(token);

  isKnown(atom: Atom): boolean {
    return this.known.countOf(atom.id) > 0;
  }

  private addCounters(): void {
    for (const place of this.space.scenario.model.places) {
      const tokens = this.tokens[place.index]!;
      const grouped = (by: (token: TokenAtom) => string) => {
        const groups = new Map<string, TokenAtom[]>();
        for (const token of tokens) listIn(groups, by(token)).push(token);
        return Array.from(groups, ([name, group]) => [name, this.presenceOf(group)] as const);
      };
      if (place.identity)
        for (const [name, counter] of grouped(({ identity }) => identity!)) this.identities.set(name, counter);
      if (place.capacity < Infinity)
        this.fillings.set(
          place,
          grouped(({ key = '' }) => key).map(([, counter]) => counter),
        );
      if (this.known.isListed[place.index]) for (const token of tokens) this.copies.set(token, this.counterOf([token]));
    }
    for (const atom of this.atoms)
      if (atom.is === 'firing' && atom.match.transition.cancels.length > 0)
        this.cancellers.set(
          atom,
          atom.match.transition.cancels.map((arc) => this.seenBy(atom.match, arc)),
        );
  }

  private addEvents(): void {
    const { space, known } = this;
    const stock = { free: this.tokens as TokenAtom[][], count: ({ id }: Atom) => known.countOf(id) };
    try {
      for (const transition of space.scenario.model.transitions)
        space.matcher.search(transition, stock, (match) => {
          const start = space.startOf(match);
          if (start) this.add(start);
        });
    } catch (error) {
      throw error instanceof LimitReached ? new Irreducible('its tokens could be combined in too many ways') : error;
    }
    for (const atom of this.atoms) {
      if (atom.is === 'transit') this.add(atom);
      if (atom.is === 'firing') for (const ending of space.choices.endingsOf(atom)) this.add(ending);
    }
    checkReadsNoId(space);
  }

  private add(move: Move): void {
    if (this.all.length === MAX_EVENTS) throw new LimitReached();
    const index = this.all.length;
    const none = { index, move, adds: [], shares: [], settles: [], tests: [] };
    const event =
      move instanceof Choice
        ? this.eventOf(move, index)
        : { ...none, needs: [move], removes: [move], lands: move.shares[0]!.tokens };
    this.all.push(event);
    this.byMove.set(move, event);
  }

  private eventOf(move: Choice, index: number): Event {
    const { choices } = this.space;
    const { match, firing } = move;
    const change = choices.changeOf(move);
    const { removes, adds, lands = [], shares = [] } = change;
    const effects = {
      index,
      move,
      removes,
      adds: adds ? [adds] : [],
      lands,
      shares,
      settles: choices.settledBy(change),
    };
    if (firing) return { ...effects, needs: removes, tests: [] };

    const { transition } = match;
    const bound = match.tokens.flat();
    // A token with its key's default value is never stored (S19): it is bound while the key has no other.
    const defaults = bound.filter((token) => token.place.defaults && !this.isKnown(token));
    const halting = this.atoms.filter(
      (atom) => atom.is === 'incident' && atom.match.transition === transition && atom.holds.length === 0,
    );
    const absent = [
      ...transition.steps.slice(0, match.step).flatMap((arc) => (arc.kind === 'unless' ? this.seenBy(match, arc) : [])),
      ...defaults.map(({ place, key }) =>
        this.presenceOf(this.tokens[place.index]!.filter((token) => token.key === key)),
      ),
      this.counterOf(halting),
    ];
    const limited = this.space.options.capacities ? transition.fills.filter(({ capacity }) => capacity < Infinity) : [];
    const rooms = limited.map((place) => {
      const tokens = this.tokens[place.index]!.filter((token) => this.space.takesRoom(token, match));
      return [this.presenceOf(tokens), place.capacity] as const;
    });
    return {
      ...effects,
      needs: [
        ...bound.filter((token) => !defaults.includes(token)),
        ...(transition.resumes ? [choices.tries.resumedBy(match)] : []),
      ],
      tests: [...absent.map((counter) => [counter, 1] as const), ...rooms].filter(([{ weights }]) => weights.size > 0),
    };
  }

  private linkCounters(): void {
    const countersOf = new Map<Atom, Counter[]>();
    for (const counter of this.counters.values())
      for (const atom of counter.weights.keys()) listIn(countersOf, atom).push(counter);
    for (const event of this.all) {
      const changes = new Map<Counter, { sure: number; unsure: number }>();
      const change = (atoms: readonly Atom[], how: 'sure' | 'unsure', sign: number) => {
        for (const atom of atoms)
          for (const counter of countersOf.get(atom) ?? []) {
            if (!changes.has(counter)) changes.set(counter, { sure: 0, unsure: 0 });
            changes.get(counter)![how] += sign * counter.weights.get(atom)!;
          }
      };
      const sure = surelyLanding(event);
      change(event.removes, 'sure', -1);
      change([...event.adds, ...sure], 'sure', 1);
      change(landing(event), 'unsure', 1);
      change(sure, 'unsure', -1);
      for (const [counter, { sure, unsure }] of changes) {
        if (sure + unsure > 0) counter.raisers.push(event);
        if (sure < 0) counter.lowerers.push(event);
      }
    }
  }

  private seenBy(match: Match, arc: ArcModel): Counter {
    return this.presenceOf(this.tokens[arc.place.index]!.filter(({ value }) => match.joins(arc, value)));
  }

  private presenceOf(tokens: readonly TokenAtom[]): Counter {
    return this.counterOf(tokens.flatMap((token) => this.holders.get(token)!));
  }

  private counterOf(atoms: readonly Atom[]): Counter {
    const name = atoms.map(({ id }) => id).join();
    let counter = this.counters.get(name);
    if (counter) return counter;
    counter = new Counter();
    for (const atom of atoms) counter.weights.set(atom, (counter.weights.get(atom) ?? 0) + 1);
    this.counters.set(name, counter);
    return counter;
  }
}

/** All that may land in the event's own step. */
export function landing({ lands, shares }: Event): TokenAtom[] {
  return [...lands, ...shares.flatMap(({ tokens, tested }) => (tested ? [] : tokens))];
}

/** What lands whatever the state is. A unique token does if it is the first to replace one that the event removes. */
export function surelyLanding({ lands, removes }: Event): TokenAtom[] {
  const freed = new Set(removes.flatMap(({ holds }) => holds.map(({ identity }) => identity)));
  return lands.filter(({ identity }) => identity === undefined || freed.delete(identity));
}

export function listIn<K, V>(lists: Map<K, V[]>, key: K): V[] {
  if (!lists.has(key)) lists.set(key, []);
  return lists.get(key)!;
}
