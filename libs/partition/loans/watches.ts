/**
 * Finds out what can be borrowed. When a search lacks tokens that other partitions may hold, it watches those partitions, and
 * enters the copies that they offer in the engine's indexes. The engine then finds whole bindings, guards and all,
 * before anything is borrowed.
 */
import type { Bucket } from '../../engine/bucket.js';
import type { Engine } from '../../engine/engine.js';
import { keyOfValues } from '../../engine/join-key.js';
import type { Query } from '../../engine/search/query.js';
import { Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Named, Signal, Where } from '../messaging/messages.js';
import type { Directory } from '../routing/directory.js';
import type { WireToken } from '../stored/parcel.js';
import { arrivalTime } from '../stored/parcel.js';
import { Copy, FIRST_BREADTH, ROUND_STAYS, Watch } from './watch.js';

const MIN_SWEEP = 1024;
/** How long copies that nothing waits for are kept, in case the rest of their binding turns up. */
const KEEP_COPIES_MS = 60_000;

export class Watches {
  private readonly bySignature = new Map<unknown, Watch>();
  private readonly byId = new Map<number, Watch>();
  private readonly copies = new Map<Token, Copy>();
  private readonly copiesAt = new Map<Link, Map<number, Copy>>();
  private readonly touched = new Set<Watch>();
  private readonly silent = new Set<Link>();
  private readonly nextOverdueCheck = new Map<Query, number>();
  private lastId = 0;
  private sweepAt = MIN_SWEEP;

  constructor(
    private readonly engine: Engine,
    private readonly directory: Directory,
    private readonly links: Links,
  ) {}

  get hasCopies(): boolean {
    return this.copies.size > 0;
  }

  copyOf(token: Token): Copy | undefined {
    return this.copies.get(token);
  }

  get(id: number): Watch | undefined {
    return this.byId.get(id);
  }

  isSilent(holder: Link): boolean {
    return this.silent.has(holder);
  }

  /** A search has found too few tokens in the bucket. */
  lacks(bucket: Bucket): void {
    const watch = this.watchFor(bucket);
    watch?.buckets.add(bucket);
    if (watch) this.touch(watch);
  }

  /**
   * A partition that keeps refilling a place never lacks its tokens, so those in other partitions would wait for ever (S14).
   * So once in each stay it asks for theirs all the same. Returns the copies that have waited longer than its own tokens.
   */
  findOverdue(query: Query): Copy[] {
    const { steady, limits } = this.engine;
    if (steady < (this.nextOverdueCheck.get(query) ?? 0)) return [];
    this.nextOverdueCheck.set(query, steady + limits.loanStayMs);
    return [...query.drained()].flatMap(({ bucket, since }) => {
      const watch = this.watchFor(bucket);
      if (watch?.copies.size === 0) this.ask(watch, false);
      return [...(watch?.copies ?? [])].filter(
        ({ token, borrowing }) => !borrowing && token.at + limits.loanStayMs < since,
      );
    });
  }

  /** Ranks a copy before the local tokens of the same priority, by giving it a negative id. */
  promote(copy: Copy): void {
    const { id, place, value, at, state } = copy.token;
    if (id < 0 || !this.copies.delete(copy.token)) return;
    copy.token.withdraw();
    copy.token = Object.assign(new Token(id + Number.MIN_SAFE_INTEGER, place, value, at, 'copy'), { state });
    this.copies.set(copy.token, copy);
    this.show(copy);
  }

