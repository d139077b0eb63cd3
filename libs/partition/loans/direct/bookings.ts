/**
 * A first-come queue for each key of this partition that fetches want. A *booking* takes its keys one by one, in the global
 * order, so no waits form a cycle. A booked key is kept from other partitions' fetches. It is not kept from firings here.
 *
 * A booking waits only for what will end soon: another booking, or a brief loan. It never waits for an effect, or for a token
 * that is not there, and it gives up once its queue has stood still for `WAIT_STAYS`.
 */
import type { Engine } from '../../../engine/engine.js';
import type { FieldIndex } from '../../../engine/field-index.js';
import type { Timer } from '../../../engine/timers.js';
import { Token } from '../../../engine/token.js';
import type { PlaceModel } from '../../../net/model.js';
import { fits } from '../../messaging/messages.js';
import { AbsentLendable } from '../absent-lendable.js';
import type { Lender } from '../lender.js';
import { keyNeeded, type Need } from './needs.js';

/** These two are multiples of the limit `loanStayMs`. The first is less than a borrower waits for a silent owner. */
const WAIT_STAYS = 3;
/** A brief loan that lasts longer is taken to have been used up, or to be with a partition that is down. */
const AWAY_STAYS = 10;
/** A key with more tokens than this that are not free is left to a watch, which has an index of the free ones. */
const MAX_LOOKED_AT = 1024;
const MIN_SWEEP = 1024;

export interface Booker {
  /** Bookings of this partition share a key, since its own firings take turns anyway. */
  readonly isLocal: boolean;
  booked(booking: Booking): void;
  /** The booking has been released. `busy` is false if the tokens of that need are not there at all. */
  declined(need: number, busy: boolean): void;
}

export class Booking {
  /** How many of its needs it has booked. */
  next = 0;
  readonly held: KeyQueue[] = [];
  waitsIn: KeyQueue | undefined;
  timer: Timer | undefined;
  /** By the steady clock. */
  queuedAt = 0;

  constructor(
    readonly needs: readonly Need[],
    readonly booker: Booker,
  ) {}
}

class KeyQueue {
  readonly waiting: Booking[] = [];
  holders = 0;
  isShared = false;
  /** When it last admitted a booking, by the steady clock. */
  movedAt = 0;
  /** How many of the key's tokens are on a brief loan, and until when they are expected back. */
  away = 0;
  awayUntil = 0;

  constructor(
    readonly queues: Map<unknown, KeyQueue>,
    readonly key: unknown,
  ) {}
}

export class Bookings {
  private readonly places = new Map<PlaceModel, { queues: Map<unknown, KeyQueue>; index: FieldIndex }>();
  /** Queues whose first booking may be able to go on. */
  private readonly changed = new Set<KeyQueue>();
  private madeSinceSweep = 0;
  private sweepAt = MIN_SWEEP;

  constructor(
    private readonly engine: Engine,
    private readonly lender: Lender,
  ) {}

  /** The booker hears of the outcome from `serve`, or when the wait ends. */
  book(needs: readonly Need[], booker: Booker): Booking {
    const booking = new Booking(needs, booker);
    this.advance(booking);
    this.limitWait(booking);
    return booking;
  }

  release(booking: Booking): void {
    const { waitsIn, held, timer } = booking;
    timer?.cancel();
    waitsIn?.waiting.splice(waitsIn.waiting.indexOf(booking), 1);
    booking.waitsIn = undefined;
    if (waitsIn) this.changed.add(waitsIn);
    for (const queue of held.splice(0)) if (--queue.holders === 0) this.changed.add(queue);
  }

  /** Peers are served only at the end of a step, so that a token which comes back is first seen by the search here. */
  serve(peersToo: boolean): void {
    for (const queue of this.changed) {
      for (let first = queue.waiting[0]; first && (peersToo || first.booker.isLocal); first = queue.waiting[0])
        if (!this.admit(first, queue)) break;
      if (queue.waiting.length > 0 && !peersToo) continue;
      this.changed.delete(queue);
      this.dropIfIdle(queue);
    }
    if (this.madeSinceSweep >= this.sweepAt) this.sweep();
  }

  isBooked({ place, value }: Token): boolean {
    const queue = this.places.get(place)?.queues.get(value[place.key as string]);
    return queue !== undefined && queue.holders + queue.waiting.length > 0;
  }

  /** Whether some token of the key is on a brief loan. */
  isAway(place: PlaceModel, key: unknown): boolean {
    const queue = this.places.get(place)?.queues.get(key);
    return queue !== undefined && this.expectsReturn(queue);
  }

