/**
 * The holder's side of request/consume.
 *
 * A watcher is sent copies of tokens that lie idle here, one offer each time it asks. A token that this partition
 * keeps busy is never idle, so once a stay has passed the next to come free is held back for one watcher, each in
 * turn. Between turns a busy pool costs no message. A token that is granted moves, and leaves no trace here (S8).
 */
import type { Engine } from '../../engine/engine.js';
import type { PlaceListener } from '../../engine/marking.js';
import type { Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import { wireToken } from '../messaging/dispatch.js';
import type { Link, Links } from '../messaging/links.js';
import type { Named, Signal } from '../messaging/messages.js';
import type { Ledger } from '../state/ledger.js';
import { Row, type Stall } from './watch-index.js';
import { Watcher } from './watcher.js';

/** An offer doubles with what the watcher has already refused, so that a long search takes few round trips. */
const MIN_OFFER = 16;
/** How long tokens are held back for a watcher that does not answer, in stays. */
const HOLD_STAYS = 10;

const everyone = () => true;

export class Lender implements PlaceListener {
  private readonly rows = new Map<PlaceModel, Row[]>();
  private readonly watches = new Map<Link, Map<number, Watcher>>();
  private readonly offeredTo = new Map<Token, Set<Watcher>>();
  /** Tokens that a binding here has reserved while it borrows the rest, and for how many bindings. */
  private readonly reserved = new Map<Token, number>();
  /** Stalls with news for their watchers, and those among them whose turn has come. */
  private readonly changed = new Set<Stall>();
  private readonly due = new Set<Stall>();

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly links: Links,
  ) {}

  shown(token: Token): void {
    // A copy of a delayed token is out of date once the delay ends.
    this.retract(token, everyone);
    this.list(token, true);
  }

  withdrawn(token: Token): void {
    this.unlist(token);
    this.retract(token, everyone);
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

  /** The partition had none of a pool and has borrowed one: it may keep it for a stay. */
  beginStay(place: PlaceModel): void {
    for (const stall of this.rows.get(place)?.flatMap((row) => row.watched()) ?? []) this.endTurn(stall);
  }

  watch(link: Link, place: PlaceModel, signal: Named<Signal, 'watch'>): void {
    const watch = this.watches.get(link)?.get(signal.watch) ?? this.addWatch(link, place, signal);
    this.release(watch);
    Object.assign(watch, { hungry: true, need: signal.need, have: signal.have });
    this.changed.add(watch.stall);
  }

  pass(link: Link, id: number): void {
    const watch = this.watches.get(link)?.get(id);
    if (watch) this.release(watch);
  }

  unwatch(link: Link, id: number): void {
    const watch = this.watches.get(link)?.get(id);
    if (!watch) return;
    const { stall } = watch;
    this.release(watch);
    for (const token of watch.offered) this.retract(token, (other) => other === watch);
    this.watches.get(link)?.delete(id);
    stall.watches.splice(stall.watches.indexOf(watch), 1);
    stall.closeIfUnused();
  }

  forget(link: Link): void {
    for (const id of this.watches.get(link)?.keys() ?? []) this.unwatch(link, id);
  }

  /** Never waits: a borrower that held one token while it waited for another could block a third for ever. */
  request(link: Link, { request, tokens }: Named<Signal, 'request'>): void {
    const watches = this.watches.get(link);
    const granted = new Set<Token>();
    const missing: number[] = [];
    const replaced: Token[] = [];
    for (const [watchId, id] of tokens) {
      const watch = watches?.get(watchId);
      const named = watch && this.engine.marking.stock(watch.place).get(id);
      const there = named && (this.isLendable(named) || this.isHeldFor(link, named)) && !granted.has(named);
      // A token in constant use is replaced faster than a request can name it, so its successor goes instead.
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
    for (const token of granted) this.ledger.remove(token);
    for (const [watchId] of tokens) {
      const watch = watches?.get(watchId) as Watcher;
      watch.have++;
      if (this.surplus(watch) > 0) watch.stall.turnAt = this.engine.steady;
    }
  }

  /** Before the next firing can take them, holds back tokens for a watcher whose turn has come. */
  takeTurns(): void {
    if (this.due.size === 0) return;
    for (const stall of this.due) {
      const watch = stall.watches.find((each) => each.hungry && each.unseen.size > 0);
      if (!watch || stall.turnAt > this.engine.steady) continue;
      stall.watches.push(...stall.watches.splice(stall.watches.indexOf(watch), 1));
      this.endTurn(stall);
      this.hold(watch, watch.someUnseen(Math.max(watch.need, this.surplus(watch))));
    }
    this.due.clear();
  }

  /** Ends a step: offers what no firing here took. */
  offerIdle(): void {
    for (const stall of this.changed) {
      for (const watch of stall.watches) {
        const tokens = watch.hungry ? watch.someUnseen(Math.max(MIN_OFFER, watch.need, watch.offered.size)) : [];
        if (tokens.length > 0) this.offer(watch, tokens, false);
      }
    }
    this.changed.clear();
  }

  /** Tells every watcher which of its copies are stale. A status must not rest on one. */
  correctCopies(): void {
    for (const watches of this.watches.values()) {
      for (const watch of watches.values()) if (watch.gone.length > 0) this.offer(watch, [], false);
    }
  }

  private addWatch(link: Link, place: PlaceModel, { watch: id, where, early }: Named<Signal, 'watch'>): Watcher {
    const rows = this.rows.get(place) ?? [];
    let row = rows.find((each) => each.serves(where, early));
    if (!row) {
      row = new Row(
        where.map(([field]) => field),
        early,
      );
      for (const token of this.engine.marking.stock(place).from(0)) if (this.isLendable(token)) row.add(token);
      this.rows.set(place, [...rows, row]);
      this.engine.marking.setListener(place, this);
    }
    const watch = new Watcher(link, id, place, row.stallFor(where));
    if (watch.stall.watches.push(watch) === 1) this.endTurn(watch.stall);
    this.watches.set(link, (this.watches.get(link) ?? new Map()).set(id, watch));
    return watch;
  }

  /**
   * A token that was only set aside comes back as one that its watchers have seen, and starts no turn. Otherwise
   * watchers that all refuse it could be shown it in turn for ever.
   */
  private list(token: Token, isNew: boolean): void {
    if (!this.isLendable(token)) return;
    for (const row of this.rows.get(token.place) ?? []) {
      const stall = row.add(token);
      if (!stall?.watches.length) continue;
      for (const watch of stall.watches) if (!watch.offered.has(token)) watch.unseen.add(token);
      this.changed.add(stall);
      if (isNew && stall.turnAt <= this.engine.steady) this.due.add(stall);
    }
  }

  private unlist(token: Token): void {
    for (const row of this.rows.get(token.place) ?? []) {
      for (const watch of row.delete(token)?.watches ?? []) watch.unseen.delete(token);
    }
  }

  private isLendable(token: Token): boolean {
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

  private endTurn(stall: Stall): void {
    stall.turnAt = this.engine.steady + this.engine.limits.loanStayMs;
  }

  private offer(watch: Watcher, tokens: readonly Token[], held: boolean): void {
    const copies = tokens.map((token) => [token.id, wireToken(token, this.engine.now)] as const);
    this.links.send(watch.link, { is: 'offer', watch: watch.id, gone: watch.gone, copies, held });
    watch.gone = [];
    if (tokens.length > 0) watch.hungry = false;
    for (const token of tokens) {
      watch.offered.add(token);
      watch.unseen.delete(token);
      this.offeredTo.set(token, (this.offeredTo.get(token) ?? new Set()).add(watch));
    }
  }

  /** Watchers learn of it with their next offer, since until then a stale copy still serves to ask for a successor. */
  private retract(token: Token, from: (watch: Watcher) => boolean): void {
    const watches = this.offeredTo.size > 0 ? this.offeredTo.get(token) : undefined;
    for (const watch of watches ?? []) {
      if (!from(watch)) continue;
      watches?.delete(watch);
      watch.offered.delete(token);
      watch.gone.push(token.id);
      if (!watch.stall.tokens.has(token)) continue;
      watch.unseen.add(token);
      this.changed.add(watch.stall);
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