  private watchFor(bucket: Bucket): Watch | undefined {
    const { place, early, joins, constants } = bucket.arc;
    const { router } = this.directory.routeOf(place);
    if (!this.directory.member || (!place.external && router.layout.partitions.length === 1)) return undefined;
    const where: Where = [
      ...joins.map(({ field }, i) => [field, bucket.demand?.values[i]] as const),
      ...constants.map(({ field, value }) => [field, value] as const),
    ].sort(([a], [b]) => (a < b ? -1 : 1));
    const signature = keyOfValues([place.index, early, ...where.flat()]);
    let watch = this.bySignature.get(signature);
    if (!watch) {
      const key = where.find(([field]) => field === place.key);
      const members = key ? [router.ownerOf(key[1])] : router.layout.partitions;
      const holders = members.filter(({ id }) => id !== this.directory.self.id).map(({ id }) => this.links.to(id));
      if (holders.length === 0) return undefined;
      watch = new Watch(++this.lastId, signature, place, where, early, holders);
      // So that the partitions do not all ask the same ones.
      watch.cursor = members.findIndex(({ id }) => id === this.directory.self.id) + holders.length;
      this.bySignature.set(signature, watch);
      this.byId.set(watch.id, watch);
    }
    return watch;
  }

  /** Returns the copies that are new. */
  offered(holder: Link, { watch: id, gone, copies, held }: Named<Signal, 'offer'>): Copy[] {
    const watch = this.byId.get(id);
    if (!watch) return [];
    this.touch(watch);
    if (copies.length > 0) {
      watch.asked.delete(holder);
      watch.lastOffering = holder;
      watch.endRound();
    }
    if (held) {
      watch.holding.add(holder);
      watch.awaited = Array.from(watch.buckets, ({ searcher }) => [searcher, searcher.searches]);
    }
    for (const tokenId of gone) {
      const copy = this.copiesAt.get(holder)?.get(tokenId);
      if (copy) this.detach(copy, watch);
    }
    return copies.flatMap(([tokenId, wire]) => this.attach(watch, holder, tokenId, wire) ?? []);
  }

  /** Lets searches find a copy, unless it has been dropped meanwhile. */
  show(copy: Copy): void {
    copy.borrowing = false;
    if (this.copies.has(copy.token) && !this.silent.has(copy.holder)) this.engine.marking.reindex(copy.token);
  }

  /** A holder owes an answer and seems to be down. Each of its copies would make another binding wait for it. */
  mute(holder: Link): void {
    if (this.silent.has(holder)) return;
    this.silent.add(holder);
    for (const copy of this.copiesAt.get(holder)?.values() ?? []) copy.token.withdraw();
  }

  unmute(holder: Link): void {
    if (!this.silent.delete(holder)) return;
    for (const copy of this.copiesAt.get(holder)?.values() ?? []) if (!copy.borrowing) this.show(copy);
  }

  drop(copy: Copy): void {
    if (!this.copies.delete(copy.token)) return;
    for (const watch of copy.watches) {
      watch.copies.delete(copy);
      this.touch(watch);
    }
    copy.token.withdraw();
    this.copiesAt.get(copy.holder)?.delete(copy.id);
  }

  /** The holder has forgotten our watches. */
  renew(holder: Link): void {
    this.silent.delete(holder);
    for (const copy of this.copiesAt.get(holder)?.values() ?? []) this.drop(copy);
    for (const watch of this.byId.values()) {
      if (!watch.holders.includes(holder)) continue;
      watch.asked.delete(holder);
      watch.holding.delete(holder);
      this.touch(watch);
    }
  }

  /** A layout has changed: every watch is closed, and what searches still lack is watched for where it now belongs. */
  reset(): void {
    for (const watch of this.byId.values()) this.close(watch);
    for (const index of this.engine.queries.flatMap((query) => query.indexes)) {
      if (index.arc.remote && this.directory.knows(index.arc.place))
        for (const bucket of index.short()) this.lacks(bucket);
    }
  }

  touch(watch: Watch): void {
    watch.usedAt = this.engine.steady;
    this.touched.add(watch);
  }

  /** Asks for another offer where a search still lacks tokens. Elsewhere it tells holders to stop holding tokens back. */
  endStep(): void {
    for (const watch of this.touched) {
      const idle = watch.attempts === 0 && this.byId.has(watch.id);
      const wanted = idle && this.isWanted(watch);
      // A transition at its `concurrency` must get to see what is held for it, or it would never find it free.
      const unseen = watch.awaited.some(([searcher, searches]) => searcher.awake && searcher.searches === searches);
      if (idle && !wanted && unseen) continue;
      this.touched.delete(watch);
      if (!idle) continue;
      if (!wanted) watch.breadth = FIRST_BREADTH;
      if (wanted) this.ask(watch, true);
      // A pool will be wanted again soon, so its watch stays open.
      else if (watch.copies.size === 0 && watch.where.length > 0) this.close(watch);
      else for (const holder of watch.holding) this.links.send(holder, { is: 'pass', watch: watch.id });
      watch.holding.clear();
      watch.awaited = [];
    }
    if (this.byId.size >= this.sweepAt) this.sweep();
  }

