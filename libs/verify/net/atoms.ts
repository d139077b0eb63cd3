/**
 * A state of a net is a multiset of *atoms*: unlocked tokens, running firings, puts in transit, incidents, used-up ids
 * and what promises still owe. Atoms are interned, so equal ones are one object with one number, and a state can be stored as numbers.
 */
import type { ArcModel, PlaceModel, Value } from '../../net/model.js';
import type { LeadsTo } from '../../net/scenarios/promises.js';
import { fingerprint } from '../../net/scenarios/trace.js';
import { isKeyed, keyOf } from '../../partition/routing/directory.js';
import type { Progress } from '../../partition/stored/facts.js';
import type { HeapMonitor } from '../search/space.js';
import type { Choice } from './choices.js';
import type { Match } from './match.js';

interface Common {
  readonly id: number;
  /** The tokens that count as present (S6) because of this atom: a token itself, or those that it locks. */
  readonly holds: readonly TokenAtom[];
  /** The numbers of the firings' ids that its tokens carry. */
  readonly ids: readonly number[];
}

/** A token that is not locked. */
export interface TokenAtom extends Common {
  readonly is: 'token';
  readonly place: PlaceModel;
  readonly value: Value;
  readonly text: string;
  /** Undefined in an archive or a lent pool, whose tokens belong to no key. */
  readonly key: string | undefined;
  /** In a unique place: equal for tokens that absorb each other. */
  readonly identity: string | undefined;
  /** The delay that it was put with. It is 0 where delays make no difference: in an untimed search, outside `background` places. */
  readonly delayMs: number;
  /** Whether some step that has been seen puts it with a delay. */
  mayBeDelayed: boolean;
  /** See `Atoms.owedFor`. */
  owes: readonly OwedAtom[] | undefined;
}

export interface FiringAtom extends Common {
  readonly is: 'firing';
  readonly match: Match;
  /** The `cancelledBy` arcs that have seen a token. With any, the effect's result no longer counts. */
  readonly cancelled: readonly ArcModel[];
  readonly progress: Progress | undefined;
  /** While it waits for another try. */
  readonly ticket: TokenAtom | undefined;
  endings: readonly Choice[] | undefined;
}

/** One firing's puts to one other key. */
export interface Share {
  /** Identifies the pair of `from` and `to`. */
  readonly channel: string;
  readonly from: string;
  readonly to: string;
  readonly tokens: readonly TokenAtom[];
  readonly tested: boolean;
}

/** All that is in transit from one key to another, oldest first (S7). */
export interface TransitAtom extends Common {
  readonly is: 'transit';
  readonly shares: readonly Share[];
}

export interface IncidentAtom extends Common {
  readonly is: 'incident';
  readonly match: Match;
  readonly cause: string;
  /** It stands for no real incident, but for a function whose result cannot be trusted. */
  readonly isImpure: boolean;
}

/** Marks a firing id as used for good. It went into a token in an unrecognisable form, so nobody can tell when it is free. */
export interface SpentAtom extends Common {
  readonly is: 'spent';
}

/** A token has landed in a promise's first place, and none for the same subject has since been put to the others. */
export interface OwedAtom extends Common {
  readonly is: 'owed';
  readonly promise: LeadsTo;
  readonly subject: string;
}

export type Atom = TokenAtom | FiringAtom | TransitAtom | IncidentAtom | SpentAtom | OwedAtom;

/** A stand-in for a firing's id. It uses the same characters as a real one, and `FIRING_IDS` can find it in a token. */
export const firingId = (number: number): string => `1d1d1d1d-${String(number).padStart(6, '0')}`;
const FIRING_IDS = /1d1d1d1d-(\d{6})/gi;
const ATOM_BYTES = 300;

/** A key as text: a net and a value (S2). Null is the home key. */
export function keyName(net: string, value: unknown): string {
  return `${value === null ? 'the home key' : `key ${JSON.stringify(value)}`} of '${net}'`;
}

export class Atoms {
  readonly all: Atom[] = [];
  private readonly known = new Map<string, Atom>();

