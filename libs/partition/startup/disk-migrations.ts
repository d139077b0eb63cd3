/**
 * Migrates the tokens of disk places, a few in each step, since they may not fit in memory or in one batch. Each step logs
 * what it has converted, so a restart goes on from there. Until all are done nothing fires and no put lands, since
 * either could overtake a token that has yet to be converted.
 */

import type { Row, TableChanges, TableReader, WrittenRows } from '../../engine/disk/written-rows.js';
import { nameInId } from '../../net/compile/compile.js';
import type { Model } from '../../net/model.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Links } from '../messaging/links.js';
import type { Checkpoints } from '../state/checkpoints.js';
import type { Ledger } from '../state/ledger.js';
import type { DurableState } from '../stored/durable-state.js';
import { Fact } from '../stored/facts.js';
import { ifAny } from '../stored/origin.js';
import { migrated } from '../upgrade/migrated.js';

/** What is left of a place that the code no longer has. */
class OldPlace {
  constructor(
    readonly rows: WrittenRows,
    /** Its tokens that are not on disk. They come after those that are. */
    private logged: readonly Row[],
    public count: number,
  ) {}

  changes(): TableChanges {
    return { added: this.logged, removed: this.rows.removedIds() };
  }

  written(table: TableReader, through: number, stamp: number): void {
    this.rows.written(table, through, stamp);
    this.logged = this.logged.filter(({ id }) => id > through);
  }

  take(most: number, stamp: number): readonly Row[] {
    const written = this.rows.page(0, most);
    const taken = written.length > 0 ? written : this.logged.slice(0, most);
    if (written.length === 0) this.logged = this.logged.slice(most);
    for (const { id } of taken) this.rows.removed.set(id, stamp);
    this.count -= taken.length;
    return taken;
  }
}

export class DiskMigrations {
  private readonly places = new Map<string, OldPlace>();

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly checkpoints: Checkpoints,
    private readonly links: Links,
    private readonly dispatch: Dispatch,
  ) {}

  get underWay(): boolean {
    return this.places.size > 0;
  }

  /** Whether it can go on now. If not, mail must be read, or two partitions that send each other tokens would both wait. */
  get busy(): boolean {
    return this.underWay && this.links.congested.size === 0;
  }

  begin(durable: DurableState): void {
    for (const { place } of durable.disk.manifest.tables.filter(({ place }) => this.model.migrations.has(place))) {
      const count = durable.countOf(place);
      const logged = Array.from(durable.takeTokensOf(place), ([id, value, at]) => ({ id, value, at }));
      const old = new OldPlace(durable.disk.rowsOf(place), logged, count);
      this.checkpoints.migrating.set(place, old);
      if (count === 0) continue;
      this.places.set(place, old);
      this.ledger.warn(
        `Migrating ${count} token(s) of '${nameInId(place)}'. The partition fires nothing until that is done.`,
      );
    }
  }

  step(most: number): void {
    const { model, ledger, dispatch, checkpoints } = this;
    const [place, old] = this.places.entries().next().value ?? [];
    if (!place || !old || !this.busy) return;
    const rows = old.take(most, checkpoints.stamp);
    ledger.record([Fact.Removed, place, rows.map(({ id }) => id)]);
    const tokens = rows.map(({ value, at, origin }) =>
      migrated(model, [place, value, at, at > ledger.marking.now, ...ifAny(origin)]),
    );
    dispatch.relay({ is: 'return', tokens: tokens.filter((wire) => wire !== undefined) }, {});
    if (old.count === 0) this.places.delete(place);
  }
}
