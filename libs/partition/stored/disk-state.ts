import { type Row, WrittenRows } from '../../engine/disk/written-rows.js';
import { invariant } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import { type LocalTables, type Manifest, NO_MANIFEST, type StoredTable } from './manifest.js';

/**
 * The part of a `DurableState` that is on disk: the last manifest, and what has been removed since its capture. Each
 * removal is stamped with the generation of the next capture, and so is forgotten once a manifest includes it.
 */
export class DiskState {
  manifest = NO_MANIFEST;
  /** Of the next capture. */
  generation = 1;
  /** Whoever reads rows sets it, and must first bring it up to the manifest. */
  copy: LocalTables | undefined;
  /** Tokens of tested places that were in memory and have gone. Tokens on disk may have been waiting for that. */
  vanished: (readonly [place: string, value: Value, stamp: number])[] = [];
  /** By place and then id. */
  private readonly removed = new Map<string, Map<number, number>>();
  /** The places that a checkpoint is writing. Their tokens in the log may be in the next manifest too. */
  private capturing: readonly string[] = [];

  tableOf(place: string): StoredTable | undefined {
    return this.manifest.tables.find((table) => table.place === place);
  }

  removalsOf(place: string): ReadonlyMap<number, number> {
    return this.removed.get(place) ?? new Map();
  }

  countOf(place: string): number {
    const { count = 0, through = 0 } = this.tableOf(place) ?? {};
    return count - [...this.removalsOf(place).keys()].filter((id) => id <= through).length;
  }

  rowOf(place: string, id: number): Row | undefined {
    return this.view(place, this.removed.get(place)).get(id);
  }

  /** It does not follow later facts. */
  rowsOf(place: string): WrittenRows {
    return this.view(place, new Map(this.removalsOf(place)));
  }

  captured(generation: number, places: readonly string[]): void {
    this.generation = generation + 1;
    this.capturing = places;
  }

  stored(manifest: Manifest): void {
    const { generation } = manifest;
    this.manifest = manifest;
    this.generation = Math.max(this.generation, generation + 1);
    this.capturing = [];
    this.vanished = this.vanished.filter(([, , stamp]) => stamp > generation);
    for (const removed of this.removed.values())
      for (const [id, stamp] of removed) if (stamp <= generation) removed.delete(id);
  }

  /** `inLog` is whether the token was among those in the log. Returns whether there was such a token at all. */
  remove(place: string, id: number, inLog: boolean): boolean {
    const exists = inLog || (id <= (this.tableOf(place)?.through ?? 0) && !this.removed.get(place)?.has(id));
    if (exists && (!inLog || this.capturing.includes(place)))
      this.removed.set(place, (this.removed.get(place) ?? new Map()).set(id, this.generation));
    return exists;
  }

  vanish(place: string, value: Value): void {
    if (this.capturing.length + this.manifest.tables.length > 0) this.vanished.push([place, value, this.generation]);
  }

  drop(place: string): void {
    this.manifest = { ...this.manifest, tables: this.manifest.tables.filter((table) => table.place !== place) };
    this.removed.delete(place);
  }

  private view(place: string, removed: Map<number, number> | undefined): WrittenRows {
    const table = this.tableOf(place);
    invariant(this.copy || !table, 'rows are read only from a copy that has caught up');
    return Object.assign(
      new WrittenRows(removed),
      table && { table: this.copy?.table(table.number), through: table.through },
    );
  }
}