  constructor(
    private readonly heapMonitor: HeapMonitor,
    readonly promises: readonly LeadsTo[],
    private readonly isTimed: boolean,
  ) {}

  token(place: PlaceModel, value: Value, delay = 0): TokenAtom {
    const text = fingerprint(value);
    const delayMs = !place.archive && (this.isTimed || place.background) ? delay : 0;
    const token = this.intern(`t${place.index}${text}${delayMs}`, (id) => {
      const key = isKeyed(place) ? keyName(place.net, keyOf(place, value)) : undefined;
      const identity = place.identity && JSON.stringify([place.index, ...place.identity.map((field) => value[field])]);
      const ids = Array.from(text.matchAll(FIRING_IDS), ([, number]) => Number(number));
      const holds: TokenAtom[] = [];
      const atom: TokenAtom = {
        is: 'token',
        id,
        holds,
        ids,
        place,
        value,
        text,
        key,
        identity,
        delayMs,
        mayBeDelayed: false,
        owes: undefined,
      };
      holds.push(atom);
      return atom;
    });
    token.mayBeDelayed ||= delay > 0;
    return token;
  }

  firing(match: Match, cancelled: readonly ArcModel[], progress?: Progress, ticket?: TokenAtom): FiringAtom {
    const stage = progress ? fingerprint({ ...progress }) : '';
    return this.intern(
      `f${match.name}${cancelled.map((arc) => match.transition.cancels.indexOf(arc))}${stage}${ticket?.id ?? ''}`,
      (id) => {
        return {
          is: 'firing',
          id,
          holds: match.taken,
          ids: idsOf(match.tokens.flat()),
          match,
          cancelled,
          progress,
          ticket,
          endings: undefined,
        };
      },
    );
  }

  transit(shares: readonly Share[]): TransitAtom {
    const name = `s${shares[0]?.channel}${shares.map(({ tokens }) => tokens.map(({ id }) => id)).join(';')}`;
    return this.intern(name, (id) => {
      return { is: 'transit', id, holds: [], ids: idsOf(shares.flatMap(({ tokens }) => tokens)), shares };
    });
  }

  incident(match: Match, holds: readonly TokenAtom[], cause: string, isImpure = false): IncidentAtom {
    return this.intern(`i${match.name}${cause}`, (id) => ({
      is: 'incident',
      id,
      holds,
      ids: idsOf(holds),
      match,
      cause,
      isImpure,
    }));
  }

  spent(number: number): SpentAtom {
    return this.intern(`n${number}`, (id) => ({ is: 'spent', id, holds: [], ids: [number] }));
  }

  /** What is owed once the token has landed. */
  owedFor(token: TokenAtom): readonly OwedAtom[] {
    token.owes ??= this.promises.flatMap((each) => (each.from === token.place ? this.owed(each, token) : []));
    return token.owes;
  }

  /** What a put of the token settles. */
  settledBy(put: Pick<TokenAtom, 'place' | 'value'>): OwedAtom[] {
    return this.promises.flatMap((each) => (each.to.includes(put.place) ? this.owed(each, put) : []));
  }

  private owed(promise: LeadsTo, { place, value }: Pick<TokenAtom, 'place' | 'value'>): OwedAtom[] {
    const subject = promise.subjectOf(place, value);
    if (subject === undefined) return [];
    const name = `o${this.promises.indexOf(promise)} ${subject}`;
    return [this.intern(name, (id): OwedAtom => ({ is: 'owed', id, holds: [], ids: [], promise, subject }))];
  }

  private intern<T extends Atom>(name: string, make: (id: number) => T): T {
    let atom = this.known.get(name);
    if (!atom) {
      this.heapMonitor.allocated(ATOM_BYTES + 3 * name.length);
      atom = make(this.all.length);
      this.all.push(atom);
      this.known.set(name, atom);
    }
    return atom as T;
  }
}

function idsOf(tokens: readonly TokenAtom[]): number[] {
  return tokens.flatMap(({ ids }) => ids);
}
