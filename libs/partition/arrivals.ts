import type { Token } from '../engine/token.js';
import { Colours } from '../net/colour.js';
import { nameInId } from '../net/compile.js';
import { messageOf } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { PlaceModel, Value } from '../net/model.js';
import { revive } from '../net/plain.js';
import { arrivalTime } from './dispatch.js';
import type { Incidents } from './incidents.js';
import type { Ledger } from './ledger.js';
import type { Link } from './links.js';
import type { WireToken } from './messages.js';
import type { Directory } from './routing.js';

/** Lands tokens that come over links. One that does not fit becomes an incident, and blocks no link. */
export class Arrivals {
  /** Tokens that are here but belong elsewhere. */
  readonly borrowed = new Set<Token>();
  private readonly colours: Colours;

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly incidents: Incidents,
    limits: Limits,
  ) {
    this.colours = new Colours(limits);
  }

  isOutsider(link: Link): boolean {
    return link.stored.net !== this.directory.own.table.net;
  }

  land(link: Link, wire: WireToken, how: 'put' | 'seed' | 'grant' | 'return'): Token | undefined {
    const [placeId] = wire;
    const value = revive(wire[1]);
    const at = arrivalTime(wire, this.ledger.marking.now);
    const place = this.directory.place(placeId);
    // Partitions of one net have checked the token already.
    if (place && !this.isOutsider(link)) return this.put(place, value, at);
    const from = `A token from net '${link.stored.net}'`;
    if (place && how === 'put' && !place.input) {
      this.incidents.raiseStray(placeId, value, `${from} was put to '${place.name}', which is not an input (S12).`);
      return undefined;
    }
    return this.check(placeId, value, at, from);
  }

  /** An operator has released a token that did not fit. */
  retry(placeId: string, value: Value): void {
    const place = this.directory.place(placeId);
    // Its owner may well accept it, and a loan is never kept from its owner.
    if (place?.external) this.put(place, value, this.ledger.marking.now);
    else this.check(placeId, value, this.ledger.marking.now, 'A released token');
  }

  /** Whether another net's token can be shown to this net's code. */
  fits(place: PlaceModel, value: Value): boolean {
    try {
      this.colours.admit(place, value);
      return true;
    } catch {
      return false;
    }
  }

  tenureOf(place: PlaceModel, value: Value): 'own' | 'borrowed' {
    return !place.external && this.directory.destinationOf(place, value) === this.directory.self.id
      ? 'own'
      : 'borrowed';
  }

  private check(placeId: string, value: Value, at: number, what: string): Token | undefined {
    const place = this.directory.place(placeId);
    let checked: Value;
    try {
      if (!place) throw new Error(`There is no place '${nameInId(placeId)}' here. Add it, then release the incident.`);
      checked = this.colours.admit(place, value);
    } catch (error) {
      this.incidents.raiseStray(placeId, value, `${what} does not fit. ${messageOf(error)}`);
      return undefined;
    }
    // A borrowed token may go back, so it keeps any fields that this net's colour would strip.
    return this.put(place, place.external ? value : checked, at);
  }

  private put(place: PlaceModel, value: Value, at: number): Token | undefined {
    const token = this.ledger.put(place, value, at, this.tenureOf(place, value));
    if (token?.tenure === 'borrowed') this.borrowed.add(token);
    return token;
  }
}
