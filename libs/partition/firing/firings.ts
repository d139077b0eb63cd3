import type { Engine } from '../../engine/engine.js';
import type { Query } from '../../engine/query.js';
import { forEach, type Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import { messageOf } from '../../net/errors.js';
import type { TransitionModel } from '../../net/model.js';
import { OutputFunction, outputFault, type Produced, WrongOutput } from '../../net/outputs.js';
import type { EffectError, Result } from '../../net/transition-types.js';
import type { Parts } from '../parts.js';
import { cancelledBy, Firing, INTERRUPTED, timedOut, timeoutOf } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { DurableState } from '../stored/durable-state.js';
import { type AnyFact, Fact, type StoredBinding } from '../stored/facts.js';
import { Cancellations } from './cancellations.js';
import { Deadlines } from './deadlines.js';

interface Tally {
  readonly transition: TransitionModel;
  readonly outputs: OutputFunction;
  running: number;
  fired: number;
  firedWhenLogged: number;
}

/** Starts and finishes firings (S5), and sees that every way an effect can end reaches the outputs (S9). */
export class Firings {
  /** Not a Set: one with this much turnover keeps its dead members from young-generation collection. */
  readonly running: Firing[] = [];
  /** When the first firing of this epoch started, and the last finished. */
  firstAt = Infinity;
  lastAt = 0;
  private readonly tallies: readonly Tally[];
  private readonly cancellations: Cancellations;
  private readonly deadlines: Deadlines;
  private readonly engine: Engine;
  private readonly ledger: Ledger;
  /** Interrupted firings that have yet to run again: their tokens are locked, and their keys may not all be here. */
  private dormant: Firing[] = [];
  /** The numbers of those that have stopped running in this step. */
  private stopped: number[] = [];
  /** By number: the ids of firings that started in another partition. */
  private readonly adopted = new Map<number, string>();

  constructor(
    private readonly parts: Parts,
    random: () => number,
  ) {
    const { model, engine, ledger } = parts;
    [this.engine, this.ledger] = [engine, ledger];
    const surroundings = {
      random,
      firingId: (number: number) => this.idOf({ number }),
      get now() {
        return engine.now;
      },
    };
    this.cancellations = new Cancellations(model, engine.marking);
    this.deadlines = new Deadlines(engine.timeouts, (firing) => this.cutShort(firing, timedOut(firing.timeoutMs)));
    this.tallies = model.transitions.map((transition) => ({
      transition,
      outputs: new OutputFunction(transition, surroundings, engine.limits),
      running: 0,
      fired: 0,
      firedWhenLogged: 0,
    }));
  }

  runningOf(transition: TransitionModel): number {
    return this.tallyOf(transition).running;
  }

  /** Fires the binding that the query has found. */
  start(query: Query): void {
    const firing = Firing.from(this.ledger.nextFiring++, query);
    const { transition, number, taken } = firing;
    firing.thrown = query.thrown;
    if (this.firstAt === Infinity) this.firstAt = this.engine.now;
    this.parts.load.started(firing);
    let fault = query.fault ?? (transition.effect && this.computeTimeout(firing));
    if (this.ledger.observer) {
      this.ledger.observe({
        is: fault ? 'fault' : 'start',
        firing: this.idOf(firing),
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
    // With nothing taken, what it read is locked instead: or the same binding would fail again at once.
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

  /** Logs how the firing stands if this owner dies. */
  setCrashes(firing: Firing, crashes: number, alone: boolean): void {
    firing.crashes = crashes;
    firing.alone = alone;
    this.ledger.record(this.startOf(firing));
  }

  /** Turns a firing whose effect ends the process into an incident. */
  convict(firing: Firing): void {
    const { crashes, key, taken } = firing;
    const first = taken[0]
      ? ` It holds token ${this.parts.directory.self.id}-${taken[0].id} of '${taken[0].place.name}'${key == null ? '' : `, with key ${JSON.stringify(key)}`}.`
      : '';
    const fault =
      `The process has ended ${crashes} times while this firing's effect ran, the last time with no other effect running.${first} ` +
      'The effect probably exits, throws outside its promise or runs out of memory. Mend it and release the incident, or discard the tokens.';
    this.stopRunning(firing);
    this.ledger.observe({ is: 'incident', firing: this.idOf(firing), result: undefined, fault });
    this.raise(firing, fault, firing.taken);
    this.adopted.delete(firing.number);
  }

  private finish(firing: Firing, result: Result<unknown>): void {
    this.stopRunning(firing);
    const { transition, launchedAt } = firing;
    if (launchedAt !== undefined)
      this.parts.measures.effectEnded(
        transition,
        result.ok ? 'ok' : result.error.kind,
        this.engine.steady - launchedAt,
      );
    if (!result.ok) {
      const { error } = result;
      this.ledger.work.failures.push({
        firing: this.idOf(firing),
        transition: transition.name,
        error,
        thrown: firing.thrown,
      });
    }
    const fault = this.complete(firing, result);
    if (fault) this.raise(firing, fault, firing.taken);
    if (this.adopted.size > 0) this.adopted.delete(firing.number);
  }

  /** For an operator. A firing that only waits for its effect to end lets go of its tokens. */
  cancel(firing: Firing): void {
    if (firing.cutShort) this.finish(firing, { ok: false, error: firing.cutShort });
    else this.cutShort(firing, { kind: 'cancelled', message: 'Cancelled by an operator' });
  }

  cancelDue(): void {
    const { due } = this.cancellations;
    if (due.size === 0) return;
    for (const [firing, arc] of due) this.cutShort(firing, cancelledBy(arc));
  }

  /** Takes up the firings that were running when the last owner stopped. Their tokens are in the marking, locked. */
  *restore(image: DurableState): Sliced<Firing[]> {
    for (const tally of this.tallies) {
      tally.fired = tally.firedWhenLogged = image.fired.get(tally.transition.id) ?? 0;
    }
    yield* forEach(image.firings, ([number, stored]) => {
      const { transition } = this.tallies.find((tally) => tally.transition.id === stored.transition) as Tally;
      if (stored.id) this.adopted.set(number, stored.id);
      const firing = Firing.rebuilt(number, transition, stored.binding, (place, id) =>
        this.engine.marking.stock(place).get(id),
      );
      firing.crashes = stored.crashes;
      firing.alone = stored.alone;
      this.dormant.push(firing);
    });
    return this.dormant;
  }

  /** Takes up a firing from its key's old owner. `taken` are its tokens, here now, by the ids that they had there. */
  adopt(id: string, transition: TransitionModel, binding: StoredBinding, taken: ReadonlyMap<number, Token>): void {
    const firing = Firing.rebuilt(this.ledger.nextFiring++, transition, binding, (_, old) => taken.get(old));
    this.adopted.set(firing.number, id);
    this.dormant.push(firing);
    this.setCrashes(firing, 0, false);
  }

  /** Goes on with the interrupted firings whose keys are whole here. */
  wake(): void {
    const woken = new Set(this.dormant.filter(({ key }) => this.parts.moves.awaitedFor(key) === undefined));
    this.dormant = this.dormant.filter((firing) => !woken.has(firing));
    for (const firing of woken) this.run(firing);
    this.parts.reruns.add([...woken].filter((firing) => this.mayRerun(firing)));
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
    this.adopted.delete(firing.number);
    return true;
  }

  idOf({ number }: Pick<Firing, 'number'>): string {
    return this.adopted.get(number) ?? `${this.parts.directory.self.id}-${number}`;
  }

  seal(): void {
    if (this.stopped.length > 0) this.ledger.record([Fact.Finish, this.stopped]);
    this.stopped = [];
    for (const tally of this.tallies) {
      if (tally.fired === tally.firedWhenLogged) continue;
      tally.firedWhenLogged = tally.fired;
      this.lastAt = this.engine.now;
      this.ledger.record([Fact.Fired, tally.transition.index, tally.fired]);
    }
  }

  *snapshot(): Generator<AnyFact> {
    for (const { transition, fired } of this.tallies) yield [Fact.Fired, transition.index, fired];
    for (const firing of [...this.running, ...this.dormant]) yield this.startOf(firing);
  }

  report(): [transition: string, fired: number][] {
    return this.tallies.map(({ transition, fired }) => [transition.name, fired]);
  }

  private startOf(firing: Firing): AnyFact {
    const { number, transition, stored, crashes, alone } = firing;
    return [Fact.Start, number, transition.index, stored, this.adopted.get(number), crashes, alone];
  }

  /** If it may not, it is ended here. */
  private mayRerun(firing: Firing): boolean {
    if (firing.transition.effect?.onInterrupt === 'fail') {
      this.cutShort(firing, INTERRUPTED);
      return false;
    }
    const fault = this.computeTimeout(firing);
    if (fault) {
      this.stopRunning(firing);
      this.raise(firing, fault, firing.taken);
    }
    return !fault;
  }

  private run(firing: Firing): void {
    firing.position = this.running.push(firing) - 1;
    this.tallyOf(firing.transition).running++;
    this.cancellations.follow(firing);
  }

  private stopRunning(firing: Firing): void {
    firing.finished = true;
    this.deadlines.clear(firing);
    const last = this.running.pop() as Firing;
    last.position = firing.position;
    if (last !== firing) this.running[last.position] = last;
    this.tallyOf(firing.transition).running--;
    this.cancellations.forget(firing);
    this.stopped.push(firing.number);
  }

  private cutShort(firing: Firing, error: EffectError): void {
    firing.cutShort = error;
    this.ledger.work.aborts.push(firing);
    if (firing.holdsForEffect) {
      this.deadlines.clear(firing);
      this.cancellations.forget(firing);
    } else this.finish(firing, { ok: false, error });
  }

  /** Removes what was taken and puts the outputs, or changes nothing and returns why not. */
  private complete(firing: Firing, result: Result<unknown> | undefined): string | undefined {
    const tally = this.tallyOf(firing.transition);
    let produced: Produced;
    try {
      produced = tally.outputs.call(firing.binding, firing.number, result, firing.exposed);
    } catch (error) {
      const fault = outputFault(error, result);
      if (!(error instanceof WrongOutput)) firing.thrown = error;
      this.ledger.observe({ is: 'incident', firing: this.idOf(firing), result, fault });
      return fault;
    }
    if (this.ledger.observer) this.ledger.observe({ is: 'finish', firing: this.idOf(firing), result, produced });
    const { dispatch, memory } = this.parts;
    const before = this.engine.marking.bytes + dispatch.sentBytes;
    for (const token of firing.taken) this.ledger.remove(token);
    dispatch.put(produced.placings, firing);
    memory.fired(firing.transition, this.engine.marking.bytes + dispatch.sentBytes - before);
    tally.fired++;
    this.parts.measures.fired(firing.transition, produced.outcome);
    return undefined;
  }

  private computeTimeout(firing: Firing): string | undefined {
    try {
      firing.timeoutMs = timeoutOf(firing.transition, firing.binding);
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  private raise(firing: Firing, fault: string, tokens: readonly Token[]): void {
    this.parts.incidents.raise(firing, fault, tokens);
  }

  private tallyOf(transition: TransitionModel): Tally {
    return this.tallies[transition.index] as Tally;
  }
}