  private isWanted({ buckets }: Watch): boolean {
    for (const bucket of buckets) {
      if (bucket.short && bucket.awaited) continue;
      // The next search that finds it lacking will say so again.
      bucket.short = false;
      buckets.delete(bucket);
    }
    return buckets.size > 0;
  }

  /**
   * Asks a few holders, so that a loan costs the same among any number of partitions. While a search waits and no offer
   * comes, each further round asks twice as many, until all have been asked.
   */
  private ask(watch: Watch, isWanted: boolean): void {
    const { timeouts, steady, limits } = this.engine;
    const { id, place, where, early } = watch;
    const need = Math.max(1, ...Array.from(watch.buckets, (bucket) => bucket.demand?.need ?? 1));
    const have = this.engine.marking.stock(place).size;
    for (const holder of [...watch.holding, ...(watch.nextRound ? [] : watch.nextToAsk())]) {
      if (!watch.mayAsk(holder)) continue;
      watch.asked.add(holder);
      watch.told.add(holder);
      this.links.send(holder, { is: 'watch', watch: id, place: place.id, where, early, need, have });
    }
    if (!isWanted || watch.nextRound || !watch.holders.some(watch.mayAsk)) return;
    // One that has some of the place's tokens waits a whole stay, since one of those will probably come free first.
    watch.nextRound = timeouts.at(steady + (have > 0 ? 1 : ROUND_STAYS) * limits.loanStayMs, () => {
      watch.endRound();
      watch.breadth *= 2;
      this.touched.add(watch);
    });
  }

  close(watch: Watch): void {
    for (const copy of watch.copies) this.detach(copy, watch);
    watch.endRound();
    for (const holder of watch.told) this.links.send(holder, { is: 'unwatch', watch: watch.id });
    this.byId.delete(watch.id);
    this.bySignature.delete(watch.signature);
  }

  private sweep(): void {
    for (const watch of this.byId.values()) {
      const stale = watch.copies.size === 0 || watch.usedAt + KEEP_COPIES_MS < this.engine.steady;
      if (stale && watch.attempts === 0 && !this.isWanted(watch)) this.close(watch);
    }
    this.sweepAt = Math.max(MIN_SWEEP, this.byId.size * 2);
  }

  private attach(watch: Watch, holder: Link, id: number, wire: WireToken): Copy | undefined {
    const known = this.copiesAt.get(holder)?.get(id);
    const copy = known ?? this.add(watch.place, holder, id, wire);
    copy.watches.add(watch);
    watch.copies.add(copy);
    if (known?.token.state === 'delayed' && !wire[3]) {
      known.token.state = 'available';
      if (!known.borrowing) this.show(known);
    }
    return known ? undefined : copy;
  }

  private add(place: PlaceModel, holder: Link, id: number, wire: WireToken): Copy {
    const token = new Token(++this.lastId, place, revive(wire[1]), arrivalTime(wire, this.engine.now), 'copy');
    // Only the holder's word ends a copy's delay, so that no clock here can ask for a token too soon.
    token.state = wire[3] ? 'delayed' : 'available';
    const copy = new Copy(token, holder, id);
    this.copies.set(token, copy);
    this.copiesAt.set(holder, (this.copiesAt.get(holder) ?? new Map()).set(id, copy));
    return copy;
  }

  private detach(copy: Copy, watch: Watch): void {
    watch.copies.delete(copy);
    if (copy.watches.size === 1 && copy.watches.has(watch)) this.drop(copy);
    else copy.watches.delete(watch);
  }
}
