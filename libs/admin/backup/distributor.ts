/** Distributes a backup's items over new partitions. It needs none of the net's code. */

import type { Row } from '../../engine/disk/written-rows.js';
import { unhandled } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { Route } from '../../partition/routing/directory.js';
import { Router } from '../../partition/routing/router.js';
import { type AnyFact, Fact, type StoredReceipt } from '../../partition/stored/facts.js';
import { HISTORY } from '../../partition/stored/history.js';
import { type Manifest, NO_MANIFEST, RECEIPTS, type Segment } from '../../partition/stored/manifest.js';
import { ifAny } from '../../partition/stored/origin.js';
import { LATEST_FORMAT } from '../../partition/stored/records.js';
import { firstTable, layoutOf, type Member } from '../../partition/stored/routing-table.js';
import type { PlaceStructure, TransitionStructure } from '../../partition/stored/structure.js';
import { piecesOf } from '../../runtime/disk/pieces.js';
import type { Header, Item, LockedToken } from './items.js';

/** A partition's further receipts go to disk. */
const MAX_LOGGED_RECEIPTS = 20_000;

/** The facts and rows that have yet to be written for one new partition, and its counters. */
export class PartitionFacts {
  facts: AnyFact[] = [];
  bytes = 0;
  nextToken = 1;
  nextFiring = 1;
  readonly archived = new Map<string, number>();
  /** By place. */
  readonly tables = new Map<string, { place: string; number: number; count: number; through: number; rows: Row[] }>();
  private receipts = 0;

  add(fact: AnyFact): void {
    this.facts.push(fact);
    this.bytes += sizeOf(fact);
  }

  addRow(place: string, row: Row): void {
    const table = this.tables.get(place) ?? { place, number: this.tables.size + 1, count: 0, through: 0, rows: [] };
    this.tables.set(place, table);
    table.rows.push(row);
    table.count++;
    table.through = row.id;
    this.bytes += sizeOf(row);
  }

  addReceipt(receipt: StoredReceipt): void {
    if (++this.receipts <= MAX_LOGGED_RECEIPTS) this.add([Fact.Receipt, receipt]);
    else this.addRow(RECEIPTS, { id: this.receipts, value: { ...receipt }, at: receipt.until });
  }

  takePieces(): Uint8Array[] {
    return [...this.tables.values()].flatMap(({ number, rows }) => [
      ...piecesOf(number, { added: rows.splice(0), removed: [] }),
    ]);
  }

  /** Its generation is 0, so that it replaces none of the logged receipts. No colour is known to fit, so a worker checks every row. */
  manifestFacts(segments: readonly Segment[]): AnyFact[] {
    const tables = Array.from(this.tables.values(), ({ rows: _, ...table }) => ({ ...table, colour: 0, held: [] }));
    const manifest: Manifest = { ...NO_MANIFEST, tables, nextTable: tables.length + 1, segments };
    return tables.length > 0 ? [[Fact.Disk, manifest]] : [];
  }

  take(): AnyFact[] {
    this.bytes = 0;
    return this.facts.splice(0);
  }
}

/** Turns each item into facts for the partition that owns its key. */
export class Distributor {
  readonly partitions: readonly PartitionFacts[];
  private readonly router: Router;
  private readonly places: ReadonlyMap<string, PlaceStructure & { readonly index: number }>;
  private nextTurn = 0;

  constructor(
    private readonly header: Header,
    private readonly members: readonly Member[],
  ) {
    const { structure, fired, pauses, initial } = header;
    this.router = new Router(firstTable(structure.net, members));
    this.places = new Map(structure.places.map((place, index) => [place.id, { ...place, index }]));
    this.partitions = members.map(() => new PartitionFacts());
    for (const partition of this.partitions) {
      partition.add([Fact.Epoch, 1, structure]);
      partition.add([Fact.Format, LATEST_FORMAT]);
      partition.add([Fact.Phase, 'begun']);
      partition.add([Fact.Pauses, pauses]);
    }
    if (initial) this.ownerOf(null).add([Fact.Initial, initial]);
    for (const [id, count] of fired)
      if (this.indexOf(id) >= 0) this.ownerOf(null).add([Fact.Fired, this.indexOf(id), count]);
  }

