/** A state of a net is a multiset of atoms. Each is made once, so equal things are one object with one number. */
import type { ArcModel, PlaceModel, Value } from '../../net/model.js';
import { fingerprint } from '../../net/scenarios/trace.js';
import { isKeyed, keyOf } from '../../partition/routing/directory.js';
import type { Budget } from '../search/space.js';
import type { Choice } from './choices.js';
import type { Match } from './matches.js';

interface Common {
  readonly id: number;
  /** The tokens that are present by it (S6). */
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
}

export interface FiringAtom extends Common {
  readonly is: 'firing';
  readonly match: Match;
  /** The `cancelledBy` arcs that have seen a token. With any, the effect's result no longer counts. */
  readonly cancelled: readonly ArcModel[];
  endings: readonly Choice[] | undefined;
}

/** One firing's puts to one other key. */
export interface Share {
  /** Names both keys. */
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
}

/** An id that went into a token in a form that cannot be recognised, and so is never free again. */
export interface SpentAtom extends Common {
  readonly is: 'spent';
}

export type Atom = TokenAtom | FiringAtom | TransitAtom | IncidentAtom | SpentAtom;

/** Of the same letters as a real one, and easy to find again in a token. */
export const firingId = (number: number): string => `1d1d1d1d-${String(number).padStart(6, '0')}`;
const FIRING_IDS = /1d1d1d1d-(\d{6})/gi;
const ATOM_BYTES = 300;

/** S2. Null is the home key. */
export function keyName(net: string, value: unknown): string {
  return `${value === null ? 'the home key' : `key ${JSON.stringify(value)}`} of '${net}'`;
}

export class Atoms {
  readonly all: Atom[] = [];
  private readonly known = new Map<string, Atom>();

  constructor(private readonly budget: Budget) {}

  token(place: PlaceModel, value: Value): TokenAtom {
    const text = fingerprint(value);
    return this.intern(`t${place.index}${text}`, (id) => {
      const key = isKeyed(place) ? keyName(place.net, keyOf(place, value)) : undefined;
      const identity = place.identity && JSON.stringify([place.index, ...place.identity.map((field) => value[field])]);
      const ids = Array.from(text.matchAll(FIRING_IDS), ([, number]) => Number(number));
      const holds: TokenAtom[] = [];
      const atom: TokenAtom = { is: 'token', id, holds, ids, place, value, text, key, identity };
      holds.push(atom);
      return atom;
    });
  }

  firing(match: Match, cancelled: readonly ArcModel[]): FiringAtom {
    return this.intern(`f${match.name}${cancelled.map((arc) => match.transition.cancels.indexOf(arc))}`, (id) => {
      return {
        is: 'firing',
        id,
        holds: match.taken,
        ids: idsOf(match.tokens.flat()),
        match,
        cancelled,
        endings: undefined,
      };
    });
  }

  transit(shares: readonly Share[]): TransitAtom {
    const name = `s${shares[0]?.channel}${shares.map(({ tokens }) => tokens.map(({ id }) => id)).join(';')}`;
    return this.intern(name, (id) => {
      return { is: 'transit', id, holds: [], ids: idsOf(shares.flatMap(({ tokens }) => tokens)), shares };
    });
  }

  incident(match: Match, holds: readonly TokenAtom[], cause: string): IncidentAtom {
    return this.intern(`i${match.name}${cause}`, (id) => ({
      is: 'incident',
      id,
      holds,
      ids: idsOf(holds),
      match,
      cause,
    }));
  }

  spent(number: number): SpentAtom {
    return this.intern(`n${number}`, (id) => ({ is: 'spent', id, holds: [], ids: [number] }));
  }

  private intern<T extends Atom>(name: string, make: (id: number) => T): T {
    let atom = this.known.get(name);
    if (!atom) {
      this.budget.spend(ATOM_BYTES + 3 * name.length);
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
