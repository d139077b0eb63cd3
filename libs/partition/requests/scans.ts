/** Queries that look at many tokens. They advance a slice at a time between firings, the oldest first. */

import type { Marking } from '../../engine/marking.js';
import type { Sliced } from '../../engine/slices.js';
import { NOT_RESIDENT, type Token } from '../../engine/token.js';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import type { Where } from '../messaging/messages.js';

/** A slice is the time that it takes to look at this many tokens. */
const LOOKS_PER_SLICE = 2048;
/** What it costs to look at a token on disk. */
const LOOKS_PER_ROW = 32;
const SLICES_PER_STEP = 64;
const MAX_WAITING = 1000;

interface Scan {
  /** Returns whether it has been answered. */
  advance(): boolean;
  readonly looks: number;
}

export class Scans {
  private readonly waiting: Scan[] = [];
  private waitingLooks = 0;

  constructor(private readonly maxLooks: number) {}

  get busy(): boolean {
    return this.waiting.length > 0;
  }

  /** `looks` is how many tokens it may have to look at. One that ends within its first slice never waits. */
  add<T>(work: Sliced<T>, looks: number, answer: (answer: T | PetrimeshError) => void): void {
    const advance = () => {
      try {
        const next = work.next();
        if (next.done) answer(next.value);
        return next.done === true;
      } catch (error) {
        if (!isPetrimeshError(error)) throw error;
        answer(error);
        return true;
      }
    };
    if (advance()) return;
    if (this.waiting.length >= MAX_WAITING || (this.busy && this.waitingLooks + looks > this.maxLooks)) {
      const cause = `${this.waiting.length} queries are waiting to scan this partition's tokens (the limit scanTokens)`;
      answer(new PetrimeshError('full', `${cause}. Try again later.`));
      return;
    }
    this.waiting.push({ advance, looks });
    this.waitingLooks += looks;
  }

  step(): void {
    for (let slices = 0; slices < SLICES_PER_STEP && this.waiting[0]; slices++) {
      if (this.waiting[0].advance()) this.waitingLooks -= (this.waiting.shift() as Scan).looks;
    }
  }
}

/** Counts one query's work, so that it can yield after each slice and stop at its bound. */
export class Effort {
  looks = 0;
  private sliceEnd = LOOKS_PER_SLICE;

  /** Returns whether the slice is used up. */
  spend(looks: number): boolean {
    this.looks += looks;
    if (this.looks < this.sliceEnd) return false;
    this.sliceEnd = this.looks + LOOKS_PER_SLICE;
    return true;
  }

  /**
   * Visits the place's tokens from the id `from` on, until `visit` returns true or `maxLooks` are spent. Returns the id of
   * the token at which it stopped, if it did. It may leave out tokens that do not fit `where`. The place changes between slices, so each starts again from an id.
   */
  *scan(
    marking: Marking,
    place: PlaceModel,
    where: Where,
    from: number,
    maxLooks: number,
    visit: (token: Token) => unknown,
  ): Sliced<number | undefined> {
    for (let next: number | undefined = from; ; yield) {
      const tokens = marking.tokensFrom(place, next, Object.fromEntries(where));
      next = undefined;
      for (const token of tokens) {
        if (this.looks >= maxLooks || visit(token)) return token.id;
        if (!this.spend(token.position === NOT_RESIDENT ? LOOKS_PER_ROW : 1)) continue;
        next = token.id + 1;
        break;
      }
      if (next === undefined) return undefined;
    }
  }

  /** For a collection that may be changed while it is iterated. */
  *each<T>(items: Iterable<T>, looksEach: number, visit: (item: T) => unknown): Sliced<void> {
    for (const item of items) {
      if (visit(item)) return;
      if (this.spend(looksEach)) yield;
    }
  }
}
