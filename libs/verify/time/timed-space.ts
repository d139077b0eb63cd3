/**
 * The states of a net in which delays, time-outs and the mocks' durations count. Steps take no time, and time passes only
 * when nothing must happen at once. A state is the number of its clocks, followed by the untimed state.
 */
import { type Flaw, type Step, showSpan } from '../../net/scenarios/trace.js';
import { START_TIME } from '../../sim/virtual-time.js';
import type { TokenAtom } from '../net/atoms.js';
import { Choice } from '../net/choices.js';
import type { Match } from '../net/match.js';
import type { NetSpace } from '../net/net-space.js';
import { Turns } from '../net/turns.js';
import type { Fairness } from '../search/loops.js';
import { type Bounds, type HeapMonitor, Restart, type Space } from '../search/space.js';
import { AT_START, type Clocks, ClockTable } from './clocks.js';
import { Timetable } from './timetable.js';

/** A step of the untimed state or, with `ms`, the passing of time. */
type TimedStep = { readonly isAdded: boolean } & (
  | { readonly step: number; readonly age: number; readonly ms?: undefined }
  | { readonly ms: number; readonly isLate: boolean; readonly step?: undefined }
);

/** Where `now` is part of a state no state repeats, so a failure that is tried again at no cost would make them endless. */
export const MAX_ADDED = 2;

export class TimedSpace implements Space {
  readonly transitions: readonly string[];
  readonly hasEnds: boolean;
  readonly heapMonitor: HeapMonitor;
  readonly fairness: Fairness;
  next = new Int32Array(256);
  clocks: Clocks = AT_START;
  steps: TimedStep[] = [];
  private readonly table: ClockTable;
  private readonly timetable: Timetable;

  constructor(
    readonly untimed: NetSpace,
    /** Whether the net is known to read `now`. Only then is the time since the start part of a state. */
    private readonly learnt: { readsNow: boolean },
  ) {
    ({ transitions: this.transitions, hasEnds: this.hasEnds, heapMonitor: this.heapMonitor } = untimed);
    this.table = new ClockTable((bytes) => this.heapMonitor.allocated(bytes));
    this.timetable = new Timetable(untimed);
    untimed.isDelayed = (token) => this.timetable.isDelayed(this.clocks, token);
    untimed.hasDelayedWork = () => this.timetable.nextDelayOf(this.clocks) < Infinity;
    const turns = new Turns(untimed, (wanted) => this.steps.some(({ step }) => step === wanted));
    const lifted = (at: number, read: (step: number) => string[]) => {
      const { step } = this.steps[at]!;
      return step === undefined ? [] : read(step);
    };
    this.fairness = {
      isRare: () => this.clocks.isLate,
      factsOf: (at) => lifted(at, (step) => turns.factsOf(step)),
      duesOf: (at, facts) =>
        this.steps[at]!.ms === undefined ? lifted(at, (step) => turns.duesOf(step, facts)) : turns.resultsDue(),
    };
  }

  start(): number {
    return this.packed(
      () => this.untimed.start(),
      (landed) => this.timetable.after(AT_START, landed),
    );
  }

  load(words: Int32Array, from: number, length: number): number {
    const { untimed } = this;
    this.clocks = this.table.all[words[from]!]!;
    untimed.choices.now = START_TIME + this.clocks.now;
    untimed.load(words, from + 1, length - 1);
    const isOver = this.clocks.broken || (this.hasEnds && untimed.checker.isAtRest());
    this.steps = isOver ? [] : this.stepsNow().filter(({ isAdded }) => !isAdded || this.clocks.added < MAX_ADDED);
    return this.steps.length;
  }

  follow(at: number): number {
    const { untimed, timetable } = this;
    const taken = this.steps[at]!;
    const clocks = { ...this.clocks, added: this.clocks.added + Number(taken.isAdded && this.learnt.readsNow) };
    if (taken.ms !== undefined)
      return this.packed(
        () => untimed.state.pack(),
        () => timetable.later(clocks, taken.ms, taken.isLate, this.learnt.readsNow),
      );
    return this.packed(
      () => untimed.follow(taken.step),
      (landed) => timetable.after(clocks, landed, untimed.moves[taken.step], taken.age),
    );
  }

