/**
 * Carries out a net's migrations, but for the free tokens of disk places, which `disk-migrations.ts` converts. All of it
 * goes into the new owner's first batch, so a crash leaves the old state or the new.
 */

import { forEach, type Sliced } from '../../engine/slices.js';
import { nameInId } from '../../net/compile/compile.js';
import type { Model, TransitionModel, Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Directory } from '../routing/directory.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { DurableState, StoredFiring } from '../stored/durable-state.js';
import { Fact, type StoredBinding, type StoredIncident } from '../stored/facts.js';
import { ifAny } from '../stored/origin.js';
import type { WireToken } from '../stored/parcel.js';
import type { Key } from '../stored/routing-table.js';
import type { TransitionStructure } from '../stored/structure.js';
import { migrated } from '../upgrade/migrated.js';

export class Migrator {
  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly incidents: Incidents,
    private readonly dispatch: Dispatch,
    private readonly arrivals: Arrivals,
    private readonly durable: DurableState,
  ) {}

  /** Converts the tokens that firings and incidents hold, which stay locked, and rewrites their holders in the stored state. */
  *migrateHeld(): Sliced<void> {
    if (this.oldPlaces().length === 0) return;
    yield* forEach(this.durable.firings, ([number, firing]) => this.migrateFiring(number, firing));
    yield* forEach(this.durable.incidents.values(), (incident) => this.migrateIncident(incident));
  }

  *migrateRest(): Sliced<void> {
    const { model, ledger, dispatch, incidents, arrivals } = this;
    for (const place of this.oldPlaces().filter((id) => !this.durable.disk.tableOf(id))) {
      ledger.record([Fact.Migrated, place]);
      yield* forEach(this.durable.takeTokensOf(place), ([, value, at, origin]) => {
        const wire = this.convert(place, value, at, origin);
        if (wire) dispatch.relay({ is: 'return', tokens: [wire] }, {});
      });
    }
    // Workers that were upgraded earlier have put to places that this one did not have yet.
    const before = new Set(this.durable.structure?.places.map(({ id }) => id));
    const isNew = (id: string) => !before.has(id) && model.places.some((place) => place.id === id);
    yield* forEach([...incidents.all()], ({ id, strays }) => {
      if (strays.length === 0 || !strays.every(([place]) => isNew(place))) return;
      arrivals.release(id, []);
    });
  }

  /** It goes on as an interrupted firing, under the same id. If a token of it is dropped, it cannot go on. */
  private migrateFiring(number: number, firing: StoredFiring): void {
    const { model, ledger } = this;
    const arcs = this.durable.arcsOf(firing.transition).slice(0, firing.binding.length);
    const converted = arcs.map(([kind, place], slot) => {
      if (!model.migrations.has(place)) return undefined;
      const bound = firing.binding[slot];
      if (kind !== 'take') return [this.convert(place, revive(bound as Value), 0)];
      return ([bound].flat() as number[]).map((id) => this.convertStored(place, id));
    });
    if (converted.every((tokens) => tokens === undefined)) return;
    if (converted.some((tokens) => tokens?.includes(undefined))) {
      this.durable.firings.delete(number);
      ledger.record([Fact.Finish, [number]]);
      this.holdRest(number, firing, arcs);
      return;
    }
    const binding: StoredBinding = arcs.map(([kind, place], slot) => {
      const bound = firing.binding[slot] as StoredBinding[number];
      const tokens = converted[slot] as WireToken[] | undefined;
      if (!tokens) return bound;
      if (kind !== 'take') return (tokens[0] as WireToken)[1];
      const ids = ([bound].flat() as number[]).map((id, i) => this.replace(place, id, tokens[i] as WireToken));
      return Array.isArray(bound) ? ids : (ids[0] as number);
    });
    this.durable.firings.set(number, { ...firing, binding });
    const transition = model.transitions.findIndex(({ id }) => id === firing.transition);
    ledger.record([
      Fact.Start,
      number,
      transition,
      binding,
      firing.id,
      firing.crashes,
      firing.alone,
      firing.stopping,
      firing.progress,
    ]);
  }

  /** Its effect may have run. If its other tokens were freed, they would run it again under a new idempotency key (S9). */
  private holdRest(number: number, { transition, binding }: StoredFiring, arcs: TransitionStructure['arcs']): void {
    const tokens = arcs.flatMap(([kind, place], slot) =>
      kind === 'take' ? ([binding[slot]].flat() as number[]).map((id) => [place, id] as const) : [],
    );
    const { key } = this.model.transitions.find(({ id }) => id === transition) as TransitionModel;
    const keyPlace = arcs[key?.slot ?? 0]?.[1] ?? '';
    const keyToken = [binding[key?.slot ?? 0]].flat()[0];
    const keyValue =
      typeof keyToken === 'number' ? this.durable.tokenOf(keyPlace, keyToken)?.value : (keyToken as Value);
    const message =
      'A migration has dropped a token of this firing while its effect ran, so it could not finish. Check whether the ' +
      'effect took place. Then discard its other tokens, or release them to fire again.';
    const incident = {
      id: number,
      transition,
      key: key ? (keyValue?.[key.field] as Key) : null,
      message,
      at: this.ledger.marking.now,
      tokens,
      strays: [],
    };
    // `migrateIncident` then converts its tokens, like those of any other.
    this.durable.incidents.set(number, incident);
    this.ledger.record([Fact.Incident, incident]);
    this.ledger.warn(
      `A running firing of '${nameInId(transition)}' has lost a token to a migration. An incident holds any others.`,
    );
  }

  /** A token that is dropped, archived or absorbed (S6) can be held no longer, and an incident that is left with none is closed. */
  private migrateIncident(incident: StoredIncident): void {
    const { model, ledger, directory } = this;
    if (!incident.tokens.some(([place]) => model.migrations.has(place))) return;
    const tokens = incident.tokens.flatMap(([place, id]): StoredIncident['tokens'] => {
      if (!model.migrations.has(place)) return [[place, id]];
      const wire = this.convertStored(place, id);
      const to = wire && directory.place(wire[0]);
      const stays = to && !to.archive && !ledger.marking.absorbs(to, wire[1]);
      return stays ? [[to.id, this.replace(place, id, wire)]] : [];
    });
    if (tokens.length + incident.strays.length > 0) {
      this.durable.incidents.set(incident.id, { ...incident, tokens });
      ledger.record([Fact.Incident, { ...incident, tokens }]);
    } else {
      this.durable.incidents.delete(incident.id);
      ledger.record([Fact.Resolved, incident.id]);
    }
  }

  /** Puts the converted token, locked, in place of the stored one. Returns its id. */
  private replace(place: string, id: number, wire: WireToken): number {
    const removal = [Fact.Removed, place, [id]] as const;
    this.durable.apply([removal], 'A migration');
    if (this.durable.disk.tableOf(place)) this.ledger.record(removal);
    return this.arrivals.receive(wire, true)?.id as number;
  }

  private convertStored(place: string, id: number): WireToken | undefined {
    const stored = this.durable.tokenOf(place, id);
    return stored && this.convert(place, stored.value, stored.at, stored.origin);
  }

  private convert(place: string, value: Value, at: number, origin?: string): WireToken | undefined {
    return migrated(this.model, [place, value, at, at > this.ledger.marking.now, ...ifAny(origin)]);
  }

  private oldPlaces(): string[] {
    return (this.durable.structure?.places ?? []).map(({ id }) => id).filter((id) => this.model.migrations.has(id));
  }
}
