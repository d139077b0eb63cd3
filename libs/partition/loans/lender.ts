/**
 * Lends tokens to partitions that watch for them. A *stay* is the limit `loanStayMs`.
 *
 * Each time that a watcher asks, it is offered copies of tokens that lie idle here. But a token that this partition keeps
 * using is never idle. So once in each stay, the next token to come free is held back for one watcher, each watcher in
 * turn. Between turns a busy pool costs no message. A token that is granted moves, and leaves no trace here (S8).
 */

import type { Engine } from '../../engine/engine.js';
import type { PlaceListener } from '../../engine/marking.js';
import type { Token } from '../../engine/token.js';
import { invariant } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Named, Signal } from '../messaging/messages.js';
import type { Ledger } from '../state/ledger.js';
import { wireToken } from '../stored/parcel.js';
import { Watcher, type WatchGroup, WatchIndexes } from './watchers.js';

/** An offer doubles with what the watcher has already refused, so that a long search takes few round trips. */
const MIN_OFFER = 16;
/** How long tokens are held back for a watcher that does not answer, in stays. */
const HOLD_STAYS = 10;

const everyone = () => true;

export class Lender implements PlaceListener {
  readonly indexes: WatchIndexes;
  private readonly watches = new Map<Link, Map<number, Watcher>>();
  private readonly offeredTo = new Map<Token, Set<Watcher>>();
  /** Tokens that a binding here has reserved while it borrows the rest, and for how many bindings. */
  private readonly reserved = new Map<Token, number>();
  /** Groups that may have something new to offer. */
  private readonly changed = new Set<WatchGroup>();
  /** Groups in which a watcher's turn has come. */
  private readonly due = new Set<WatchGroup>();

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly links: Links,
  ) {
    this.indexes = new WatchIndexes(engine.marking, (token) => this.isLendable(token));
  }

  shown(token: Token): void {
    // A copy of a delayed token is out of date once the delay ends.
    this.retract(token, everyone);
    this.list(token, true);
  }

  withdrawn(token: Token): void {
    this.unlist(token);
    this.retract(token, everyone);
  }

  unloading(token: Token): void {
    for (const index of this.indexes.of(token.place)) {
      const group = index.groupOf(token);
      group?.absent?.unloading(token);
      if (group?.awaitsDisk) this.changed.add(group);
    }
  }

  /** Whether it has more to read from disk for a watcher. */
  get busy(): boolean {
    return [...this.changed].some(({ awaitsDisk }) => awaitsDisk);
  }

  /** Whether the token must stay in memory, since a watcher may ask for it. */
  needs(token: Token): boolean {
    return this.offeredTo.has(token) || this.reserved.has(token);
  }

  reserve(token: Token): void {
    this.reserved.set(token, (this.reserved.get(token) ?? 0) + 1);
    this.unlist(token);
  }

  unreserve(token: Token): void {
    const count = (this.reserved.get(token) ?? 1) - 1;
    if (count > 0) this.reserved.set(token, count);
    else if (this.reserved.delete(token)) this.list(token, false);
  }

  isReserved(token: Token): boolean {
    return this.reserved.has(token);
  }

  /** The partition had no token of a pool and has borrowed one. It may keep that for a stay before the next turn. */
  beginStay(place: PlaceModel): void {
    for (const group of this.indexes.of(place).flatMap((index) => index.watched())) this.endTurn(group);
  }

  watch(link: Link, place: PlaceModel, signal: Named<Signal, 'watch'>): void {
    const watch = this.watches.get(link)?.get(signal.watch) ?? this.addWatch(link, place, signal);
    this.release(watch);
    Object.assign(watch, { wantsOffer: true, need: signal.need, have: signal.have });
    this.changed.add(watch.group);
    this.engine.defaults?.ensure(place, watch.key);
  }

  pass(link: Link, id: number): void {
    const watch = this.watches.get(link)?.get(id);
    if (watch) this.release(watch);
  }

  unwatch(link: Link, id: number): void {
    const watch = this.watches.get(link)?.get(id);
    if (!watch) return;
    const { group } = watch;
    this.release(watch);
    for (const token of watch.offered) this.retract(token, (other) => other === watch);
    this.watches.get(link)?.delete(id);
    group.watches.splice(group.watches.indexOf(watch), 1);
    group.closeIfUnused();
  }

  forget(link: Link): void {
    for (const id of this.watches.get(link)?.keys() ?? []) this.unwatch(link, id);
  }

  /** Grants all or none, at once. If requests could wait, two borrowers that each held what the other wanted would deadlock. */
  request(link: Link, { request, tokens }: Named<Signal, 'request'>): void {
    const watches = this.watches.get(link);
    const granted = new Set<Token>();
    const missing: number[] = [];
    const replaced: Token[] = [];
    for (const [watchId, id] of tokens) {
      const watch = watches?.get(watchId);
      if (watch) this.engine.defaults?.ensure(watch.place, watch.key);
      const named = watch && this.engine.marking.stock(watch.place).get(id);
      const there = named && (this.isLendable(named) || this.isHeldFor(link, named)) && !granted.has(named);
      // A token in constant use gets a new id with each firing, faster than a request can arrive. So any that fits will do.
      const token = there ? named : watch?.someUnseen(1, granted)[0];
      if (token) granted.add(token);
      else missing.push(id);
      if (named && named !== token) replaced.push(named);
    }
    // The borrower will drop its copies of them, so they must count as unseen again.
    for (const token of replaced) this.retract(token, (other) => other.link === link);
    if (missing.length > 0) {
      this.links.send(link, { is: 'none', request, missing });
      return;
    }
    this.links.send(link, {
      is: 'grant',
      request,
      tokens: Array.from(granted, (token) => wireToken(token, this.engine.now)),
    });
    for (const token of granted) {
      invariant(token.tenure === 'own' && token.state !== 'locked', 'a token that is locked or borrowed is never lent');
      this.ledger.remove(token);
    }
    for (const [watchId] of tokens) {
      const watch = watches?.get(watchId) as Watcher;
      watch.have++;
      if (this.surplus(watch) > 0) watch.group.turnAt = this.engine.steady;
    }
  }

  /** Before the next firing can take them, holds back tokens for a watcher whose turn has come. */
  takeTurns(): void {
    if (this.due.size === 0) return;
    for (const group of this.due) {
      const watch = group.watches.find((each) => each.wantsOffer && each.unseen.size > 0);
      if (!watch || group.turnAt > this.engine.steady) continue;
      this.endTurn(group);
      if (group.givesTurn(watch)) this.hold(watch, watch.someUnseen(Math.max(watch.need, this.surplus(watch))));
    }
    this.due.clear();
  }

  /** Ends a step: offers what no firing here took. */
  offerIdle(): void {
    for (const group of [...this.changed]) {
      group.offerInRounds(this.engine, this.changed, (watch) => {
        const most = Math.max(MIN_OFFER, watch.need, watch.offered.size);
        group.absent?.load(most - watch.unseen.size);
        const tokens = watch.someUnseen(most);
        if (tokens.length > 0) this.offer(watch, tokens, false);
        return tokens.length > 0;
      });
      if (!group.awaitsDisk) this.changed.delete(group);
    }
  }

  /** Tells every watcher which of its copies are stale. Otherwise a watcher could report a status that depends on one. */
  correctCopies(): void {
    for (const watches of this.watches.values()) {
      for (const watch of watches.values()) if (watch.gone.length > 0) this.offer(watch, [], false);
    }
  }

  private addWatch(link: Link, place: PlaceModel, { watch: id, where, early }: Named<Signal, 'watch'>): Watcher {
    this.engine.marking.setListener(place, this);
    const [, key] = where.find(([field]) => field === place.key) ?? [];
    const watch = new Watcher(link, id, place, this.indexes.groupFor(place, where, early), key);
    if (watch.group.watches.push(watch) === 1) this.endTurn(watch.group);
    this.watches.set(link, (this.watches.get(link) ?? new Map()).set(id, watch));
    return watch;
  }

  /**
   * Makes a token available for offers. One that was only reserved or held is not new, and starts no turn. Otherwise
   * watchers that all refuse it would be offered it in turn for ever.
   */
  private list(token: Token, isNew: boolean): void {
    if (!this.isLendable(token)) return;
    for (const index of this.indexes.of(token.place)) {
      const group = index.add(token);
      if (!group?.watches.length) continue;
      for (const watch of group.watches) if (!watch.offered.has(token)) watch.unseen.add(token);
      this.changed.add(group);
      if (isNew && group.turnAt <= this.engine.steady) this.due.add(group);
    }
  }

  private unlist(token: Token): void {
    for (const index of this.indexes.of(token.place)) {
      for (const watch of index.delete(token)?.watches ?? []) watch.unseen.delete(token);
    }
  }

  isLendable(token: Token): boolean {
    const free = token.state === 'available' || token.state === 'delayed';
    return free && token.tenure === 'own' && !this.reserved.has(token);
  }

  private isHeldFor(link: Link, token: Token): boolean {
    return [...(this.offeredTo.get(token) ?? [])].some((watch) => watch.link === link && watch.held.has(token));
  }

  /** How many pool tokens would have to move for the watcher to have as many as this partition. */
  private surplus({ place, have }: Watcher): number {
    return place.key === undefined ? Math.floor((this.engine.marking.stock(place).size - have) / 2) : 0;
  }

  private endTurn(group: WatchGroup): void {
    group.turnAt = this.engine.steady + this.engine.limits.loanStayMs;
  }

  private offer(watch: Watcher, tokens: readonly Token[], held: boolean): void {
    const copies = tokens.map((token) => [token.id, wireToken(token, this.engine.now)] as const);
    this.links.send(watch.link, { is: 'offer', watch: watch.id, gone: watch.gone, copies, held });
    watch.gone = [];
    if (tokens.length > 0) watch.wantsOffer = false;
    for (const token of tokens) {
      watch.offered.add(token);
      watch.unseen.delete(token);
      this.offeredTo.set(token, (this.offeredTo.get(token) ?? new Set()).add(watch));
    }
  }

  /** Marks the token's copies as stale. A watcher is told only with its next offer, since a stale copy still gets it a token. */
  private retract(token: Token, from: (watch: Watcher) => boolean): void {
    const watches = this.offeredTo.size > 0 ? this.offeredTo.get(token) : undefined;
    for (const watch of watches ?? []) {
      if (!from(watch)) continue;
      watches?.delete(watch);
      watch.offered.delete(token);
      watch.gone.push(token.id);
      if (!watch.group.tokens.has(token)) continue;
      watch.unseen.add(token);
      this.changed.add(watch.group);
    }
    if (watches?.size === 0) this.offeredTo.delete(token);
  }

  private hold(watch: Watcher, tokens: readonly Token[]): void {
    this.offer(watch, tokens, true);
    watch.held = new Map(tokens.map((token) => [token, token.state]));
    for (const token of tokens) {
      this.unlist(token);
      this.engine.marking.setAside(token);
    }
    const until = this.engine.steady + HOLD_STAYS * this.engine.limits.loanStayMs;
    watch.holdTimer = this.engine.timeouts.at(until, () => this.release(watch));
  }

  private release(watch: Watcher): void {
    watch.holdTimer?.cancel();
    for (const [token, before] of watch.held) {
      if (token.state !== 'offered') continue;
      this.engine.marking.free(token);
      if (token.state === before) this.list(token, false);
      else this.shown(token);
    }
    watch.held.clear();
  }
}
