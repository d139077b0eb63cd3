import type { Token } from '../../engine/token.js';
import { nameInId } from '../../net/compile/compile.js';
import { messageOf } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { Model, PlaceModel, Value } from '../../net/model.js';
import { Colours } from '../../net/tokens/colour.js';
import { revive } from '../../net/tokens/plain.js';
import type { Directory } from '../routing/directory.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import { ifAny } from '../stored/origin.js';
import type { WireToken } from '../stored/parcel.js';
import { arrivalTime } from '../stored/parcel.js';
import { migrated } from '../upgrade/migrated.js';
import type { Dispatch } from './dispatch.js';
import type { Link } from './link.js';

/** Checks tokens that come over links. One that does not fit becomes an incident, and blocks no link. */
export class Arrivals {
  private readonly colours: Colours;

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly incidents: Incidents,
    private readonly dispatch: Dispatch,
    /** Tokens that are here on loan. */
    readonly borrowed: Set<Token>,
    limits: Limits,
  ) {
    this.colours = new Colours(limits);
  }

  /** Whether the link leads to a partition of another net. */
  isOutsider(link: Link): boolean {
    return link.stored.net !== this.directory.own.layout.net;
  }

  /** Returns those that fit. `link` is left out for tokens that a partition of this net has checked. */
  admit(tokens: readonly WireToken[], link?: Link, arePuts = false): WireToken[] {
    const admitted: WireToken[] = [];
    for (const wire of this.model.migrations.size > 0 ? tokens.flatMap(this.migrate) : tokens) {
      const [placeId, , at, delayed, origin] = revive(wire);
      const place = this.directory.place(placeId);
      if (place && !(link && this.isOutsider(link))) {
        admitted.push(wire);
        continue;
      }
      const from = link ? `A token from net '${link.stored.net}'` : 'A token';
      if (place && arePuts && !place.input) {
        this.incidents.raiseStray(wire, `${from} was put to '${place.name}', which is not an input (S12).`);
        continue;
      }
      const checked = this.check(wire, from);
      if (checked) admitted.push([placeId, checked, at, delayed, ...ifAny(origin)]);
    }
    return admitted;
  }

  /**
   * For tokens that would land here without being routed. A migration may change a token's key, so the tokens that have
   * one are converted and routed after all. Returns the others.
   */
  rerouteMigrated(tokens: readonly WireToken[]): readonly WireToken[] {
    const isOld = ([place]: WireToken) => this.model.migrations.has(place);
    if (!tokens.some(isOld)) return tokens;
    this.dispatch.relay({ is: 'return', tokens: tokens.filter(isOld).flatMap(this.migrate) }, {});
    return tokens.filter((wire) => !isOld(wire));
  }

  /** Lands a token that was lent, or that a firing brings along. A `unique` place never absorbs a `locked` one. */
  receive(wire: WireToken, locked = false): Token | undefined {
    const { ledger } = this;
    const place = this.directory.place(wire[0]) as PlaceModel;
    const tenure = this.directory.isOwn(place, wire[1]) ? 'own' : 'borrowed';
    const at = arrivalTime(wire, ledger.marking.now);
    const token = locked
      ? ledger.putLocked(place, wire[1], at, tenure, wire[4])
      : ledger.put(place, wire[1], at, tenure, wire[4]);
    if (token?.tenure === 'borrowed') this.borrowed.add(token);
    return token;
  }

  /** Closes an incident (S10). Its strays are checked and routed again, but for those whose ids are in `discard`. */
  release(incident: number, discard: readonly number[]): void {
    for (const [place, , value, at, origin] of this.incidents.resolve(incident, discard))
      this.retry(place, value, at, origin);
  }

  private retry(placeId: string, value: Value, at: number, origin: string | undefined): void {
    const wire: WireToken = [placeId, value, at, at > this.ledger.marking.now, ...ifAny(origin)];
    if (this.model.migrations.has(placeId))
      return void this.dispatch.relay({ is: 'return', tokens: this.migrate(wire) }, {});
    // Another net's token is sent back unchecked: its owner may accept it, and must be able to get its loan back.
    const checked = this.directory.place(placeId)?.external ? value : this.check(wire, 'A released token');
    if (checked) this.dispatch.relay({ is: 'return', tokens: [[placeId, checked, at, wire[3], ...ifAny(origin)]] }, {});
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

  /** Applies the migration of its place, if that has one: the sender may run earlier code. */
  private readonly migrate = (wire: WireToken): WireToken[] => {
    try {
      const now = this.model.migrations.has(wire[0]) ? migrated(this.model, revive(wire)) : wire;
      return now ? [now] : [];
    } catch (error) {
      this.incidents.raiseStray(wire, `The migration from '${nameInId(wire[0])}' failed: ${messageOf(error)}`);
      return [];
    }
  };

  private check(wire: WireToken, what: string): Value | undefined {
    const [placeId, value] = wire;
    const place = this.directory.place(placeId);
    try {
      if (!place)
        throw new Error(
          `There is no place '${nameInId(placeId)}' here. It lands once this worker runs code that has it.`,
        );
      const checked = this.colours.admit(place, value);
      // A borrowed token may go back, so it keeps any fields that this net's colour would strip.
      return place.external ? value : checked;
    } catch (error) {
      this.incidents.raiseStray(wire, `${what} does not fit. ${messageOf(error)}`);
      return undefined;
    }
  }
}
