/** Deals a backup out to new partitions, as the first facts of their logs. It needs none of the net's code. */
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
import type { Header, Held, Item } from './items.js';

const BATCH_BYTES = 256 * 1024;

/** One new partition's facts. */
class Share {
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

class Dealer {
  readonly shares: readonly Share[];
  private readonly router: Router;
  private readonly places: ReadonlyMap<string, PlaceStructure & { readonly index: number }>;
  private dealt = 0;

  constructor(
    private readonly header: Header,
    private readonly members: readonly Member[],
  ) {
    const { structure, fired, pauses, initial } = header;
    this.router = new Router(firstTable(structure.net, members));
    this.places = new Map(structure.places.map((place, index) => [place.id, { ...place, index }]));
    this.shares = members.map(() => new Share());
    for (const share of this.shares) {
      share.add([Fact.Epoch, 1, structure]);
      share.add([Fact.Format, LATEST_FORMAT]);
      share.add([Fact.Phase, 'begun']);
      share.add([Fact.Pauses, pauses]);
    }
    if (initial) this.ownerOf(null).add([Fact.Initial, initial]);
    for (const [id, count] of fired)
      if (this.indexOf(id) >= 0) this.ownerOf(null).add([Fact.Fired, this.indexOf(id), count]);
  }

  deal(item: Item): void {
    if (item.is === 'tokens')
      for (const [value, at] of item.tokens) this.put(this.shareFor(item.place, value), item.place, value, at);
    if (item.is === 'receipts')
      for (const each of item.receipts) this.ownerOf(each.key).add([Fact.Receipt, { ...each, peers: [] }]);
    if (item.is === 'firing') this.dealFiring(item);
    if (item.is === 'incident') this.dealIncident(item);
    for (const share of item.is === 'end' ? this.shares : []) {
      for (const [id, count] of share.archived) share.add([Fact.Archived, this.placeOf(id).index, count]);
      share.add([Fact.Counters, share.nextToken, share.nextFiring]);
      // Last, so that the routing table is never rebuilt from a restore that did not finish.
      share.add([Fact.Route, Route.of(layoutOf(this.router.layout)).stored]);
    }
  }

  /** A pool that is lent is dealt round. */
  shareFor(id: string, value: Value): Share {
    const { key, lent } = this.placeOf(id);
    return key === null && lent
      ? (this.shares[this.dealt++ % this.shares.length] as Share)
      : this.ownerOf(key && value[key]);
  }

  private dealFiring({ id, transition, binding, held, stopping }: Extract<Item, { is: 'firing' }>): void {
    const { key, arcs } = this.header.structure.transitions[this.indexOf(transition)] as TransitionStructure;
    const first = key && [binding[key.slot]].flat()[0];
    const value = typeof first === 'number' ? held.find(([, id]) => id === first)?.[2] : first;
    const share = this.ownerOf(key && (value as Value)[key.field]);
    const ids = this.hold(share, held);
    const renumbered = (bound: unknown) =>
      Array.isArray(bound) ? bound.map((id) => ids.get(id)) : ids.get(bound as number);
    const now = binding.map((bound, slot) => (arcs[slot]?.[0] === 'take' ? renumbered(bound) : bound));
    share.add([
      Fact.Start,
      share.nextFiring++,
      this.indexOf(transition),
      now as typeof binding,
      id,
      1,
      false,
      stopping,
    ]);
  }

  private dealIncident({ incident, held }: Extract<Item, { is: 'incident' }>): void {
    const share = this.ownerOf(incident.key ?? null);
    const own = held.filter(([place]) => !this.placeOf(place).external);
    const ids = this.hold(share, own);
    const tokens = own.map(([place, id]) => [place, ids.get(id) as number] as const);
    const strays = incident.strays.map(([place, , value, at]) => [place, share.nextToken++, value, at] as const);
    share.add([Fact.Incident, { ...incident, id: share.nextFiring++, tokens, strays }]);
  }

  /** A locked token goes with its holder, which then has it on loan. Returns the new ids by the old. */
  private hold(share: Share, held: readonly Held[]): Map<number, number> {
    return new Map(held.map(([place, id, value, at]) => [id, this.put(share, place, value, at)]));
  }

  private put(share: Share, place: string, value: Value, at: number): number {
    share.add([Fact.Put, this.placeOf(place).index, share.nextToken, value, at]);
    return share.nextToken++;
  }

  private ownerOf(key: unknown): Share {
    return this.shares[this.members.indexOf(this.router.ownerOf(key))] as Share;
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
  const sinks = targets.map(({ streams }) => ({
    log: new Writer(streams.log, writerId, 0, LATEST_FORMAT),
    // Its flushes are awaited below, and fail there.
    archiver: new Archiver(streams.archive, writerId, retrier, (task) => void task.catch(() => {})),
  }));
  let dealer!: Dealer;
  for await (const item of items) {
    if (item.is === 'header')
      dealer = new Dealer(
        item,
        targets.map(({ member }) => member),
      );
    dealer.deal(item);
    const archived = new Map(dealer.shares.map((share) => [share, [] as Value[]]));
    if (item.is === 'archive')
      for (const value of item.values) archived.get(dealer.shareFor(item.place, value))?.push(value);
    for (const [i, { log, archiver }] of sinks.entries()) {
      const share = dealer.shares[i] as Share;
      const values = archived.get(share) as Value[];
      if (item.is === 'archive' && values.length > 0) {
        const first = share.archived.get(item.place) ?? 0;
        share.archived.set(item.place, first + values.length);
        archiver.add({ place: item.place, first, count: values.length, values: encode(values) });
      }
      if (archiver.bytes >= BATCH_BYTES || item.is === 'end') await archiver.flush();
      if (share.bytes < BATCH_BYTES && item.is !== 'end') continue;
      if (!(await log.append('batch', encode(share.take())))) throw new Error(`${log.stream.name} has another writer`);
    }
  }
  retrier.stop();
}

/** The whole net as one partition would hold it, to be looked at. */
export async function stateFrom(items: AsyncIterable<Item>): Promise<{ image: DurableState; takenAt: number }> {
  const image = new DurableState();
  let dealer: Dealer | undefined;
  let takenAt = 0;
  for await (const item of items) {
    if (item.is === 'header') {
      dealer = new Dealer(item, [{ name: 'all', id: 'all' }]);
      takenAt = item.takenAt;
    }
    dealer?.deal(item);
    image.apply(dealer?.shares[0]?.take() ?? [], 'The backup');
    if (item.is === 'header') for (const [place, count] of item.archived) image.archived.set(place, count);
  }
  return { image, takenAt };
}
