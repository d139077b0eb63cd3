import type { EffectError } from '../../net/transition-types.js';
import type { AnyFact, Archiving, StoredIncident } from '../stored/facts.js';
import type { Parcel } from '../stored/parcel.js';
import { FIRST_FORMAT } from '../stored/records.js';
import type { Firing } from './firing.js';

export interface FailedEffect {
  readonly firing: string;
  readonly transition: string;
  readonly error: EffectError;
  readonly thrown: unknown;
}

export interface RaisedIncident {
  readonly incident: StoredIncident;
  readonly thrown: unknown;
}

/** What a partition hands back: store `facts`, and only once they are durable do the rest. */
export class Work {
  /** Undefined where there is no log. */
  readonly facts: AnyFact[] | undefined;
  /** The format that the facts are in. */
  format = FIRST_FORMAT;
  /** The ids of puts that must leave the store's queue with the append of the facts. */
  readonly queuedPuts: number[] = [];
  readonly archivings: Archiving[] = [];
  readonly parcels: (readonly [peer: string, parcel: Parcel])[] = [];
  readonly aborts: Firing[] = [];
  readonly launches: Firing[] = [];
  /** Raised in this step: to be told to the operator. */
  readonly incidents: RaisedIncident[] = [];
  readonly failures: FailedEffect[] = [];
  readonly warnings: string[] = [];
  readonly replies: (() => void)[] = [];

  constructor(logged: boolean) {
    this.facts = logged ? [] : undefined;
  }
}
