/**
 * A partition's loans, as its other parts see them. There are two protocols:
 * - `direct/` fetches tokens by the keys that a binding names. It is the quick one.
 * - The files beside this one watch for tokens, and then request them. They serve pools, other nets and workers of 0.1.0, and
 *   every binding that has to wait for a change.
 */
import type { Bucket } from '../../engine/bucket.js';
import type { Engine } from '../../engine/engine.js';
import type { Token } from '../../engine/token.js';
import type { TransitionModel } from '../../net/model.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Message, Named, Signal } from '../messaging/messages.js';
import type { Visits } from '../messaging/visits.js';
import type { Directory } from '../routing/directory.js';
import type { Ledger } from '../state/ledger.js';
import { Borrower } from './borrower.js';
import { Bookings } from './direct/bookings.js';
import { FetchRequests } from './direct/fetch-requests.js';
import { Fetcher } from './direct/fetcher.js';
import { Setbacks } from './direct/setbacks.js';
import { Supplier } from './direct/supplier.js';
import { Wishes } from './direct/wishes.js';
import { Lender } from './lender.js';
import { Watches } from './watches.js';

type MayStart = (transition: TransitionModel) => boolean;

export class Loans {
  readonly watches: Watches;
  readonly lender: Lender;
  readonly borrower: Borrower;
  readonly fetcher: Fetcher;
  readonly supplier: Supplier;
  private readonly bookings: Bookings;
  private readonly setbacks: Setbacks;
  private readonly wishes: Wishes;
  private readonly requests: FetchRequests;

  constructor(
    private readonly engine: Engine,
    ledger: Ledger,
    private readonly directory: Directory,
    links: Links,
    arrivals: Arrivals,
    dispatch: Dispatch,
    private readonly visits: Visits,
  ) {
    const watches = new Watches(engine, directory, links);
    const lender = new Lender(engine, ledger, links);
    const bookings = new Bookings(engine, lender);
    const setbacks = new Setbacks(engine);
    const wishes = new Wishes(directory, links, watches, bookings, setbacks);
    const requests = new FetchRequests(links);
    this.watches = watches;
    this.lender = lender;
    this.bookings = bookings;
    this.setbacks = setbacks;
    this.wishes = wishes;
    this.requests = requests;
    this.borrower = new Borrower(engine, directory.self.id, links, watches, lender, arrivals, dispatch);
    this.supplier = new Supplier(ledger, directory, links, bookings);
    this.fetcher = new Fetcher(
      engine,
      ledger,
      directory,
      arrivals,
      visits,
      watches,
      lender,
      bookings,
      setbacks,
      wishes,
      requests,
    );
    engine.lacks = (bucket) => wishes.covers(bucket) || watches.lacks(bucket);
  }

  /** Whether another step would do something although no event has come. */
  get busy(): boolean {
    return this.wishes.hasWoken || this.fetcher.busy;
  }

  get awaitsAnswer(): boolean {
    return this.borrower.awaitsAnswer || this.requests.any;
  }

  get hasWishes(): boolean {
    return this.wishes.any;
  }

  attemptsOf(transition: TransitionModel): number {
    return this.borrower.attemptsOf(transition) + this.fetcher.countOf(transition);
  }

  /** Whether the token must stay in memory. */
  needs(token: Token): boolean {
    return this.lender.needs(token) || this.borrower.needs(token);
  }

  /** Whether a default token must stay stored. One that has only been offered is stored again if it is requested. */
  readonly awaits = (token: Token): boolean =>
    this.lender.isReserved(token) ||
    this.borrower.needs(token) ||
    this.bookings.isBooked(token) ||
    this.lender.indexes.isAwaited(token);

  /** Before the step's firings, so that a backlog at hand cannot take all the room under a `concurrency`. */
  beginStep(mayStart: MayStart): void {
    this.fetcher.start(mayStart);
    this.wishes.hasWoken = false;
  }

  /** `rested` is whether the engine ran out of bindings. */
  endStep(rested: boolean, mayStart: MayStart): void {
    const { fetcher } = this;
    fetcher.settle(rested);
    fetcher.start(mayStart);
    this.borrower.endStep(rested);
    this.visits.endStep();
    // Before fetches take what has come back, so that watchers learn that it is there.
    this.lender.offerIdle();
    this.supplier.endStep();
    fetcher.sendRequests();
  }

  /** Turns the wishes of transitions that may not start into watches, which alone can tell whether they are enabled. */
  watchInstead(mayStart: MayStart): boolean {
    const { wishes, setbacks } = this;
    const held = [...wishes.transitions].filter((transition) => !mayStart(transition));
    for (const transition of held) {
      for (let wish = wishes.take(transition); wish; wish = wishes.take(transition)) {
        for (const bucket of wish.lacking) setbacks.note(bucket, 'refused');
        wishes.done(wish);
      }
    }
    return held.length > 0;
  }

  granted(holder: Link, grant: Named<Message, 'grant'>, current: boolean): void {
    if (grant.fetched && current) this.fetcher.granted(holder, grant);
    else {
      // A watch with other copies is kept, since a guard may have refused them, and a fetch would bring just those.
      const spent = this.borrower.granted(holder, grant, current).filter(({ copies }) => copies.size === 0);
      for (const bucket of spent.flatMap(({ buckets }) => [...buckets])) this.setbacks.succeeded(bucket);
    }
  }

  offered(holder: Link, offer: Named<Signal, 'offer'>): void {
    const { watches, wishes, setbacks } = this;
    const watch = offer.copies.length > 0 && wishes.mayFetchFrom(holder) ? watches.get(offer.watch) : undefined;
    // A limit that is held for this partition would be used up by its owner before a fetch came.
    const isKeptForIt = offer.held && watch?.place.defaults;
    const buckets: Bucket[] = watch?.attempts === 0 && !isKeptForIt ? [...watch.buckets] : [];
    if (!watch || buckets.length === 0 || !buckets.every((bucket) => setbacks.mayRetry(bucket))) {
      this.borrower.offered(holder, offer);
      return;
    }
    watches.close(watch);
    for (const bucket of buckets) {
      setbacks.retry(bucket);
      wishes.searchAgain(bucket);
    }
  }

  /** The peer has restarted. */
  forget(link: Link): void {
    for (const part of [this.lender, this.supplier, this.borrower, this.fetcher]) part.forget(link);
  }

  /** For a new owner, and whenever a layout has changed. */
  reset(): void {
    const { engine, directory } = this;
    engine.fetching = directory.own.layout.partitions.length > 1 ? this.wishes : undefined;
    for (const part of [this.supplier, this.fetcher, this.borrower]) part.reset();
    engine.defaults?.reset();
  }
}
