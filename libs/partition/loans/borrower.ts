/**
 * Borrows the tokens that a binding lacks. An *attempt* is a whole binding that the engine has found, some of whose
 * tokens are only copies of what other partitions hold (see `watches.ts`).
 *
 * An attempt reserves its own lendable tokens and requests the others, all in one global order. So of two attempts that
 * want the same tokens, one always gets them all. An attempt that is answered `none` gives everything up. It locks
 * nothing: when all its tokens are here, the engine finds the binding again, with the real tokens, and fires it like any other.
 */

import type { Engine } from '../../engine/engine.js';
import type { Query } from '../../engine/search/query.js';
import type { Token } from '../../engine/token.js';
import { invariant } from '../../net/errors.js';
import type { TransitionModel } from '../../net/model.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Message, Named, Signal } from '../messaging/messages.js';
import { Attempt, compareWanted, type Remote, type Wanted } from './attempt.js';
import type { Lender } from './lender.js';
import type { Copy, Watch } from './watch.js';
import type { Watches } from './watches.js';

/** How long an attempt waits for a holder's answer, as a multiple of the limit `loanStayMs`. It doubles after each time-out. */
const MIN_WAIT_STAYS = 5;
const MAX_WAIT_STAYS = 160;

export class Borrower {
  private readonly attemptCounts = new Map<TransitionModel, number>();
  private readonly requests = new Map<number, { holder: Link; copies: readonly Copy[]; attempt?: Attempt }>();
  /** Attempts that have all their tokens, and keep them reserved until the engine has had its chance. */
  private readonly complete = new Set<Attempt>();
  /** Copies that are hidden from a transition while it has `loansInFlight` attempts, in the order in which they were found. */
  private readonly deferred = new Map<TransitionModel, Set<Remote>>();
  /** Tokens that might otherwise leave memory, and by how many attempts each is wanted. */
  private readonly wanted = new Map<Token, number>();
  private lastRequest = 0;
  private readonly waitStays = new Map<Link, number>();
  /** How long a complete attempt keeps its tokens. It grows, or with slow commits they would go back before every chance to fire. */
  private keepStays = MIN_WAIT_STAYS;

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

  /** Whether the token must stay in memory, since an attempt has yet to reserve it. */
  needs(token: Token): boolean {
    return this.wanted.has(token);
  }

  attemptsOf(transition: TransitionModel): number {
    return this.attemptCounts.size === 0 ? 0 : (this.attemptCounts.get(transition) ?? 0);
  }

  /** Starts to borrow for the binding that the query has found. Returns false if it needs no loan. */
  borrowFor(query: Query): boolean {
    if (!this.watches.hasCopies) return false;
    const { bound } = query;
    const tokens = bound.flat();
    if (!tokens.some((token) => token.tenure === 'copy')) return false;
    const wanted = tokens.filter((token) => token.place.lent).map((token) => this.want(token));
    if (!this.mayAttempt(query.transition)) {
      for (const each of wanted) if (each.copy) this.defer(query, each as Remote);
      return true;
    }
    const attempt = new Attempt(
      query,
      wanted.sort((a, b) => compareWanted(a, b, this.self)),
    );
    this.count(attempt, 1);
    for (const { copy } of wanted) {
      copy?.token.withdraw();
      if (copy) copy.borrowing = true;
    }
    // Hidden from this transition alone, which can then go on to its next binding. But a token on loan came for another
    // binding and is about to go back, and if this attempt kept that binding from firing, neither ever would.
    const taken = bound.filter((_, slot) => query.transition.arcs[slot]?.kind === 'take').flat();
    if (!tokens.some(({ tenure }) => tenure === 'borrowed'))
      for (const token of taken) if (token.tenure === 'own') this.hide(attempt, token);
    this.advance(attempt);
    return true;
  }

  /** Shows one deferred copy to each transition that may borrow again. Returns whether there was any. */
  resumeDeferred(): boolean {
    if (this.deferred.size === 0) return false;
    let resumed = false;
    for (const [transition, waiting] of this.deferred) {
      if (!this.mayAttempt(transition)) continue;
      const [first] = waiting;
      const { copy, watch } = first as Remote;
      waiting.delete(first as Remote);
      if (waiting.size === 0) this.deferred.delete(transition);
      watch.attempts--;
      this.watches.touch(watch);
      if (!copy.borrowing) this.watches.show(copy);
      resumed = true;
    }
    return resumed;
  }

