import { Footprints } from '../../engine/footprint.js';
import type { Token } from '../../engine/token.js';
import { nameInId } from '../../net/compile/compile.js';
import { PetrimeshError } from '../../net/errors.js';
import type { TransitionModel, Value } from '../../net/model.js';
import { isScalar } from '../../net/tokens/colour.js';
import { revive } from '../../net/tokens/plain.js';
import type { Directory } from '../routing/directory.js';
import type { DurableState } from '../stored/durable-state.js';
import { type AnyFact, Fact, type MovingIncident, type StoredIncident } from '../stored/facts.js';
import { ifAny } from '../stored/origin.js';
import type { WireToken } from '../stored/parcel.js';
import { arrivalTime, wireToken } from '../stored/parcel.js';
import type { Firing } from './firing.js';
import type { Involved } from './history.js';
import type { Ledger } from './ledger.js';

export interface IncidentView {
  readonly id: string;
  readonly partition: string;
  /** Null for a token that came from elsewhere and did not fit. */
  readonly transition: string | null;
  readonly message: string;
  readonly at: number;
  readonly tokens: readonly { readonly id: string; readonly place: string; readonly value: Value }[];
}

const INCIDENT_BYTES = 600;
const HELD_TOKEN_BYTES = 100;

/** Failures of user code, each holding its tokens until an operator decides (S10). */
export class Incidents {
  /** The memory that they are estimated to take, beside the tokens that they lock. */
  bytes = 0;
  private readonly open = new Map<number, StoredIncident>();
  /** By incident: the transition that it stops. An incident with no token to lock would otherwise recur without end. */
  private readonly halted = new Map<number, string>();

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
  ) {}

  get size(): number {
    return this.open.size;
  }

  halts(transition: TransitionModel): boolean {
    return this.halted.size > 0 && [...this.halted.values()].includes(transition.id);
  }

  raise({ number: id, transition, key, thrown }: Firing, message: string, tokens: readonly Token[]): void {
    for (const token of tokens) this.ledger.marking.lock(token);
    const locked = tokens.map((token) => [token.place.id, token.id] as const);
    this.log(
      { id, transition: transition.id, key, message, at: this.ledger.marking.now, tokens: locked, strays: [] },
      thrown,
    );
  }

  /** Holds a stray, which is a token that came from elsewhere and fits no place here. So it blocks no link. */
  raiseStray(wire: WireToken, message: string): void {
    const strays = [
      [
        wire[0],
        this.ledger.nextToken++,
        wire[1],
        arrivalTime(wire, this.ledger.marking.now),
        ...ifAny(wire[4]),
      ] as const,
    ];
    this.log({
      id: this.ledger.nextFiring++,
      transition: null,
      message,
      at: this.ledger.marking.now,
      tokens: [],
      strays,
    });
  }

  /** A live view: it leaves out incidents that are closed before the caller comes to them. */
  all(): Iterable<StoredIncident> {
    return this.open.values();
  }

  /** Removes it and its tokens, and returns the message that carries them to another partition. */
  depart(stored: StoredIncident): { is: 'incident'; incident: MovingIncident; tokens: WireToken[] } {
    const { id, tokens: _, ...incident } = stored;
    const locked = this.tokensOf(stored);
    const tokens = locked.map((token) => wireToken(token, this.ledger.marking.now));
    this.close(id);
    for (const token of locked) this.ledger.remove(token);
    return { is: 'incident', incident, tokens };
  }

  /** Adds one that has come from another partition. `locked` are its tokens, which have landed here. */
  adopt(incident: MovingIncident, locked: readonly Token[]): void {
    const { ledger } = this;
    const strays = incident.strays.map(
      ([place, , value, at, origin]) => [place, ledger.nextToken++, revive(value), at, ...ifAny(origin)] as const,
    );
    const tokens = locked.map((token) => [token.place.id, token.id] as const);
    this.log({ ...incident, id: ledger.nextFiring++, tokens, strays });
  }

  restore(durable: DurableState): void {
    for (const incident of durable.incidents.values()) this.add(incident);
  }

  /** Discards the tokens named and releases the rest. Returns the strays to be tried again. */
  resolve(id: number, discard: readonly number[]): StoredIncident['strays'] {
    const incident = this.open.get(id);
    if (!incident)
      throw new PetrimeshError(
        'not-found',
        'There is no such incident. It may have been released already, or have moved with its key and got a new id.',
      );
    const held = new Set([...incident.tokens, ...incident.strays].map(([, token]) => token));
    const dropped = new Set(discard);
    if (discard.some((token) => !held.has(token))) {
      throw new PetrimeshError('input', 'A token to discard is not held by this incident. Use the ids that it lists.');
    }
    this.close(id);
    for (const token of this.tokensOf(incident)) {
      if (dropped.has(token.id)) this.ledger.remove(token);
      else this.ledger.marking.unlock(token);
    }
    return incident.strays.filter(([, token]) => !dropped.has(token));
  }

  get(id: number): StoredIncident | undefined {
    return this.open.get(id);
  }

  /** Its tokens, with those strays whose place this code has. */
  heldBy(incident: StoredIncident): (Involved & { readonly id: number })[] {
    const strays = incident.strays.flatMap(([placeId, id, value, , origin]) => {
      const place = this.directory.place(placeId);
      // A stray may lack its place's key.
      return place && (place.key === undefined || isScalar(value[place.key])) ? { id, place, value, origin } : [];
    });
    return [...this.tokensOf(incident), ...strays];
  }

  viewOf(incident: StoredIncident): IncidentView {
    const { name: partition, id: self } = this.directory.self;
    const locked = this.tokensOf(incident).map(({ place, id, value }) => [place.id, id, value] as const);
    return {
      id: `${self}-${incident.id}`,
      partition,
      transition: incident.transition && nameInId(incident.transition),
      message: incident.message,
      at: Math.floor(incident.at),
      tokens: [...locked, ...incident.strays].map(([place, id, value]) => ({
        id: `${self}-${id}`,
        place: this.directory.place(place)?.name ?? nameInId(place),
        value,
      })),
    };
  }

  *snapshot(): Generator<AnyFact> {
    for (const incident of this.open.values()) yield [Fact.Incident, incident];
  }

  private close(id: number): void {
    this.bytes -= bytesOf(this.open.get(id) as StoredIncident);
    this.open.delete(id);
    this.halted.delete(id);
    this.ledger.record([Fact.Resolved, id]);
  }

  private log(incident: StoredIncident, thrown?: unknown): void {
    this.add(incident);
    this.ledger.record([Fact.Incident, incident]);
    this.ledger.work.incidents.push({ incident, thrown });
  }

  private add(incident: StoredIncident): void {
    this.open.set(incident.id, incident);
    this.bytes += bytesOf(incident);
    if (incident.transition && incident.tokens.length + incident.strays.length === 0)
      this.halted.set(incident.id, incident.transition);
  }

  private tokensOf(incident: StoredIncident): Token[] {
    return incident.tokens.flatMap(([placeId, id]) => {
      const place = this.directory.place(placeId);
      return (place && this.ledger.marking.stock(place).get(id)) ?? [];
    });
  }
}

function bytesOf({ message, tokens, strays }: StoredIncident): number {
  const strayBytes = strays.length > 0 ? new Footprints().of(strays) : 0;
  return INCIDENT_BYTES + 2 * message.length + tokens.length * HELD_TOKEN_BYTES + strayBytes;
}