  add(item: Item): void {
    switch (item.is) {
      case 'header':
      case 'archive':
        // The constructor has read the header, and archived values go to a stream of their own.
        break;
      case 'tokens':
        for (const [value, at, origin] of item.tokens)
          this.put(this.partitionFor(item.place, value), item.place, value, at, origin);
        break;
      case 'receipts':
        for (const each of item.receipts) this.ownerOf(each.key).addReceipt({ ...each, peers: [] });
        break;
      case 'firing':
        this.addFiring(item);
        break;
      case 'incident':
        this.addIncident(item);
        break;
      case 'end':
        for (const partition of this.partitions) this.finish(partition);
        break;
      default:
        unhandled(item);
    }
  }

  /** The tokens of a pool that is lent may live anywhere, so they are spread round-robin. */
  partitionFor(id: string, value: Value): PartitionFacts {
    if (id === HISTORY) return this.ownerOf(null);
    const { key, lent } = this.placeOf(id);
    return key === null && lent
      ? (this.partitions[this.nextTurn++ % this.partitions.length] as PartitionFacts)
      : this.ownerOf(key && value[key]);
  }

  private finish(partition: PartitionFacts): void {
    for (const [id, count] of partition.archived)
      partition.add(id === HISTORY ? [Fact.RemovedArchive, id, count] : [Fact.Archived, this.placeOf(id).index, count]);
    partition.add([Fact.Counters, partition.nextToken, partition.nextFiring]);
    // Last, so that the routing table is never rebuilt from a restore that did not finish.
    partition.add([Fact.Route, Route.of(layoutOf(this.router.layout)).stored]);
  }

  private addFiring({ id, transition, binding, held, stopping, progress }: Extract<Item, { is: 'firing' }>): void {
    const { key, arcs } = this.header.structure.transitions[this.indexOf(transition)] as TransitionStructure;
    const first = key && [binding[key.slot]].flat()[0];
    const value = typeof first === 'number' ? held.find(([, id]) => id === first)?.[2] : first;
    const partition = this.ownerOf(key && (value as Value)[key.field]);
    const ids = this.putLocked(partition, held);
    const renumbered = (bound: unknown) =>
      Array.isArray(bound) ? bound.map((id) => ids.get(id)) : ids.get(bound as number);
    const now = binding.map((bound, slot) => (arcs[slot]?.[0] === 'take' ? renumbered(bound) : bound));
    partition.add([
      Fact.Start,
      partition.nextFiring++,
      this.indexOf(transition),
      now as typeof binding,
      id,
      1,
      false,
      stopping,
      progress,
    ]);
  }

  private addIncident({ incident, held }: Extract<Item, { is: 'incident' }>): void {
    const partition = this.ownerOf(incident.key ?? null);
    const own = held.filter(([place]) => !this.placeOf(place).external);
    const ids = this.putLocked(partition, own);
    const tokens = own.map(([place, id]) => [place, ids.get(id) as number] as const);
    const strays = incident.strays.map(([place, , ...rest]) => [place, partition.nextToken++, ...rest] as const);
    partition.add([Fact.Incident, { ...incident, id: partition.nextFiring++, tokens, strays }]);
  }

  /**
   * A locked token goes to the partition of its firing or incident, on loan if another owns its key. Returns the new
   * ids by the old.
   */
  private putLocked(partition: PartitionFacts, held: readonly LockedToken[]): Map<number, number> {
    return new Map(held.map(([place, id, value, at, origin]) => [id, this.put(partition, place, value, at, origin)]));
  }

  private put(partition: PartitionFacts, place: string, value: Value, at: number, origin?: string): number {
    const { index, disk } = this.placeOf(place);
    const id = partition.nextToken++;
    if (disk) partition.addRow(place, { id, value, at, origin });
    else partition.add([Fact.Put, index, id, value, at, ...ifAny(origin)]);
    return id;
  }

  private ownerOf(key: unknown): PartitionFacts {
    return this.partitions[this.members.indexOf(this.router.ownerOf(key))] as PartitionFacts;
  }

  private placeOf(id: string) {
    return this.places.get(id) as PlaceStructure & { readonly index: number };
  }

  private indexOf(transition: string): number {
    return this.header.structure.transitions.findIndex(({ id }) => id === transition);
  }
}