  offered(holder: Link, offer: Named<Signal, 'offer'>): void {
    for (const copy of this.watches.offered(holder, offer)) {
      const { place, value } = copy.token;
      // A token that does not fit the colour is never shown to user code. It is fetched, and becomes an incident here.
      if (place.external && !this.arrivals.fits(place, value)) this.request([this.want(copy.token) as Remote]);
      else this.watches.show(copy);
    }
  }

  /** The tokens land even if the attempt has been given up, since the holder has removed them from its log. Returns the watches that they came by. */
  granted(holder: Link, grant: Named<Message, 'grant'>, current: boolean): Watch[] {
    const request = current ? this.requests.get(grant.request) : undefined;
    if (request) this.requests.delete(grant.request);
    this.watches.unmute(holder);
    const used = request?.copies.flatMap(({ watches }) => [...watches]) ?? [];
    for (const copy of request?.copies ?? []) this.watches.drop(copy);
    const attempt = request?.attempt?.over === false ? request.attempt : undefined;
    for (const wire of this.arrivals.admit(grant.tokens, holder)) {
      const token = this.arrivals.receive(wire);
      if (!token) continue;
      if (token.tenure === 'own' && this.engine.marking.stock(token.place).size === 1)
        this.lender.beginStay(token.place);
      if (!attempt) continue;
      this.reserve(attempt, token);
      this.hide(attempt, token);
    }
    if (attempt) this.advance(attempt);
    return used;
  }

  refused(holder: Link, { request: id, missing }: Named<Signal, 'none'>): void {
    this.watches.unmute(holder);
    const request = this.requests.get(id);
    this.requests.delete(id);
    const gone = new Set(missing);
    for (const copy of request?.copies ?? []) {
      if (gone.has(copy.id)) this.watches.drop(copy);
      else if (request?.attempt) this.watches.show(copy);
    }
    if (request?.attempt) this.abandon(request.attempt);
  }

  /** The holder has restarted, and will answer no earlier request. */
  forget(holder: Link): void {
    this.waitStays.delete(holder);
    this.watches.renew(holder);
    for (const [id, request] of this.requests) {
      if (request.holder !== holder) continue;
      this.requests.delete(id);
      if (request.attempt) this.abandon(request.attempt);
    }
  }

  /** A layout has changed. Answers to requests still come, and what they bring is used or goes back. */
  reset(): void {
    for (const { attempt } of this.requests.values()) if (attempt) this.abandon(attempt);
    for (const attempt of this.complete) this.unreserveAll(attempt);
    // Their keys may have come here, or left.
    for (const token of this.arrivals.borrowed) this.engine.marking.reindex(token);
    this.watches.reset();
  }

  /** Sends back what was borrowed and not locked. `rested` is whether the engine ran out of bindings. */
  endStep(rested: boolean): void {
    if (rested) for (const attempt of this.complete) this.unreserveAll(attempt);
    const unused: Token[] = [];
    for (const token of this.arrivals.borrowed) {
      if (token.state === 'locked' || (token.state !== 'gone' && this.lender.isReserved(token))) continue;
      if (token.state !== 'gone') unused.push(token);
      this.arrivals.borrowed.delete(token);
    }
    this.dispatch.giveBack(unused);
    this.watches.endStep();
  }

  private mayAttempt(transition: TransitionModel): boolean {
    return this.attemptsOf(transition) < this.engine.limits.loansInFlight;
  }

  /** Hides a copy, so that the search goes on to bindings that borrow nothing. It counts as an attempt on the watch, so that no more copies are asked for. */
  private defer({ transition, indexes }: Query, wanted: Remote): void {
    for (const index of indexes) if (index.arc.place === wanted.token.place) index.hide(wanted.token);
    wanted.watch.attempts++;
    this.deferred.set(transition, (this.deferred.get(transition) ?? new Set()).add(wanted));
  }

  private want(token: Token): Wanted {
    const copy = this.watches.copyOf(token);
    // The latest watch is the one that the holder may be keeping it for.
    return copy ? { token, copy, watch: [...copy.watches].at(-1) as Watch } : { token };
  }

