import type { Engine } from '../../engine/engine.js';
import type { Query } from '../../engine/search/query.js';
import { messageOf } from '../../net/errors.js';
import { backoffAfter } from '../../net/flatten/retry.js';
import type { EffectError, Result } from '../../net/transition-types.js';
import { heldAfter, type Updated } from '../../net/updates.js';
import { cancelledBy, Firing, INTERRUPTED, timedOut, timeoutOf } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { Lineage } from '../state/lineage.js';
import type { Load } from '../state/load.js';
import type { Measures } from '../state/measures.js';
import type { RunningFirings } from '../state/running-firings.js';
import { Fact } from '../stored/facts.js';
import type { Cancellations } from './cancellations.js';
import type { Completions } from './completions.js';
import { Deadlines } from './deadlines.js';
import type { Retries } from './retries.js';
import type { Updates } from './updates.js';

const NO_EFFECT: Result<unknown> = { ok: true, value: undefined };

/** Starts and finishes firings (S5), and sees that every way an effect can end reaches the outputs (S9). */
export class Firings {
  /** When this owner's first firing started. */
  firstAt = Infinity;
  private readonly deadlines: Deadlines;

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly running: RunningFirings,
    private readonly completions: Completions,
    private readonly updates: Updates,
    private readonly retries: Retries,
    private readonly load: Load,
    private readonly measures: Measures,
    private readonly cancellations: Cancellations,
    private readonly lineage: Lineage | undefined,
    private readonly random: () => number,
  ) {
    this.deadlines = new Deadlines(engine.timeouts, (firing) => this.cutShort(firing, timedOut(firing.timeoutMs)));
  }

  /** Fires the binding that the query has found, unless one of its updates says to wait. */
  start(query: Query): void {
    const { ledger, updates, completions } = this;
    const firing = Firing.from(ledger.nextFiring++, query);
    const { transition, number, taken } = firing;
    firing.thrown = query.thrown;
    for (const { place } of transition.arcs)
      if (!firing.exposesCopies && this.engine.marking.hasHadBytes(place)) firing.protectBytes();
    const resumed = transition.resumes && this.retries.firingOf(query);
    let { fault } = query;
    let updated: Updated | undefined;
    try {
      if (!fault && transition.updates.length > 0 && (resumed || !transition.resumes))
        updated = updates.compute(query, resumed ?? firing);
    } catch (error) {
      fault = messageOf(error);
    }
    // Copied, since putting a token may reuse the query's list.
    const bound = updated || fault || ledger.observer || taken.length === 0 ? query.bound : [];
    if (updated?.waits) {
      updates.apply(bound, updated);
      return;
    }
    if (updated && !resumed) firing.adopt(updated);
    if (this.firstAt === Infinity) this.firstAt = this.engine.now;
    this.load.started(firing);
    fault ??= transition.effect && this.computeTimeout(firing);
    if (ledger.observer)
      ledger.observe({ is: fault ? 'fault' : 'start', firing: this.running.idOf(firing), transition, bound, fault });
    if (!fault && !transition.effect) fault = completions.complete(firing, undefined);
    if (fault) {
      // If it takes nothing, the incident locks what it read. Otherwise the same binding would fail again at once.
      completions.raise(firing, fault, taken.length > 0 ? taken : bound.flat().filter(({ place }) => !place.defaults));
      return;
    }
    if (updated) updates.apply(bound, updated);
    if (resumed) this.resume(resumed, updated);
    else if (transition.effect) {
      for (const token of taken) this.engine.marking.lock(token);
      ledger.work.facts?.push(
        firing.progress ? this.running.startOf(firing) : [Fact.Start, number, transition.index, firing.stored],
      );
      this.run(firing);
      ledger.work.launches.push(firing);
    } else if (firing.progress) {
      // Its outputs are put, so the incident has no token, and stops the transition.
      const late = updates.endTry(firing, NO_EFFECT, true);
      if (late) completions.raise(firing, late, []);
    }
  }

  /** The effect is about to run. Its time-out counts from here, so a slow commit does not use it up. */
  launch(firing: Firing): boolean {
    if (firing.finished) return false;
    firing.launchedAt = this.engine.steady;
    if (firing.timeoutMs < Infinity) this.deadlines.set(firing, this.engine.steady + firing.timeoutMs);
    this.updates.launched(firing);
    this.lineage?.launched(firing);
    return true;
  }

  /** A result that comes after a time-out or a cancellation is ignored. */
  effectEnded(firing: Firing, result: Result<unknown>): void {
    firing.effectEnded = true;
    if (!firing.finished) this.finish(firing, firing.cutShort ? { ok: false, error: firing.cutShort } : result);
  }

  private finish(firing: Firing, result: Result<unknown>, mayRetry = true): void {
    const { transition, launchedAt, attempt } = firing;
    if (launchedAt !== undefined)
      this.measures.effectEnded(transition, result.ok ? 'ok' : result.error.kind, this.engine.steady - launchedAt);
    let fault: string | undefined;
    if (!result.ok) {
      const { error } = result;
      const { thrown } = firing;
      this.ledger.work.failures.push({ firing: this.running.idOf(firing), transition: transition.name, error, thrown });
      try {
        const waitMs = mayRetry ? backoffAfter(transition.effect?.retry, attempt, error, this.random) : undefined;
        fault = waitMs === undefined ? undefined : this.postpone(firing, result, waitMs, attempt + 1, 1);
        if (waitMs !== undefined && !fault) return;
      } catch (failure) {
        fault = messageOf(failure);
      }
    }
    this.end(firing, result, fault);
  }

  /** With a fault, it becomes an incident without calling its output function. */
  private end(firing: Firing, result: Result<unknown>, given: string | undefined): void {
    const { running, completions } = this;
    if (firing.isWaiting) this.retries.dropTicket(firing);
    running.remove(firing);
    this.stopWatching(firing);
    const ofParts = this.updates.endTry(firing, result, true);
    let fault = given ?? ofParts;
    if (fault) this.ledger.observe({ is: 'incident', firing: running.idOf(firing), result: undefined, fault });
    else fault = completions.complete(firing, result);
    if (fault) completions.raise(firing, fault, firing.taken, result);
    running.forgetId(firing);
  }

  /** Ends a try, and lets the firing wait for the next. Returns why not, if a part has failed. */
  private postpone(
    firing: Firing,
    result: Result<unknown>,
    ms: number,
    attempt: number,
    crashes: number,
  ): string | undefined {
    const fault = this.updates.endTry(firing, result, false);
    if (fault) return fault;
    this.lineage?.tried(firing, result);
    this.stopWatching(firing);
    this.cancellations.follow(this.retries.postpone(firing, ms, attempt, crashes));
    return undefined;
  }

  private resume(firing: Firing, updated: Updated | undefined): void {
    const before = firing.progress?.held ?? {};
    this.retries.resume(firing, updated ? heldAfter(updated, before) : before);
    const fault = this.computeTimeout(firing);
    if (fault) this.abandon(firing, fault);
  }

  /** For an operator. A firing that only waits for its effect to end lets go of its tokens. */
  cancel(firing: Firing): void {
    if (firing.cutShort) this.finish(firing, { ok: false, error: firing.cutShort }, false);
    else this.cutShort(firing, { kind: 'cancelled', message: 'Cancelled by an operator' });
  }

  /** Cancels the firings for which a `cancelledBy` token has arrived. */
  cancelDue(): void {
    const { due } = this.cancellations;
    if (due.size === 0) return;
    for (const [firing, arc] of due) this.cutShort(firing, cancelledBy(arc));
  }

  /** Makes a running firing an incident without calling its output function. */
  abandon(firing: Firing, fault: string): void {
    this.end(firing, { ok: false, error: INTERRUPTED }, fault);
  }

  /** Counts a firing as running. Its tokens must be locked already. */
  run(firing: Firing): void {
    this.running.add(firing);
    this.cancellations.follow(firing);
  }

  /** For an interrupted firing. Returns whether its effect may run again at once; if not, that is seen to here. */
  prepareRerun(firing: Firing, isSuspect: boolean): boolean {
    const { transition, cutShort, attempt, crashes } = firing;
    if (firing.isWaiting) return false;
    if (cutShort || transition.effect?.onInterrupt === 'fail') {
      this.cutShort(firing, cutShort ?? INTERRUPTED);
      return false;
    }
    // A rerun is one more start, which a rate limit must count. But suspects must run alone, so they keep what they hold.
    const asksAgain = !isSuspect && transition.uses.some(({ use }) => use?.launched);
    const fault = asksAgain
      ? this.postpone(firing, { ok: false, error: INTERRUPTED }, 0, attempt, crashes + 1)
      : this.computeTimeout(firing);
    if (fault) this.abandon(firing, fault);
    return !fault && !asksAgain;
  }

  /** Interrupts a firing whose key is leaving, as a crash would. Returns whether it must run again. */
  depart(firing: Firing): boolean {
    const error = { kind: 'interrupted', message: 'Its key moved to another partition while the effect ran' } as const;
    if (firing.transition.effect?.onInterrupt === 'fail' && !firing.isWaiting) {
      this.cutShort(firing, error);
      return false;
    }
    firing.cutShort = error;
    firing.span?.end({}, error.message);
    this.ledger.work.aborts.push(firing);
    this.running.remove(firing);
    this.stopWatching(firing);
    this.running.forgetId(firing);
    return true;
  }

  private stopWatching(firing: Firing): void {
    this.deadlines.clear(firing);
    this.cancellations.forget(firing);
  }

  /** Tells the effect to stop. The outputs get the error now, or with `holdUntilEnded` once the effect has ended. */
  private cutShort(firing: Firing, error: EffectError): void {
    firing.cutShort = error;
    this.ledger.work.aborts.push(firing);
    if (firing.holdsForEffect) {
      // Logged, so that the next owner does not run an effect again that has been cancelled or has timed out.
      this.ledger.record(this.running.startOf(firing));
      this.stopWatching(firing);
    } else this.finish(firing, { ok: false, error });
  }

  private computeTimeout(firing: Firing): string | undefined {
    try {
      firing.timeoutMs = timeoutOf(firing.transition, firing.binding);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }
}
