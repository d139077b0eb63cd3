/**
 * The bindings that wait to be fetched for. A *wish* is a binding with stand-ins (see `search/look-ahead.ts`), and belongs
 * to the first bucket that it lacks. A bucket has one fetch at a time, and remembers only its oldest wish. All its other
 * bindings stay parked in the engine, and have their chance when the tokens come.
 */
import type { Bucket } from '../../../engine/bucket.js';
import { isStandIn } from '../../../engine/search/look-ahead.js';
import type { Fetching, Search } from '../../../engine/search/search-state.js';
import type { Token } from '../../../engine/token.js';
import type { TransitionModel } from '../../../net/model.js';
import type { Link } from '../../messaging/link.js';
import type { Links } from '../../messaging/links.js';
import type { Directory } from '../../routing/directory.js';
import type { Watches } from '../watches.js';
import type { Bookings } from './bookings.js';
import { isBrief } from './needs.js';
import type { Setbacks } from './setbacks.js';

export interface Wish {
  readonly transition: TransitionModel;
  readonly bound: readonly (Token | readonly Token[])[];
  readonly lacking: readonly Bucket[];
  /** The token that stands for the work: the first that is taken and that no other key could take, or else the first of all. */
  readonly subject: Token | undefined;
}

export class Wishes implements Fetching {
  /** Whether a search has been woken since the partition last looked for bindings. */
  hasWoken = false;
  private readonly oldest = new Map<Bucket, Wish>();
  private readonly fetching = new Set<Bucket>();
  /** Buckets that have a wish and no fetch, in the order in which they will get one. */
  private readonly ready = new Map<TransitionModel, { buckets: Set<Bucket>; front: Iterator<Bucket> }>();
  /** By the owner of their first bucket's key, which does not answer. They hold nothing meanwhile. */
  private readonly postponed = new Map<Link, Wish[]>();

  constructor(
    private readonly directory: Directory,
    private readonly links: Links,
    private readonly watches: Watches,
    private readonly bookings: Bookings,
    private readonly setbacks: Setbacks,
  ) {}

  get any(): boolean {
    return this.oldest.size > 0 || this.fetching.size > 0;
  }

  get transitions(): Iterable<TransitionModel> {
    return this.ready.keys();
  }

  /** Whether the bucket needs no watch. */
  covers(bucket: Bucket): boolean {
    return this.oldest.has(bucket) || this.fetching.has(bucket);
  }

  mayFetchFrom(owner: Link): boolean {
    return !this.directory.changing && owner.features.includes('fetch');
  }

  /** A wish waits for a silent owner only as its first bucket's, since it keeps that bucket's other bindings waiting too. */
  mayFetch(bucket: Bucket, key: unknown, isFirst: boolean): boolean {
    const { directory, setbacks } = this;
    if (directory.changing || !directory.member) return false;
    const { id } = directory.own.ownerOf(key);
    if (id === directory.self.id) return this.bookings.isAway(bucket.arc.place, key) && setbacks.mayFetch(bucket, true);
    const owner = this.links.to(id);
    return this.mayFetchFrom(owner) && (isFirst || !this.watches.isSilent(owner)) && setbacks.mayFetch(bucket, false);
  }

  wish({ transition, partial }: Search, lacking: readonly Bucket[]): boolean {
    let first: Token | undefined;
    let work: Token | undefined;
    let exclusive = 0;
    for (const arc of transition.arcs) {
      const { slot, kind, place } = arc;
      for (const token of tokensOf(partial.tokens[slot] as Wish['bound'][number])) {
        // A copy is borrowed through its watch, and one binding is borrowed for in one way.
        if (token.tenure === 'copy' && !isStandIn(token)) {
          for (const bucket of lacking) this.setbacks.note(bucket, 'refused');
          return false;
        }
        if (token.tenure !== 'own') continue;
        first ??= token;
        if (!isBrief(transition, arc)) exclusive++;
        if (kind === 'take' && !place.lent) work ??= token;
      }
    }
    const [bucket, subject] = [lacking[0] as Bucket, work ?? first];
    const known = this.oldest.get(bucket);
    if (known?.subject && subject && known.subject.id <= subject.id && known.subject.state !== 'gone') return false;
    this.oldest.set(bucket, { transition, bound: [...partial.tokens], lacking: [...lacking], subject });
    if (this.fetching.has(bucket)) return false;
    this.makeReady(bucket, transition);
    // One is the subject. Any other may be wanted by a whole backlog.
    return exclusive > 1 && !known;
  }

  /** Hands out the transition's next wish. Its bucket gives no other until `done`. */
  take(transition: TransitionModel): Wish | undefined {
    const ready = this.ready.get(transition);
    if (!ready) return undefined;
    // One iterator is kept, since a new one would pass over all that have been deleted.
    const bucket: Bucket = ready.front.next().value;
    const wish = this.oldest.get(bucket);
    ready.buckets.delete(bucket);
    if (ready.buckets.size === 0) this.ready.delete(transition);
    this.oldest.delete(bucket);
    this.fetching.add(bucket);
    return wish;
  }

  postpone(wish: Wish, owner: Link): void {
    if (!this.postponed.get(owner)?.push(wish)) this.postponed.set(owner, [wish]);
  }

  /** Gives the postponed wishes their turn again, once their owner has answered, or else with `all`. */
  resume(all = false): void {
    for (const [owner, wishes] of this.postponed) {
      if (!all && this.watches.isSilent(owner)) continue;
      this.postponed.delete(owner);
      for (const wish of wishes) {
        this.oldest.set(wish.lacking[0] as Bucket, wish);
        this.done(wish);
      }
    }
  }

  done({ lacking, transition }: Wish): void {
    const bucket = lacking[0] as Bucket;
    this.fetching.delete(bucket);
    if (this.oldest.has(bucket)) this.makeReady(bucket, transition);
    else this.searchAgain(bucket);
  }

  /** Has one of the bindings that wait for the bucket found again, which leads to a new wish or to a watch. */
  searchAgain(bucket: Bucket): void {
    if (!bucket.awaited) {
      bucket.short = false;
      return;
    }
    bucket.awaitsSearch = true;
    bucket.wake();
    this.hasWoken = true;
  }

  private makeReady(bucket: Bucket, transition: TransitionModel): void {
    if (this.ready.get(transition)?.buckets.add(bucket)) return;
    const buckets = new Set([bucket]);
    this.ready.set(transition, { buckets, front: buckets.values() });
  }
}

export function tokensOf(bound: Token | readonly Token[]): readonly Token[] {
  return 'id' in bound ? [bound] : bound;
}
