/**
 * The borrower's hands. A *claim* is a whole binding, some of whose tokens are copies.
 *
 * Its lendable tokens, its own included, are reserved or requested in one global order, so that of two claims on the
 * same tokens one always gets them all. A claim that is told "none" lets go of everything. It locks nothing: when all
 * its tokens are here the engine finds the binding again, with the real tokens, and fires it like any other.
 */
import type { Engine } from '../../engine/engine.js';
import type { Query } from '../../engine/query.js';
import type { Timer } from '../../engine/timers.js';
import type { Token } from '../../engine/token.js';
import type { TransitionModel } from '../../net/model.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Link, Links } from '../messaging/links.js';
import type { Message, Named, Signal } from '../messaging/messages.js';
import type { Lender } from './lender.js';
import type { Copy, Watch } from './watch.js';
import type { Watches } from './watches.js';

/** How long a claim waits for a holder's answer, in stays. It doubles while claims keep running out of it. */
const MIN_PATIENCE = 5;
const MAX_PATIENCE = 160;

/** A copy, with the watch that it was seen through when the binding was found. */
interface Wanted {
  readonly token: Token;
  readonly copy?: Copy;
  readonly watch?: Watch;
}
type Remote = Required<Wanted>;

class Claim {
  /** How many of `wanted` are reserved or requested. */
  next = 0;
  readonly hidden: Token[] = [];
  readonly reserved: Token[] = [];
  timer: Timer | undefined;
  over = false;

  constructor(
    readonly query: Query,
    readonly wanted: readonly Wanted[],
  ) {}
}

export class Borrower {
  private readonly claimCounts = new Map<TransitionModel, number>();
  private readonly requests = new Map<number, { holder: Link; copies: readonly Copy[]; claim?: Claim }>();
  /** Claims that have all their tokens, and keep them reserved until the engine has had its chance. */
  private readonly complete = new Set<Claim>();
  /** Copies that are hidden from a transition while it has `loansInFlight` claims, in the order in which they were found. */
  private readonly deferred = new Map<TransitionModel, Set<Remote>>();
  private lastRequest = 0;
  private readonly patience = new Map<Link, number>();

  constructor(
    private readonly engine: Engine,
    private readonly self: string,
    private readonly links: Links,
    private readonly watches: Watches,
    private readonly lender: Lender,
    private readonly arrivals: Arrivals,
    private readonly dispatch: Dispatch,
  ) {}

  get awaitsAnswer(): boolean {
    return this.requests.size > 0;
  }

  claimsOf(transition: TransitionModel): number {
    return this.claimCounts.size === 0 ? 0 : (this.claimCounts.get(transition) ?? 0);
  }

  /** Starts to borrow for the binding that the query has found. Returns false if it needs no loan. */
  claim(query: Query): boolean {
    if (!this.watches.hasCopies) return false;
    const { bound } = query;
    const tokens = bound.flat();
    if (!tokens.some((token) => token.tenure === 'copy')) return false;
    const wanted = tokens.filter((token) => token.place.lent).map((token) => this.want(token));
    if (!this.mayClaim(query.transition)) {
      for (const each of wanted) if (each.copy) this.defer(query, each as Remote);
      return true;
    }
    const claim = new Claim(
      query,
      wanted.sort((a, b) => this.compare(a, b)),
    );
    this.count(claim, 1);
    for (const { copy } of wanted) {
      copy?.token.withdraw();
      if (copy) copy.claimed = true;
    }
    // Hidden from this transition alone, which can then go on to its next binding.
    for (const token of bound.filter((_, slot) => query.transition.arcs[slot]?.kind === 'take').flat()) {
      if (token.tenure !== 'copy') this.hide(claim, token);
    }
    this.advance(claim);
    return true;
  }