  /** Reserves tokens up to the next one that must be requested, and requests that. */
  private advance(attempt: Attempt): void {
    const { wanted } = attempt;
    invariant(!attempt.over, 'a loan attempt that has ended requests nothing more');
    for (let item = wanted[attempt.next]; item && !item.copy; item = wanted[++attempt.next]) {
      if (item.token.state !== 'available' && item.token.state !== 'delayed') {
        this.abandon(attempt);
        return;
      }
      this.reserve(attempt, item.token);
    }
    const holder = wanted[attempt.next]?.copy?.holder;
    attempt.timer?.cancel();
    const waitStays = holder ? this.waitStaysFor(holder) : this.keepStays;
    const deadline = this.engine.steady + waitStays * this.engine.limits.loanStayMs;
    if (!holder) {
      this.end(attempt);
      this.complete.add(attempt);
      // Only now, and not at each grant. On a slow link the attempt's next request would time out, every time.
      for (const each of new Set(wanted.map(({ copy }) => copy?.holder)))
        if (each) this.waitStays.set(each, Math.max(MIN_WAIT_STAYS, this.waitStaysFor(each) / 2));
      attempt.timer = this.engine.timeouts.at(deadline, () => {
        const isUnused = attempt.reserved.every(({ state }) => state === 'available');
        this.keepStays = isUnused ? Math.min(MAX_WAIT_STAYS, waitStays * 2) : MIN_WAIT_STAYS;
        this.unreserveAll(attempt);
      });
      return;
    }
    // Consecutive tokens that have the same holder go in one request. That keeps the global order.
    const first = attempt.next;
    while (wanted[attempt.next]?.copy?.holder === holder) attempt.next++;
    this.request(wanted.slice(first, attempt.next) as Remote[], attempt);
    // A holder that is down must not keep this partition's tokens from other work.
    attempt.timer = this.engine.timeouts.at(deadline, () => {
      this.waitStays.set(holder, Math.min(MAX_WAIT_STAYS, waitStays * 2));
      this.watches.mute(holder);
      this.abandon(attempt);
    });
  }

  private waitStaysFor(holder: Link): number {
    return this.waitStays.get(holder) ?? MIN_WAIT_STAYS;
  }

  private request(wanted: readonly Remote[], attempt?: Attempt): void {
    const copies = wanted.map(({ copy }) => copy);
    const { holder } = copies[0] as Copy;
    const request = ++this.lastRequest;
    this.requests.set(request, { holder, copies, attempt });
    this.links.send(holder, { is: 'request', request, tokens: wanted.map(({ watch, copy }) => [watch.id, copy.id]) });
  }

  private abandon(attempt: Attempt): void {
    if (attempt.over) return;
    // Copies that were requested stay borrowing until the holder answers.
    for (const { copy } of attempt.wanted.slice(attempt.next)) if (copy) this.watches.show(copy);
    this.end(attempt);
    this.unreserveAll(attempt);
  }

  private end(attempt: Attempt): void {
    attempt.over = true;
    this.count(attempt, -1);
    for (const token of attempt.hidden) this.engine.marking.reindex(token);
  }

  private unreserveAll(attempt: Attempt): void {
    attempt.timer?.cancel();
    this.complete.delete(attempt);
    for (const token of attempt.reserved) this.lender.unreserve(token);
  }

  private count({ query, wanted }: Attempt, change: 1 | -1): void {
    this.attemptCounts.set(query.transition, this.attemptsOf(query.transition) + change);
    for (const { watch, token } of wanted) {
      const count = token.place.disk || token.place.defaults ? (this.wanted.get(token) ?? 0) + change : 0;
      if (count > 0) this.wanted.set(token, count);
      else this.wanted.delete(token);
      if (!watch) continue;
      watch.attempts += change;
      this.watches.touch(watch);
    }
  }

  private reserve(attempt: Attempt, token: Token): void {
    attempt.reserved.push(token);
    this.lender.reserve(token);
  }

  private hide(attempt: Attempt, token: Token): void {
    attempt.hidden.push(token);
    for (const index of attempt.query.indexes) if (index.arc.place === token.place) index.hide(token);
  }
}
