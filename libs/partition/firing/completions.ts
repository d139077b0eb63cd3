/** The end of a firing: its outputs are put, or it becomes an incident. */
import type { Engine } from '../../engine/engine.js';
import type { Token } from '../../engine/token.js';
import type { Model, TransitionModel } from '../../net/model.js';
import { OutputFunction, outputFault, type Produced, WrongOutput } from '../../net/outputs.js';
import type { Result } from '../../net/transition-types.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Memory } from '../messaging/memory.js';
import type { Firing } from '../state/firing.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { Lineage } from '../state/lineage.js';
import type { Measures } from '../state/measures.js';
import type { RunningFirings } from '../state/running-firings.js';
import { type AnyFact, Fact } from '../stored/facts.js';

interface Tally {
  readonly transition: TransitionModel;
  readonly outputs: OutputFunction;
  fired: number;
  firedWhenLogged: number;
}

export class Completions {
  /** When this owner's last firing finished. */
  lastAt = 0;
  private readonly tallies: readonly Tally[];

  constructor(
    model: Model,
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly running: RunningFirings,
    private readonly incidents: Incidents,
    private readonly dispatch: Dispatch,
    private readonly memory: Memory,
    private readonly measures: Measures,
    private readonly lineage: Lineage | undefined,
    random: () => number,
  ) {
    const surroundings = {
      random,
      firingId: (number: number) => running.idOf({ number }),
      get now() {
        return engine.now;
      },
    };
    this.tallies = model.transitions.map((transition) => ({
      transition,
      outputs: new OutputFunction(transition, surroundings, engine.limits),
      fired: 0,
      firedWhenLogged: 0,
    }));
  }

  /** Removes what was taken and puts the outputs, or changes nothing and returns why not. */
  complete(firing: Firing, result: Result<unknown> | undefined): string | undefined {
    const tally = this.tallies[firing.transition.index] as Tally;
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
    this.lineage?.finished(firing, result, produced);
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
  raise(firing: Firing, fault: string, tokens: readonly Token[], result?: Result<unknown>): void {
    this.lineage?.becameIncident(firing, result, fault);
    const { incidents, memory } = this;
    const before = incidents.bytes;
    incidents.raise(firing, fault, tokens);
    memory.fired(firing.transition, incidents.bytes - before);
  }

  /** Ends a step. */
  seal(): void {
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
}