  matchOf(at: number): Match | undefined {
    return this.untimed.matchOf(this.steps[at]!.step ?? -1);
  }

  transitionOf(at: number): number {
    return this.untimed.transitionOf(this.steps[at]!.step ?? -1);
  }

  isAdded(at: number): boolean {
    return this.steps[at]!.isAdded;
  }

  describe(at: number): Step {
    const taken = this.steps[at]!;
    if (taken.ms !== undefined) {
      const late = taken.isLate && !this.clocks.isLate ? ' while a worker is slow' : '';
      return { is: 'deliver', text: `${showSpan(taken.ms)} passes${late}` };
    }
    const shown = this.untimed.describe(taken.step);
    return shown.is === 'finish' ? { ...shown, text: `${shown.text}, after ${showSpan(taken.age)}` } : shown;
  }

  checkState(found: (flaw: Flaw) => void): boolean {
    const { broken, isLate } = this.clocks;
    if (broken) found({ kind: 'invariant', name: broken[0], message: broken[1] });
    return Boolean(broken) || isLate || this.untimed.checkState(found);
  }

  marking(): Record<string, string[]> {
    return this.untimed.marking();
  }

  bounds(): Bounds {
    return this.untimed.bounds();
  }

  private stepsNow(): TimedStep[] {
    const { untimed, timetable, clocks } = this;
    const steps: TimedStep[] = [];
    // What keeps time from passing: a start or an arrival that is due, or an effect that must end.
    let [mustStart, mustEnd, outlastsMock, wait] = [false, false, false, timetable.nextDelayOf(clocks)];
    for (const [step, move] of untimed.moves.slice(0, untimed.stepCount).entries()) {
      if (move instanceof Choice && move.firing) {
        const { firing, ending } = move;
        const { afterMs, isAdded } = ending!;
        const { mockedMs, longestMs } = timetable.limitsOf(firing);
        for (const age of timetable.agesOf(clocks, firing)) {
          if (afterMs.length === 0 || afterMs.includes(age))
            steps.push({ step, age, isAdded: isAdded && (age <= mockedMs || afterMs.length === 0) });
          wait = Math.min(wait, ...afterMs.flatMap((ms) => (ms > age && ms <= longestMs ? ms - age : [])));
          mustEnd ||= (!isAdded && afterMs.length === 0) || (!firing.ticket && age >= longestMs);
          outlastsMock ||= !firing.ticket && age === mockedMs;
        }
        continue;
      }
      const match = untimed.matchOf(step);
      const ms = match ? timetable.waitOf(clocks, match) : 0;
      if (ms > 0) wait = Math.min(wait, ms);
      else steps.push({ step, age: 0, isAdded: false });
      const jitterMs = match ? timetable.jitterOf(clocks, match) : 0;
      if (jitterMs > 0) wait = Math.min(wait, jitterMs);
      mustStart ||= ms === 0 && jitterMs <= 0 && !(match && this.mayLackRoom(match));
    }
    const mayBeLate = timetable.aparts.length > 0 && !clocks.hasCaughtUp;
    if (wait < Infinity && !mustEnd && (!mustStart || mayBeLate))
      steps.push({
        ms: wait,
        isLate: clocks.isLate || mustStart,
        isAdded: (mustStart && !clocks.isLate) || outlastsMock,
      });
    return steps;
  }

  /** Whether `concurrency` holds it back on one partition. On several it may still start. */
  private mayLackRoom({ transition }: Match): boolean {
    const own = transition.resumes ?? transition;
    const most = own.effect?.concurrency;
    return most !== undefined && this.untimed.view.running(own).length >= most;
  }

  private packed(follow: () => number, clocksAfter: (landed: readonly TokenAtom[]) => Clocks): number {
    const { untimed, learnt } = this;
    const landed: TokenAtom[] = [];
    untimed.rules.landed = landed;
    const length = follow();
    if (!learnt.readsNow && untimed.choices.read.has('now')) {
      learnt.readsNow = true;
      throw new Restart();
    }
    if (length >= this.next.length) this.next = new Int32Array(2 * length);
    this.next.set(untimed.next.subarray(0, length), 1);
    this.next[0] = this.table.numberOf(clocksAfter(landed));
    return length + 1;
  }
}
