/** Requests that are answered when a token next arrives in a place. A gateway has one at a time, however many of its callers wait. */
import type { Engine } from '../../engine/engine.js';
import { PetrimeshError } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import type { Ledger } from '../state/ledger.js';
import type { Reply } from './requests.js';

/** Less than a caller waits for any answer, so that it can tell a quiet place from a partition that is down. */
const HOLD_MS = 2000;
const MAX_HELD = 1000;

interface Subscription {
  readonly place: PlaceModel;
  readonly from: number;
  /** By the steady clock. */
  readonly until: number;
  readonly reply: Reply;
}

export class Subscriptions {
  private held: Subscription[] = [];

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
  ) {}

  /** By the steady clock. */
  get nextWake(): number {
    return this.held[0]?.until ?? Infinity;
  }

  add(place: PlaceModel, from: number | undefined, reply: Reply): void {
    if (this.held.length >= MAX_HELD)
      throw new PetrimeshError('full', `${MAX_HELD} gateways and places wait at this partition. Try again later.`);
    if (from === undefined) reply({ any: false, next: this.nextOf(place) });
    else this.held.push({ place, from, until: this.engine.steady + HOLD_MS, reply });
  }

  endStep(): void {
    if (this.held.length === 0) return;
    this.held = this.held.filter(({ place, from, until, reply }) => {
      const next = this.nextOf(place);
      const [first] = place.archive || next === from ? [] : this.engine.marking.tokensFrom(place, from);
      const any = place.archive ? next > from : first !== undefined;
      if (any || until <= this.engine.steady) reply({ any, next });
      return !any && until > this.engine.steady;
    });
  }

  /** No token that arrives later has a lower number. */
  private nextOf(place: PlaceModel): number {
    return place.archive ? this.ledger.archivedCount(place) : this.ledger.nextToken;
  }
}
