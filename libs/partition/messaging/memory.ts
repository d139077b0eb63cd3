/**
 * Keeps a partition within the limit `memoryBytes` (S16). As it fills, it warns, then refuses puts, then holds the
 * transitions whose firings have been making the marking larger.
 *
 * Those are held in the order of the net's flow, the earliest first. If all were held at one level, a backlog that has
 * filled the memory could not pass a later step that makes each token a little larger, and would never drain.
 */

import type { Engine } from '../../engine/engine.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Model, TransitionModel } from '../../net/model.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import { RECEIPT_BYTES, type Receipts } from '../state/receipts.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Lanes } from './lanes.js';
import type { Link } from './link.js';
import type { Links } from './links.js';

// Shares of the limit.
const WARN_AGAIN_BELOW = 0.5;
const WARN_AT = 0.6;
const REFUSE_PUTS_AT = 0.8;
const HOLD_FIRST_AT = 0.85;
/** From here a partition works off what it has before it reads more mail. Only a long inbox or a move gets it this far. */
const PAUSE_MAIL_AT = 1.1;
/** One that has nothing to work on goes on reading up to here, since the mail may hold the loan or the signal that it waits for. */
const REFUSE_MAIL_AT = 1.4;
/** One that starts above that may take this much more, for the same reason. */
const MAIL_ALLOWANCE = 0.1;
const MAX_WITH_ALLOWANCE = 1.6;
/** When nothing else can happen, held transitions may add this much, to see whether later steps then free it again. */
const OVERDRAFT = 0.02;

/** How many times larger a token is in memory than in the log, roughly. */
const WIRE_FACTOR = 3;
/** A transition's growth is averaged over about so many firings. Less than NO_GROWTH bytes counts as none. */
const AVERAGED_FIRINGS = 16;
const NO_GROWTH = 8;

const REMEDY =
  'Give its largest places `disk: true`, let the net drain, add partitions, or give the process more memory and raise the limit memoryBytes';
const RESTART_REMEDY = 'Restart its worker with more memory and a higher limit memoryBytes';

/** What the marking is estimated to take, and the limit `memoryBytes`. */
export interface MemoryUse {
  readonly bytes: number;
  readonly limit: number;
}

export class Memory {
  private readonly limit: number;
  /** By transition index: the share of the limit from which it is held, and the bytes that a firing adds. */
  private readonly ceilings: readonly number[];
  private readonly growths: (number | undefined)[];
  /** The shares of peers that have said that theirs is high. */
  private readonly peers = new Map<Link, number>();
  private mailCeiling = REFUSE_MAIL_AT;
  /** Whether the last step left firings running or ready. */
  private working = false;
  /** Set while the search is asked again with the overdraft allowed. */
  private overdrawing = false;
  /** The bytes that have been added since a firing was started on the overdraft, and not freed again. */
  private debt: number | undefined;
  private announcedPercent = 0;
  private warnedAt = 0;

  constructor(
    model: Model,
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly links: Links,
    private readonly lanes: Lanes,
    private readonly running: RunningFirings,
    private readonly receipts: Receipts,
    private readonly incidents: Incidents,
  ) {
    this.limit = engine.limits.memoryBytes;
    const order = inOrderOfFlow(model);
    const ceilingOf = (each: TransitionModel) =>
      HOLD_FIRST_AT + ((1 - HOLD_FIRST_AT) * (order.indexOf(each) + 1)) / order.length;
    this.ceilings = model.transitions.map(ceilingOf);
    this.growths = model.transitions.map(() => undefined);
  }

  get use(): MemoryUse {
    return { bytes: this.bytes, limit: this.limit };
  }

  get refusesMail(): boolean {
    return this.share >= (this.working ? PAUSE_MAIL_AT : this.mailCeiling);
  }

  explain(transition: TransitionModel): string {
    const running = this.running.countOf(transition);
    if (running > 0 && this.share < HOLD_FIRST_AT && this.peers.size === 0)
      return `What its ${running} running firing(s) are expected to put would fill the limit memoryBytes (${mebibytes(this.limit)}). It goes on as they finish.`;
    return `It would add to a partition whose memory is nearly full; this one has ${this.description}. ${REMEDY}.`;
  }

  recovered(): void {
    this.mailCeiling = Math.min(MAX_WITH_ALLOWANCE, Math.max(REFUSE_MAIL_AT, this.share + MAIL_ALLOWANCE));
  }

  /** A firing has added so many bytes to the net, here and in other partitions. Negative if it has freed some. */
  fired({ index }: TransitionModel, bytes: number): void {
    const average = this.growths[index] ?? bytes;
    this.growths[index] = average + (bytes - average) / AVERAGED_FIRINGS;
    if (this.debt !== undefined) this.debt = this.debt + bytes > 0 ? this.debt + bytes : undefined;
  }

  /**
   * For when nothing else can fire. A backlog that is already above a transition's ceiling, as after a restart with a lower
   * limit, could otherwise never pass that transition, even if the very next step would free each token.
   */
  onOverdraft<T>(search: () => T | undefined): T | undefined {
    if (this.running.active > 0 || this.share < HOLD_FIRST_AT) return undefined;
    this.overdrawing = true;
    const found = search();
    this.overdrawing = false;
    if (found) this.debt ??= 0;
    return found;
  }

