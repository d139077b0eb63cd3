/**
 * Borrows tokens by their keys, with no watch. A *fetch* visits the owners of a wish's keys in the global order, and waits its
 * turn at each (see `bookings.ts`). It locks nothing: when all its tokens are here, the engine finds the binding again and fires
 * it like any other. A fetch that fails gives everything up, and `setbacks.ts` says what happens then.
 */
import type { Engine } from '../../../engine/engine.js';
import type { Query } from '../../../engine/search/query.js';
import type { Token } from '../../../engine/token.js';
import type { TransitionModel } from '../../../net/model.js';
import type { Arrivals } from '../../messaging/arrivals.js';
import type { Link } from '../../messaging/link.js';
import type { Message, Named, Signal } from '../../messaging/messages.js';
import type { Visits } from '../../messaging/visits.js';
import type { Directory } from '../../routing/directory.js';
import type { Ledger } from '../../state/ledger.js';
import type { Lender } from '../lender.js';
import type { Watches } from '../watches.js';
import type { Bookings } from './bookings.js';
import { Fetch, type Wanted } from './fetch.js';
import type { FetchRequests } from './fetch-requests.js';
import { isBrief, keyNeeded } from './needs.js';
import type { Setback, Setbacks } from './setbacks.js';
import { tokensOf, type Wish, type Wishes } from './wishes.js';

/** How long a fetch waits for a silent owner, and for the engine to use what has come, as a multiple of the limit `loanStayMs`. */
const WAIT_STAYS = 5;
/** How many such times it waits for an owner that sends other things, and may have stopped reading its inbox. */
const MAX_WAITS = 30;