  /** Ends a peer's booking, and returns the tokens to lend. If a firing here has taken one meanwhile, it declines. */
  lend(booking: Booking): Token[] | undefined {
    const tokens: Token[] = [];
    for (const [at, need] of booking.needs.entries()) {
      if (this.gather(need, tokens)) continue;
      this.decline(booking, at, false);
      return undefined;
    }
    for (const need of booking.needs.filter(({ brief }) => brief)) {
      const queue = this.queueFor(need);
      queue.away = (this.expectsReturn(queue) ? queue.away : 0) + need.count;
      queue.awayUntil = this.engine.steady + AWAY_STAYS * this.engine.limits.loanStayMs;
    }
    this.release(booking);
    return tokens;
  }

  private limitWait(booking: Booking): void {
    const { timeouts, steady, limits } = this.engine;
    const deadline = Math.max(booking.queuedAt, booking.waitsIn?.movedAt ?? 0) + WAIT_STAYS * limits.loanStayMs;
    if (deadline > steady) booking.timer = timeouts.at(deadline, () => this.limitWait(booking));
    else this.decline(booking, booking.next, true);
  }

  /** Returns whether the booking has left the queue. */
  private admit(booking: Booking, queue: KeyQueue): boolean {
    const { isLocal } = booking.booker;
    if (queue.holders > 0 && !(isLocal && queue.isShared)) return false;
    if (!this.gather(booking.needs[booking.next] as Need, [])) {
      if (this.expectsReturn(queue)) return false;
      this.decline(booking, booking.next, false);
      return true;
    }
    queue.waiting.shift();
    queue.holders++;
    queue.isShared = isLocal;
    queue.movedAt = this.engine.steady;
    booking.waitsIn = undefined;
    booking.held.push(queue);
    this.advance(booking);
    return true;
  }

  private advance(booking: Booking): void {
    const { needs, held } = booking;
    // Needs of one key are neighbours. It must not queue behind those who wait for it.
    while (booking.next < needs.length && this.queueFor(needs[booking.next] as Need) === held.at(-1)) booking.next++;
    const need = needs[booking.next];
    if (need) {
      booking.waitsIn = this.queueFor(need);
      booking.queuedAt = this.engine.steady;
      booking.waitsIn.waiting.push(booking);
      this.changed.add(booking.waitsIn);
    } else {
      booking.timer?.cancel();
      booking.booker.booked(booking);
    }
  }

  private decline(booking: Booking, need: number, busy: boolean): void {
    this.release(booking);
    booking.booker.declined(need, busy);
  }

  /** Adds the need's tokens to the list, which may have others of the same key. Returns whether enough are free. */
  private gather(need: Need, tokens: Token[], mayLoad = true): boolean {
    const { place, where, early, count } = need;
    this.engine.defaults?.ensure(place, keyNeeded(need));
    const found = this.of(place).index.findEqual({ [place.key as string]: keyNeeded(need) });
    const before = tokens.length;
    const taken = before > 0 ? new Set(tokens) : undefined;
    let looked = 0;
    for (const token of found instanceof Token ? [found] : (found ?? [])) {
      const isFree = this.lender.isLendable(token) && (early || token.state === 'available') && !taken?.has(token);
      if (isFree && fits(token.value, where)) {
        if (tokens.push(token) - before === count) return true;
      } else if (++looked === MAX_LOOKED_AT) return false;
    }
    const disk = mayLoad ? this.engine.marking.diskOf(place) : undefined;
    if (!disk) return false;
    new AbsentLendable(disk, where, early).load(count - tokens.splice(before).length);
    return this.gather(need, tokens, false);
  }

  private expectsReturn({ away, awayUntil }: KeyQueue): boolean {
    return away > 0 && awayUntil > this.engine.steady;
  }

  private queueFor(need: Need): KeyQueue {
    const { queues } = this.of(need.place);
    const key = keyNeeded(need);
    let queue = queues.get(key);
    if (!queue) {
      queue = new KeyQueue(queues, key);
      queues.set(key, queue);
      this.madeSinceSweep++;
    }
    return queue;
  }

  private of(place: PlaceModel) {
    let known = this.places.get(place);
    if (known) return known;
    const { marking } = this.engine;
    const queues = new Map<unknown, KeyQueue>();
    known = { queues, index: marking.stock(place).indexOn([place.key as string]) };
    this.places.set(place, known);
    marking.addTally(place, {
      tally: ({ value }, change, isNews) => {
        const queue = change > 0 && isNews ? queues.get(value[place.key as string]) : undefined;
        if (!queue) return;
        queue.away = Math.max(0, queue.away - 1);
        this.changed.add(queue);
      },
    });
    return known;
  }

  private dropIfIdle(queue: KeyQueue): void {
    if (queue.holders === 0 && queue.waiting.length === 0 && !this.expectsReturn(queue)) queue.queues.delete(queue.key);
  }

  /** Drops the queues of keys whose tokens never came back. */
  private sweep(): void {
    const all = [...this.places.values()].flatMap(({ queues }) => [...queues.values()]);
    for (const queue of all) if (!this.changed.has(queue)) this.dropIfIdle(queue);
    this.madeSinceSweep = 0;
    this.sweepAt = Math.max(MIN_SWEEP, all.length);
  }
}
