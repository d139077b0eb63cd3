/** Distributes a backup over new partitions, as the first facts of their logs. It needs none of the net's code. */
import { unhandled } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { Route } from '../../partition/routing/directory.js';
import { Router } from '../../partition/routing/router.js';
import { encode } from '../../partition/stored/codec.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { type AnyFact, Fact } from '../../partition/stored/facts.js';
import { LATEST_FORMAT } from '../../partition/stored/records.js';
import { firstTable, layoutOf, type Member } from '../../partition/stored/routing-table.js';
import type { PlaceStructure, TransitionStructure } from '../../partition/stored/structure.js';
import type { Clock } from '../../runtime/clock.js';
import { Retrier } from '../../runtime/retrier.js';
import { Archiver } from '../../runtime/storage/archive.js';
import type { Streams } from '../../runtime/storage/stream.js';
import { Writer } from '../../runtime/storage/writer.js';
import type { Header, Item, LockedToken } from './items.js';

const BATCH_BYTES = 256 * 1024;

/** The facts that have yet to be written to one new partition's log, and its counters. */
class PartitionFacts {
  facts: AnyFact[] = [];
  bytes = 0;
  nextToken = 1;
  nextFiring = 1;
  readonly archived = new Map<string, number>();

  add(fact: AnyFact): void {
    this.facts.push(fact);
    this.bytes += sizeOf(fact);
  }

  take(): AnyFact[] {
    this.bytes = 0;
    return this.facts.splice(0);
  }
}

/** Turns each item into facts for the partition that owns its key. */
class Distributor {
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
        for (const [value, at] of item.tokens) this.put(this.partitionFor(item.place, value), item.place, value, at);
        break;
      case 'receipts':
        for (const each of item.receipts) this.ownerOf(each.key).add([Fact.Receipt, { ...each, peers: [] }]);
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
    const { key, lent } = this.placeOf(id);
    return key === null && lent
      ? (this.partitions[this.nextTurn++ % this.partitions.length] as PartitionFacts)
      : this.ownerOf(key && value[key]);
  }

  private finish(partition: PartitionFacts): void {
    for (const [id, count] of partition.archived) partition.add([Fact.Archived, this.placeOf(id).index, count]);
    partition.add([Fact.Counters, partition.nextToken, partition.nextFiring]);
    // Last, so that the routing table is never rebuilt from a restore that did not finish.
    partition.add([Fact.Route, Route.of(layoutOf(this.router.layout)).stored]);
  }

  private addFiring({ id, transition, binding, held, stopping }: Extract<Item, { is: 'firing' }>): void {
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
    ]);
  }

  private addIncident({ incident, held }: Extract<Item, { is: 'incident' }>): void {
    const partition = this.ownerOf(incident.key ?? null);
    const own = held.filter(([place]) => !this.placeOf(place).external);
    const ids = this.putLocked(partition, own);
    const tokens = own.map(([place, id]) => [place, ids.get(id) as number] as const);
    const strays = incident.strays.map(([place, , value, at]) => [place, partition.nextToken++, value, at] as const);
    partition.add([Fact.Incident, { ...incident, id: partition.nextFiring++, tokens, strays }]);
  }

  /**
   * A locked token goes to the partition of its firing or incident, on loan if another owns its key. Returns the new
   * ids by the old.
   */
  private putLocked(partition: PartitionFacts, held: readonly LockedToken[]): Map<number, number> {
    return new Map(held.map(([place, id, value, at]) => [id, this.put(partition, place, value, at)]));
  }

  private put(partition: PartitionFacts, place: string, value: Value, at: number): number {
    partition.add([Fact.Put, this.placeOf(place).index, partition.nextToken, value, at]);
    return partition.nextToken++;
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

/** The streams must be empty, and unknown to any worker until this has ended. */
export async function restore(
  items: AsyncIterable<Item>,
  targets: readonly { readonly member: Member; readonly streams: Streams }[],
  writerId: string,
  clock: Clock,
): Promise<void> {
  const retrier = new Retrier(clock);
  const writers = targets.map(({ streams }) => ({
    log: new Writer(streams.log, writerId, 0, LATEST_FORMAT),
    // A background flush may be ignored, since the flushes awaited below fail with the same error.
    archiver: new Archiver(streams.archive, writerId, retrier, (task) => void task.catch(() => {})),
  }));
  let distributor!: Distributor;
  for await (const item of items) {
    if (item.is === 'header')
      distributor = new Distributor(
        item,
        targets.map(({ member }) => member),
      );
    distributor.add(item);
    const archived = new Map(distributor.partitions.map((partition) => [partition, [] as Value[]]));
    if (item.is === 'archive')
      for (const value of item.values) archived.get(distributor.partitionFor(item.place, value))?.push(value);
    for (const [i, { log, archiver }] of writers.entries()) {
      const partition = distributor.partitions[i] as PartitionFacts;
      const values = archived.get(partition) as Value[];
      if (item.is === 'archive' && values.length > 0) {
        const first = partition.archived.get(item.place) ?? 0;
        partition.archived.set(item.place, first + values.length);
        archiver.add({ place: item.place, first, count: values.length, values: encode(values) });
      }
      if (archiver.bytes >= BATCH_BYTES || item.is === 'end') await archiver.flush();
      if (partition.bytes < BATCH_BYTES && item.is !== 'end') continue;
      if (!(await log.append('batch', encode(partition.take()))))
        throw new Error(`${log.stream.name} has another writer`);
    }
  }
  retrier.stop();
}

/** Loads a backup into memory as a single partition's state, for commands that only inspect it. */
export async function stateFrom(items: AsyncIterable<Item>): Promise<{ durable: DurableState; takenAt: number }> {
  const durable = new DurableState();
  let distributor: Distributor | undefined;
  let takenAt = 0;
  for await (const item of items) {
    if (item.is === 'header') {
      distributor = new Distributor(item, [{ name: 'all', id: 'all' }]);
      takenAt = item.takenAt;
    }
    distributor?.add(item);
    durable.apply(distributor?.partitions[0]?.take() ?? [], 'The backup');
    if (item.is === 'header') for (const [place, count] of item.archived) durable.archived.set(place, count);
  }
  return { durable, takenAt };
}
