/** Carries out a net's migrations. All of it goes into the new owner's first batch, so a crash leaves the old state or the new. */

import { forEach, type Sliced } from '../../engine/slices.js';
import type { Model, Value } from '../../net/model.js';
import { revive } from '../../net/plain.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Directory } from '../routing/directory.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { DurableState, StoredFiring } from '../stored/durable-state.js';
import { Fact, type StoredBinding, type StoredIncident } from '../stored/facts.js';
import type { WireToken } from '../stored/parcel.js';
import { migrated } from '../upgrade/migrated.js';

export class Migrator {
  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly incidents: Incidents,
    private readonly dispatch: Dispatch,
    private readonly arrivals: Arrivals,
    private readonly image: DurableState,
  ) {}

  /** Converts the tokens that firings and incidents hold, which stay locked, and rewrites their holders in the stored state. */
  *migrateHeld(): Sliced<void> {
    if (this.oldPlaces().length === 0) return;
    yield* forEach(this.image.firings, ([number, firing]) => this.migrateFiring(number, firing));
    yield* forEach(this.image.incidents.values(), (incident) => this.migrateIncident(incident));
  }

  *migrateRest(): Sliced<void> {
    const { model, ledger, dispatch, incidents, arrivals } = this;
    for (const place of this.oldPlaces()) {
      ledger.record([Fact.Migrated, place]);
      yield* forEach(this.image.takeTokensOf(place), ([, value, at]) => {
        const wire = this.convert(place, value, at);
        if (wire) dispatch.relay({ is: 'return', tokens: [wire] }, {});
      });
    }
    // Workers that were upgraded earlier have put to places that this one did not have yet.
    const before = new Set(this.image.structure?.places.map(({ id }) => id));
    const isNew = (id: string) => !before.has(id) && model.places.some((place) => place.id === id);
    yield* forEach([...incidents.all()], ({ id, strays }) => {
      if (strays.length === 0 || !strays.every(([place]) => isNew(place))) return;
      arrivals.release(id, []);
    });
  }

  /** It goes on as an interrupted firing, under the same id. If a token of it is dropped, it is undone and frees the others. */
  private migrateFiring(number: number, firing: StoredFiring): void {
    const { model, ledger } = this;
    const arcs = this.image.arcsOf(firing.transition).slice(0, firing.binding.length);
    const converted = arcs.map(([kind, place], slot) => {
      if (!model.migrations.has(place)) return undefined;
      const bound = firing.binding[slot];
      if (kind === 'read') return [this.convert(place, revive(bound as Value), 0)];
      return ([bound].flat() as number[]).map((id) => this.convertStored(place, id));
    });
    if (converted.every((tokens) => tokens === undefined)) return;
    if (converted.some((tokens) => tokens?.includes(undefined))) {
      this.image.firings.delete(number);
      ledger.record([Fact.Finish, [number]]);
      return;
    }
    const binding: StoredBinding = arcs.map(([kind, place], slot) => {
      const bound = firing.binding[slot] as StoredBinding[number];
      const tokens = converted[slot] as WireToken[] | undefined;
      if (!tokens) return bound;
      if (kind === 'read') return (tokens[0] as WireToken)[1];
      const ids = ([bound].flat() as number[]).map((id, i) => this.replace(place, id, tokens[i] as WireToken));
      return Array.isArray(bound) ? ids : (ids[0] as number);
    });
    this.image.firings.set(number, { ...firing, binding });
    const transition = model.transitions.findIndex(({ id }) => id === firing.transition);
    ledger.record([Fact.Start, number, transition, binding, firing.id, firing.crashes, firing.alone]);
  }

  /** A token that is dropped or archived can be held no longer, and an incident that is left with none is closed. */
  private migrateIncident(incident: StoredIncident): void {
    const { model, ledger, directory } = this;
    if (!incident.tokens.some(([place]) => model.migrations.has(place))) return;
    const tokens = incident.tokens.flatMap(([place, id]): StoredIncident['tokens'] => {
      if (!model.migrations.has(place)) return [[place, id]];
      const wire = this.convertStored(place, id);
      return wire && !directory.place(wire[0])?.archive ? [[wire[0], this.replace(place, id, wire)]] : [];
    });
    if (tokens.length + incident.strays.length > 0) {
      this.image.incidents.set(incident.id, { ...incident, tokens });
      ledger.record([Fact.Incident, { ...incident, tokens }]);
    } else {
      this.image.incidents.delete(incident.id);
      ledger.record([Fact.Resolved, incident.id]);
    }
  }

  /** Puts the converted token, locked, in place of the stored one. Returns its id. */
  private replace(place: string, id: number, wire: WireToken): number {
    this.image.tokens.get(place)?.delete(id);
    return this.arrivals.receive(wire, true)?.id as number;
  }

  private convertStored(place: string, id: number): WireToken | undefined {
    const stored = this.image.tokens.get(place)?.get(id);
    return stored && this.convert(place, revive(stored[3]), stored[4]);
  }

  private convert(place: string, value: Value, at: number): WireToken | undefined {
    return migrated(this.model, [place, value, at, at > this.ledger.marking.now]);
  }

  private oldPlaces(): string[] {
    return (this.image.structure?.places ?? []).map(({ id }) => id).filter((id) => this.model.migrations.has(id));
  }
}