  holds(transition: TransitionModel): boolean {
    const ceiling = this.ceilings[transition.index] as number;
    const growth = this.growths[transition.index];
    const running = this.running.countOf(transition);
    const grows = growth !== undefined && growth > NO_GROWTH;
    // What its running firings are yet to put counts already.
    const share = (this.bytes + (grows ? running * growth : 0)) / this.limit;
    // One firing may always run of a transition that does not grow, or is not known to: that is how the net drains.
    const isHeld = share >= ceiling && (grows || (running > 0 && (growth === undefined || share >= 1)));
    if (isHeld && !this.mayOverdraw(ceiling)) return true;
    // While mail is not read, what peers have said may be out of date.
    if (this.peers.size === 0 || this.refusesMail) return false;
    for (const [link, theirs] of this.peers) {
      // Tokens may move to a peer that is no fuller, or two full partitions that feed each other could not drain.
      if (theirs >= ceiling && (grows || theirs > share) && link.feeders.has(transition)) return true;
    }
    return false;
  }

  /** For an outside put that would add so many bytes here. */
  checkRoom(bytes: number): void {
    const room = REFUSE_PUTS_AT * this.limit;
    if (bytes > room) {
      throw new PetrimeshError(
        'input',
        `These tokens alone would fill the limit memoryBytes (${mebibytes(this.limit)}). Nothing was put. Split them, or raise it.`,
      );
    }
    if (this.bytes + bytes <= room) return;
    this.warnOnce(REFUSE_PUTS_AT, 'Puts are refused, and firings that grow the marking will wait');
    const keys = this.receipts.inMemory;
    const remedy =
      keys * RECEIPT_BYTES > this.bytes / 2
        ? `Most of that is ${keys} idempotency keys. Lower the limit idempotencyMs, or raise memoryBytes`
        : REMEDY;
    throw new PetrimeshError(
      'full',
      `The partition has ${this.description}. Nothing was put. Try again later. ${remedy}.`,
    );
  }

  /** For a put whose tokens go elsewhere, and whose idempotency key is kept here. */
  checkRoomForReceipt(): void {
    if (this.share >= 1) this.checkRoom(0);
  }

  checkRoomAt(link: Link): void {
    if (!this.peers.has(link)) return;
    throw new PetrimeshError(
      'full',
      `A partition that owns some of the tokens is near its limit memoryBytes. Nothing was put. Try again later. ${REMEDY}.`,
    );
  }

  /** A peer has opened a session. */
  greeted(link: Link): void {
    if (this.announcedPercent > 0) this.links.send(link, { is: 'memory', percent: this.announcedPercent });
  }

  heard(link: Link, percent: number): void {
    if (percent > 0) this.peers.set(link, percent / 100);
    else this.peers.delete(link);
  }

  /** Ends a step. */
  step(hasWorkLeft: boolean): void {
    this.working = hasWorkLeft || this.running.active > 0;
    const { links } = this;
    const { share } = this;
    if (share < WARN_AGAIN_BELOW) this.warnedAt = 0;
    if (share >= this.mailCeiling)
      this.warnOnce(
        REFUSE_MAIL_AT,
        'Messages from other partitions are left in its inbox, so no move can end',
        RESTART_REMEDY,
      );
    if (share >= REFUSE_PUTS_AT)
      this.warnOnce(REFUSE_PUTS_AT, 'Puts are refused, and firings that grow the marking will wait');
    if (share >= WARN_AT) this.warnOnce(WARN_AT, `Puts will be refused from ${REFUSE_PUTS_AT * 100}%`);
    const percent = share >= REFUSE_PUTS_AT ? Math.floor(share * 100) : 0;
    if (percent === this.announcedPercent) return;
    this.announcedPercent = percent;
    for (const link of links.all) links.send(link, { is: 'memory', percent });
  }

  /** Later transitions in the flow get more of the overdraft, for the same reason that their ceilings are higher. */
  private mayOverdraw(ceiling: number): boolean {
    const part = (ceiling - HOLD_FIRST_AT) / (1 - HOLD_FIRST_AT);
    return this.overdrawing && (this.debt ?? 0) < OVERDRAFT * part * this.limit;
  }

  private get bytes(): number {
    const { engine, running, receipts, incidents, lanes } = this;
    const others = running.bytes + incidents.bytes + receipts.inMemory * RECEIPT_BYTES + lanes.bytes * WIRE_FACTOR;
    return engine.marking.bytes + engine.indexBytes + others;
  }

  private get share(): number {
    return this.bytes / this.limit;
  }

  private get description(): string {
    return `used ${Math.round(this.share * 100)}% of its limit memoryBytes (${mebibytes(this.limit)})`;
  }

  private warnOnce(level: number, consequence: string, remedy = REMEDY): void {
    if (level <= this.warnedAt) return;
    this.warnedAt = level;
    this.ledger.warn(`The partition has ${this.description}. ${consequence}. ${remedy}.`);
  }
}

/** Each transition comes before those that take what it puts, as far as cycles allow. */
function inOrderOfFlow({ transitions }: Model): TransitionModel[] {
  const order: TransitionModel[] = [];
  const seen = new Set<TransitionModel>();
  const visit = (transition: TransitionModel) => {
    if (seen.has(transition)) return;
    seen.add(transition);
    for (const next of transitions)
      if (next.arcs.some(({ kind, place }) => kind === 'take' && transition.fills.includes(place))) visit(next);
    order.unshift(transition);
  };
  // A cycle is entered where its tokens enter the net.
  for (const transition of transitions) if (transition.arcs.some(({ place }) => place.input)) visit(transition);
  for (const transition of transitions) visit(transition);
  return order;
}

function mebibytes(bytes: number): string {
  return `${Number((bytes / 2 ** 20).toFixed(1))} MiB`;
}