export class Fetcher {
  private readonly gathering = new Map<TransitionModel, Set<Fetch>>();
  /** They keep their tokens and keys until the engine has had its chance. */
  private readonly complete = new Set<Fetch>();
  /** Whether a fetch has become complete, or has tokens to give back, since `settle`. */
  busy = false;

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly arrivals: Arrivals,
    private readonly visits: Visits,
    private readonly watches: Watches,
    private readonly lender: Lender,
    private readonly bookings: Bookings,
    private readonly setbacks: Setbacks,
    private readonly wishes: Wishes,
    private readonly requests: FetchRequests,
  ) {}

  countOf(transition: TransitionModel): number {
    return this.gathering.size === 0 ? 0 : (this.gathering.get(transition)?.size ?? 0);
  }

  /** Starts fetches for as long as their transitions could start firings. */
  start(mayStart: (transition: TransitionModel) => boolean): void {
    this.wishes.resume();
    for (const transition of this.wishes.transitions) {
      // The room that a complete fetch has left under `concurrency` is for its own firing.
      if (transition.effect?.concurrency && [...this.complete].some(({ wish }) => wish.transition === transition))
        continue;
      while (this.countOf(transition) < this.engine.limits.loansInFlight && mayStart(transition)) {
        const wish = this.wishes.take(transition);
        if (!wish) break;
        if (!this.begin(wish)) this.wishes.done(wish);
      }
    }
    this.bookings.serve(false);
  }

  /** The tokens land even if their fetch has been given up, since the owner has removed them from its log. */
  granted(owner: Link, { tokens, fetched = [] }: Named<Message, 'grant'>): void {
    const { arrivals, lender } = this;
    const served: Fetch[] = [];
    let at = 0;
    this.watches.unmute(owner);
    for (const [id, count] of fetched) {
      const { fetch, needs = [] } = this.requests.answered(id) ?? {};
      const landed = arrivals
        .admit(tokens.slice(at, at + count), owner)
        .flatMap((wire) => arrivals.receive(wire) ?? []);
      at += count;
      if (fetch?.state !== 'gathering') continue;
      for (const need of needs) this.visits.granted(keyNeeded(need));
      for (const token of landed) lender.reserve(token);
      fetch.tokens.push(...landed);
      served.push(fetch);
      this.advance(fetch);
    }
    this.bookings.serve(false);
    // Other bindings must not take what a fetch has so far, or one that needs a busy key might never have all its tokens.
    for (const fetch of served.filter(({ state }) => state === 'gathering')) {
      for (const token of fetch.tokens) token.withdraw();
      fetch.hidden.push(...fetch.tokens);
    }
  }

  declined(owner: Link, { requests }: Named<Signal, 'declined'>): void {
    this.watches.unmute(owner);
    for (const [id, at, busy] of requests) {
      const request = this.requests.answered(id);
      if (request) this.fail(request.fetch, request.needs[at], busy);
    }
  }

  /** The owner has restarted, and will answer no earlier request. */
  forget(owner: Link): void {
    for (const fetch of this.requests.forget(owner)) this.end(fetch);
  }

  /** A layout has changed. */
  reset(): void {
    this.wishes.resume(true);
    for (const fetch of [...this.complete, ...[...this.gathering.values()].flatMap((each) => [...each])])
      this.end(fetch);
  }

  /** Ends the fetches that have been used, or all that are complete if the engine has run out of bindings. */
  settle(rested: boolean): void {
    for (const fetch of this.complete) {
      const setback = this.setbackOf(fetch);
      if (setback && !rested) continue;
      for (const bucket of fetch.wish.lacking) {
        if (setback) this.setbacks.note(bucket, setback);
        else this.setbacks.succeeded(bucket);
      }
      this.end(fetch);
    }
    this.busy = false;
  }

  sendRequests(): void {
    for (const fetch of this.requests.endStep()) this.end(fetch);
  }

  /** Returns false if the wish is out of date. */
  private begin(wish: Wish): boolean {
    const { engine, directory, wishes, watches, requests } = this;
    const { transition, bound } = wish;
    const { indexes } = engine.queries.find((query) => query.transition === transition) as Query;
    const isHidden = (token: Token) => indexes.some((index) => index.hides(token));
    const exclusive: Token[] = [];
    let subject: Token | undefined;
    for (const arc of transition.arcs) {
      // Several fetches may count on one token only if each firing leaves it to the next.
      const isShared = isBrief(transition, arc);
      for (const found of tokensOf(bound[arc.slot] as Wish['bound'][number])) {
        if (found.tenure !== 'own' || (isShared && found !== wish.subject)) continue;
        const token = engine.marking.diskOf(found.place) ? engine.marking.find(found.place, found.id) : found;
        if (!token || !isFree(token) || isHidden(token)) return false;
        if (found === wish.subject) subject = token;
        if (!isShared) exclusive.push(token);
      }
    }
    const fetch = new Fetch(wish, subject, directory.own);
    if (directory.changing) return false;
    const remote = fetch.wanted.filter(({ owner }) => owner !== directory.self.id);
    const first = remote.find(({ bucket }) => bucket === wish.lacking[0]);
    if (first && watches.isSilent(requests.linkTo(first))) {
      wishes.postpone(wish, requests.linkTo(first));
      return true;
    }
    for (const need of remote) {
      const owner = requests.linkTo(need);
      if (
        need.bucket
          ? wishes.mayFetch(need.bucket, keyNeeded(need), false)
          : wishes.mayFetchFrom(owner) && !watches.isSilent(owner)
      )
        continue;
      // The other buckets would be wished for again at once.
      if (!need.bucket) for (const bucket of wish.lacking) this.setbacks.note(bucket, 'absent');
      return false;
    }
    for (const token of exclusive) {
      for (const index of indexes) if (index.arc.place === token.place) index.hide(token);
      fetch.hidden.push(token);
    }
    this.gathering.set(transition, (this.gathering.get(transition) ?? new Set()).add(fetch));
    this.advance(fetch);
    return true;
  }

  private advance(fetch: Fetch): void {
    const { engine, requests } = this;
    const needs = fetch.nextNeeds();
    const [first] = needs;
    fetch.timer?.cancel();
    if (!first) {
      this.stopGathering(fetch);
      Object.assign(fetch, { state: 'complete', firingsBefore: this.ledger.nextFiring });
      this.complete.add(fetch);
      this.busy = true;
      // If the tokens are used up, the next binding that waits for them then makes its wish in this very step.
      for (const bucket of fetch.wish.lacking) bucket.awaitsSearch = true;
      fetch.timer = engine.timeouts.at(this.deadline, () => this.end(fetch));
    } else if (first.owner === this.directory.self.id) {
      fetch.booking = this.bookings.book(needs, {
        isLocal: true,
        booked: () => this.advance(fetch),
        declined: (at, busy) => this.fail(fetch, needs[at], busy),
      });
    } else {
      for (const key of needs.map(keyNeeded)) {
        this.visits.begin(key);
        fetch.visited.push(key);
      }
      requests.send(fetch, needs);
      this.awaitAnswer(fetch, first);
    }
  }

  /** An owner that is down must not keep this partition's tokens from other work. */
  private awaitAnswer(fetch: Fetch, need: Wanted, waits = 1): void {
    const owner = this.requests.linkTo(need);
    const { serialSeen } = owner;
    fetch.timer = this.engine.timeouts.at(this.deadline, () => {
      if (owner.serialSeen !== serialSeen && waits < MAX_WAITS) return this.awaitAnswer(fetch, need, waits + 1);
      this.watches.mute(owner);
      this.fail(fetch, need, false);
    });
  }

  private get deadline(): number {
    return this.engine.steady + WAIT_STAYS * this.engine.limits.loanStayMs;
  }

  /** Undefined if it has been of use, or if a firing has at least taken its subject. */
  private setbackOf({ tokens, subject, firingsBefore }: Fetch): Setback | undefined {
    if (!tokens.every(isFree)) return undefined;
    if (!subject || isFree(subject)) return 'refused';
    return this.ledger.nextFiring > firingsBefore ? undefined : 'stale';
  }

  /** A key that is only busy is no setback: the binding is wished for again, and has let others pass meanwhile. */
  private fail(fetch: Fetch, need: Wanted | undefined, busy: boolean): void {
    if (fetch.state !== 'gathering') return;
    if (need?.bucket && !busy) this.setbacks.note(need.bucket, 'absent');
    // A token that the search had has gone meanwhile, so the search will wait for that one.
    else if (!busy) for (const bucket of fetch.wish.lacking) this.setbacks.note(bucket, 'stale');
    this.end(fetch);
  }

  private end(fetch: Fetch): void {
    if (fetch.state === 'over') return;
    if (fetch.state === 'gathering') this.stopGathering(fetch);
    fetch.state = 'over';
    fetch.timer?.cancel();
    this.complete.delete(fetch);
    if (fetch.booking) this.bookings.release(fetch.booking);
    for (const token of fetch.tokens) this.lender.unreserve(token);
    this.busy ||= fetch.tokens.length > 0;
    for (const key of fetch.visited) this.visits.end(key);
    this.wishes.done(fetch.wish);
  }

  private stopGathering(fetch: Fetch): void {
    const { transition } = fetch.wish;
    const others = this.gathering.get(transition);
    if (others?.delete(fetch) && others.size === 0) this.gathering.delete(transition);
    for (const token of fetch.hidden.splice(0)) {
      this.engine.marking.reindex(token);
      this.wishes.hasWoken = true;
    }
  }
}

function isFree({ state }: Token): boolean {
  return state === 'available' || state === 'delayed';
}