  /** Shows one deferred copy to each transition that may borrow again. Returns whether there was any. */
  resumeDeferred(): boolean {
    if (this.deferred.size === 0) return false;
    let resumed = false;
    for (const [transition, waiting] of this.deferred) {
      if (!this.mayClaim(transition)) continue;
      const [first] = waiting;
      const { copy, watch } = first as Remote;
      waiting.delete(first as Remote);
      if (waiting.size === 0) this.deferred.delete(transition);
      watch.claims--;
      this.watches.touch(watch);
      if (!copy.claimed) this.watches.show(copy);
      resumed = true;
    }
    return resumed;
  }

  offered(holder: Link, offer: Named<Signal, 'offer'>): void {
    for (const copy of this.watches.offered(holder, offer)) {
      const { place, value } = copy.token;
      // A token of the wrong colour is fetched alone, and becomes an incident when it arrives.
      if (place.external && !this.arrivals.fits(place, value)) this.request([this.want(copy.token) as Remote]);
      else this.watches.show(copy);
    }
  }

  /** The tokens land whatever has become of the claim: they are in no other log now. */
  granted(holder: Link, grant: Named<Message, 'grant'>, current: boolean): void {
    const request = current ? this.requests.get(grant.request) : undefined;
    if (request) this.requests.delete(grant.request);
    this.watches.unmute(holder);
    for (const copy of request?.copies ?? []) this.watches.drop(copy);
    const claim = request?.claim?.over === false ? request.claim : undefined;
    for (const wire of this.arrivals.admit(grant.tokens, holder)) {
      const token = this.arrivals.receive(wire);
      if (!token) continue;
      if (token.tenure === 'own' && this.engine.marking.stock(token.place).size === 1)
        this.lender.beginStay(token.place);
      if (!claim) continue;
      this.reserve(claim, token);
      this.hide(claim, token);
    }
    if (!claim) return;
    this.patience.set(holder, Math.max(MIN_PATIENCE, this.patienceWith(holder) / 2));
    this.advance(claim);
  }

  refused(holder: Link, { request: id, missing }: Named<Signal, 'none'>): void {
    this.watches.unmute(holder);
    const request = this.requests.get(id);
    this.requests.delete(id);
    const gone = new Set(missing);
    for (const copy of request?.copies ?? []) {
      if (gone.has(copy.id)) this.watches.drop(copy);
      else if (request?.claim) this.watches.show(copy);
    }
    if (request?.claim) this.abandon(request.claim);
  }

  /** The holder has restarted, and will answer no earlier request. */
  forget(holder: Link): void {
    this.patience.delete(holder);
    this.watches.renew(holder);
    for (const [id, request] of this.requests) {
      if (request.holder !== holder) continue;
      this.requests.delete(id);
      if (request.claim) this.abandon(request.claim);
    }
  }

  /** A layout has changed. Answers to requests still come, and what they bring is used or goes back. */
  reset(): void {
    for (const { claim } of this.requests.values()) if (claim) this.abandon(claim);
    for (const claim of this.complete) this.letGo(claim);
    // Their keys may have come here, or left.
    for (const token of this.arrivals.borrowed) this.engine.marking.reindex(token);
    this.watches.reset();
  }

  /** Ends a step: sends back what was borrowed and not locked. `rested` is whether the engine ran out of bindings. */
  settle(rested: boolean): void {
    if (rested) for (const claim of this.complete) this.letGo(claim);
    for (const token of this.arrivals.borrowed) {
      if (token.state === 'locked' || (token.state !== 'gone' && this.lender.isReserved(token))) continue;
      if (token.state !== 'gone') this.dispatch.giveBack(token);
      this.arrivals.borrowed.delete(token);
    }
    this.watches.answer();
  }

  private mayClaim(transition: TransitionModel): boolean {
    return this.claimsOf(transition) < this.engine.limits.loansInFlight;
  }

  /** The search goes on to bindings that borrow nothing. It counts as a claim on the watch, so no more copies are asked for. */
  private defer({ transition, indexes }: Query, wanted: Remote): void {
    for (const index of indexes) if (index.arc.place === wanted.token.place) index.hide(wanted.token);
    wanted.watch.claims++;
    this.deferred.set(transition, (this.deferred.get(transition) ?? new Set()).add(wanted));
  }

