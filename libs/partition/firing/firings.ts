import type { Engine } from '../../engine/engine.js';
import type { Query } from '../../engine/search/query.js';
import type { Token } from '../../engine/token.js';
import { messageOf } from '../../net/errors.js';
import type { Model, TransitionModel } from '../../net/model.js';
import { OutputFunction, outputFault, type Produced, WrongOutput } from '../../net/outputs.js';
import type { EffectError, Result } from '../../net/transition-types.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Memory } from '../messaging/memory.js';
import { cancelledBy, Firing, INTERRUPTED, timedOut, timeoutOf } from '../state/firing.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { Load } from '../state/load.js';
import type { Measures } from '../state/measures.js';
import type { RunningFirings } from '../state/running-firings.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import type { Cancellations } from './cancellations.js';
import { Deadlines } from './deadlines.js';

interface Tally {
  readonly transition: TransitionModel;
  readonly outputs: OutputFunction;
  fired: number;
  firedWhenLogged: number;
}

/** Starts and finishes firings (S5), and sees that every way an effect can end reaches the outputs (S9). */
export class Firings {
  /** When this owner's first firing started, and when its last finished. */
  firstAt = Infinity;
  lastAt = 0;
  private readonly tallies: readonly Tally[];
  private readonly deadlines: Deadlines;

  constructor(
    model: Model,
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly running: RunningFirings,
    private readonly incidents: Incidents,
    private readonly dispatch: Dispatch,
    private readonly memory: Memory,
    private readonly load: Load,
    private readonly measures: Measures,
    private readonly cancellations: Cancellations,
    random: () => number,
  ) {
    const surroundings = {
      random,
      firingId: (number: number) => running.idOf({ number }),
      get now() {
        return engine.now;
      },
    };
    this.deadlines = new Deadlines(engine.timeouts, (firing) => this.cutShort(firing, timedOut(firing.timeoutMs)));
    this.tallies = model.transitions.map((transition) => ({
      transition,
      outputs: new OutputFunction(transition, surroundings, engine.limits),
      fired: 0,
      firedWhenLogged: 0,
    }));
  }

  /** Fires the binding that the query has found. */
  start(query: Query): void {
    const firing = Firing.from(this.ledger.nextFiring++, query);
    const { transition, number, taken } = firing;
    firing.thrown = query.thrown;
    for (const { place } of transition.arcs)
      if (!firing.exposesCopies && this.engine.marking.hasHadBytes(place)) firing.protectBytes();
    if (this.firstAt === Infinity) this.firstAt = this.engine.now;
    this.load.started(firing);
    let fault = query.fault ?? (transition.effect && this.computeTimeout(firing));
    if (this.ledger.observer) {
      this.ledger.observe({
        is: fault ? 'fault' : 'start',
        firing: this.running.idOf(firing),
        transition,
        bound: query.bound,
        fault,
      });
    }
    if (!fault) {
      if (transition.effect) {
        for (const token of taken) this.engine.marking.lock(token);
        this.ledger.work.facts?.push([Fact.Start, number, transition.index, firing.stored]);
        this.run(firing);
        this.ledger.work.launches.push(firing);
        return;
      }
      fault = this.complete(firing, undefined);
      if (!fault) return;
    }
    // If it takes nothing, the incident locks what it read. Otherwise the same binding would fail again at once.
    this.raise(firing, fault, taken.length > 0 ? taken : query.bound.flat());
  }

  /** The effect is about to run. Its time-out counts from here, so a slow commit does not use it up. */
  launch(firing: Firing): boolean {
    if (firing.finished) return false;
    firing.launchedAt = this.engine.steady;
    if (firing.timeoutMs < Infinity) this.deadlines.set(firing, this.engine.steady + firing.timeoutMs);
    return true;
  }

  /** A result that comes after a time-out or a cancellation is ignored. */
  effectEnded(firing: Firing, result: Result<unknown>): void {
    firing.effectEnded = true;
    if (!firing.finished) this.finish(firing, firing.cutShort ? { ok: false, error: firing.cutShort } : result);
  }

  private finish(firing: Firing, result: Result<unknown>): void {
    this.stopRunning(firing);
    const { transition, launchedAt } = firing;
    if (launchedAt !== undefined)
      this.measures.effectEnded(transition, result.ok ? 'ok' : result.error.kind, this.engine.steady - launchedAt);
    if (!result.ok) {
      const { error } = result;
      this.ledger.work.failures.push({
        firing: this.running.idOf(firing),
        transition: transition.name,
        error,
        thrown: firing.thrown,
      });
    }
    const fault = this.complete(firing, result);
    if (fault) this.raise(firing, fault, firing.taken);
    this.running.forgetId(firing);
  }

