import type { Cause, Searcher } from '../bucket.js';
import type { Timer, Timers } from '../timers.js';
import type { Entry } from '../token.js';
import type { FirstArc } from './first-arc.js';

/**
 * Interrupts one transition's search, between two tokens of its first arc, to load tokens or to end the step. Loading
 * changes the indexes that the search is walking, so the search returns first, and starts again afterwards.
 */
export class DiskSearch {
  /** Given if the first arc itself is on a disk place. */
  firstArc: FirstArc | undefined;
  /** What the search must wait for: more tokens, or the next step. */
  pending: (() => void) | 'next step' | undefined;
  /** A step may end only after some progress, or unloading could undo all of each step's work. */
  private hasRead = false;
  private hasTried = false;
  private timer: Timer | undefined;

  constructor(private readonly mayRead: () => boolean) {}

  begin(): void {
    this.hasRead = false;
    this.hasTried = false;
  }

  /** Whether the search may try this token of the first arc, or with none, give up. If not, `pending` says why. */
  allows(entry: Entry | undefined, count: number | undefined): boolean {
    const { firstArc } = this;
    const mustRead = firstArc?.precedes(entry);
    if (!mustRead && !entry) return true;
    if ((this.hasTried || (mustRead && this.hasRead)) && !this.mayRead()) this.pending = 'next step';
    else if (mustRead) this.pending = this.readNext;
    else if (count !== undefined) this.pending = firstArc?.shortfall(entry!, count);
    this.hasTried ||= this.pending === undefined;
    return this.pending === undefined;
  }

  /** Carries out what is pending. Returns whether the search may go on in this step. */
  resume(): boolean {
    const { pending } = this;
    this.pending = undefined;
    if (pending === 'next step') return false;
    // The token that was being tried must get its try, whatever that costs.
    if (pending !== this.readNext) this.hasTried = false;
    pending?.();
    return true;
  }

  /**
   * After a failed search: sets a timer for the first time among its causes. A parked group usually has that timer, but a
   * later arc on a disk place parks nothing, and no earlier arc does so for it unless the failure depends on that arc.
   */
  sleep(causes: readonly Cause[], timers: Timers, searcher: Searcher): void {
    this.timer?.cancel();
    const time = causes.reduce<number>(
      (first, cause) => (typeof cause === 'number' ? Math.min(first, cause) : first),
      Infinity,
    );
    this.timer = time < Infinity ? timers.at(time, () => searcher.wake()) : undefined;
  }

  private readonly readNext = (): void => {
    this.hasRead = true;
    this.firstArc?.readNext();
  };
}