  private want(token: Token): Wanted {
    const copy = this.watches.copyOf(token);
    // The latest watch is the one that the holder may be keeping it for.
    return copy ? { token, copy, watch: [...copy.watches].at(-1) as Watch } : { token };
  }

  /** The global order: by place, key, holder and id, on which all partitions agree. */
  private compare(a: Wanted, b: Wanted): number {
    const rankOf = ({ token: { place, value, id }, copy }: Wanted) => {
      const key = place.key === undefined ? '' : JSON.stringify(value[place.key]);
      return [place.id, key, copy?.holder.peer ?? this.self, copy?.id ?? id];
    };
    const [left, right] = [rankOf(a), rankOf(b)];
    const at = left.findIndex((part, i) => part !== right[i]);
    return at < 0 ? 0 : (left[at] as string) < (right[at] as string) ? -1 : 1;
  }

  private advance(claim: Claim): void {
    const { wanted } = claim;
    for (let item = wanted[claim.next]; item && !item.copy; item = wanted[++claim.next]) {
      if (item.token.state !== 'available' && item.token.state !== 'delayed') {
        this.abandon(claim);
        return;
      }
      this.reserve(claim, item.token);
    }
    const holder = wanted[claim.next]?.copy?.holder;
    claim.timer?.cancel();
    const patience = holder ? this.patienceWith(holder) : MIN_PATIENCE;
    const deadline = this.engine.steady + patience * this.engine.limits.loanStayMs;
    if (!holder) {
      this.end(claim);
      this.complete.add(claim);
      claim.timer = this.engine.timeouts.at(deadline, () => this.letGo(claim));
      return;
    }
    // Neighbours in the order that have one holder go in one request, which is the same as one after another.
    const first = claim.next;
    while (wanted[claim.next]?.copy?.holder === holder) claim.next++;
    this.request(wanted.slice(first, claim.next) as Remote[], claim);
    // A holder that is down must not keep this partition's tokens from other work.
    claim.timer = this.engine.timeouts.at(deadline, () => {
      this.patience.set(holder, Math.min(MAX_PATIENCE, patience * 2));
      this.watches.mute(holder);
      this.abandon(claim);
    });
  }

  private patienceWith(holder: Link): number {
    return this.patience.get(holder) ?? MIN_PATIENCE;
  }

  private request(wanted: readonly Remote[], claim?: Claim): void {
    const copies = wanted.map(({ copy }) => copy);
    const { holder } = copies[0] as Copy;
    const request = ++this.lastRequest;
    this.requests.set(request, { holder, copies, claim });
    this.links.send(holder, { is: 'request', request, tokens: wanted.map(({ watch, copy }) => [watch.id, copy.id]) });
  }

  private abandon(claim: Claim): void {
    if (claim.over) return;
    // Copies that were requested stay claimed until the holder answers.
    for (const { copy } of claim.wanted.slice(claim.next)) if (copy) this.watches.show(copy);
    this.end(claim);
    this.letGo(claim);
  }

  private end(claim: Claim): void {
    claim.over = true;
    this.count(claim, -1);
    for (const token of claim.hidden) this.engine.marking.reindex(token);
  }

  private letGo(claim: Claim): void {
    claim.timer?.cancel();
    this.complete.delete(claim);
    for (const token of claim.reserved) this.lender.unreserve(token);
  }

  private count({ query, wanted }: Claim, change: 1 | -1): void {
    this.claimCounts.set(query.transition, this.claimsOf(query.transition) + change);
    for (const { watch } of wanted) {
      if (!watch) continue;
      watch.claims += change;
      this.watches.touch(watch);
    }
  }

  private reserve(claim: Claim, token: Token): void {
    claim.reserved.push(token);
    this.lender.reserve(token);
  }

  private hide(claim: Claim, token: Token): void {
    claim.hidden.push(token);
    for (const index of claim.query.indexes) if (index.arc.place === token.place) index.hide(token);
  }
}