  /** For an operator. A firing that only waits for its effect to end lets go of its tokens. */
  cancel(firing: Firing): void {
    if (firing.cutShort) this.finish(firing, { ok: false, error: firing.cutShort });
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
    this.stopRunning(firing);
    this.ledger.observe({ is: 'incident', firing: this.running.idOf(firing), result: undefined, fault });
    this.raise(firing, fault, firing.taken);
    this.running.forgetId(firing);
  }

  /** Counts a firing as running. Its tokens must be locked already. */
  run(firing: Firing): void {
    this.running.add(firing);
    this.cancellations.follow(firing);
  }

  /** For an interrupted firing. Returns whether its effect may run again; if not, the firing is ended here. */
  prepareRerun(firing: Firing): boolean {
    if (firing.cutShort || firing.transition.effect?.onInterrupt === 'fail') {
      this.cutShort(firing, firing.cutShort ?? INTERRUPTED);
      return false;
    }
    const fault = this.computeTimeout(firing);
    if (fault) {
      this.stopRunning(firing);
      this.raise(firing, fault, firing.taken);
    }
    return !fault;
  }

  /** Interrupts a firing whose key is leaving, as a crash would. Returns whether it must run again. */
  depart(firing: Firing): boolean {
    const error = { kind: 'interrupted', message: 'Its key moved to another partition while the effect ran' } as const;
    if (firing.transition.effect?.onInterrupt === 'fail') {
      this.cutShort(firing, error);
      return false;
    }
    firing.cutShort = error;
    this.ledger.work.aborts.push(firing);
    this.stopRunning(firing);
    this.running.forgetId(firing);
    return true;
  }

  /** Ends a step. */
  seal(): void {
    this.running.seal();
    for (const tally of this.tallies) {
      if (tally.fired === tally.firedWhenLogged) continue;
      tally.firedWhenLogged = tally.fired;
      this.lastAt = this.engine.now;
      this.ledger.record([Fact.Fired, tally.transition.index, tally.fired]);
    }
  }

  restoreCounts(fired: ReadonlyMap<string, number>): void {
    for (const tally of this.tallies) {
      tally.fired = fired.get(tally.transition.id) ?? 0;
      tally.firedWhenLogged = tally.fired;
    }
  }

  *snapshot(): Generator<AnyFact> {
    for (const { transition, fired } of this.tallies) yield [Fact.Fired, transition.index, fired];
    for (const firing of this.running.all) yield this.running.startOf(firing);
  }

  report(): [transition: string, fired: number][] {
    return this.tallies.map(({ transition, fired }) => [transition.name, fired]);
  }

  private stopRunning(firing: Firing): void {
    this.running.remove(firing);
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
      this.deadlines.clear(firing);
      this.cancellations.forget(firing);
    } else this.finish(firing, { ok: false, error });
  }

  /** Removes what was taken and puts the outputs, or changes nothing and returns why not. */
  private complete(firing: Firing, result: Result<unknown> | undefined): string | undefined {
    const tally = this.tallyOf(firing.transition);
    let produced: Produced;
    try {
      produced = tally.outputs.call(firing.binding, firing.number, result, firing.exposed, firing.exposesCopies);
    } catch (error) {
      const fault = outputFault(error, result);
      if (!(error instanceof WrongOutput)) firing.thrown = error;
      this.ledger.observe({ is: 'incident', firing: this.running.idOf(firing), result, fault });
      return fault;
    }
    if (this.ledger.observer)
      this.ledger.observe({ is: 'finish', firing: this.running.idOf(firing), result, produced });
    const { dispatch, memory } = this;
    const before = this.engine.marking.bytes + dispatch.sentBytes;
    for (const token of firing.taken) this.ledger.remove(token);
    dispatch.put(produced.placings, firing);
    memory.fired(firing.transition, this.engine.marking.bytes + dispatch.sentBytes - before);
    tally.fired++;
    this.measures.fired(firing.transition, produced.outcome);
    return undefined;
  }

  /** An incident takes memory too, so a transition that makes many of them is held like any other that grows. */
  private raise(firing: Firing, fault: string, tokens: readonly Token[]): void {
    const { incidents, memory } = this;
    const before = incidents.bytes;
    incidents.raise(firing, fault, tokens);
    memory.fired(firing.transition, incidents.bytes - before);
  }

  private computeTimeout(firing: Firing): string | undefined {
    try {
      firing.timeoutMs = timeoutOf(firing.transition, firing.binding);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  private tallyOf(transition: TransitionModel): Tally {
    return this.tallies[transition.index] as Tally;
  }
}
