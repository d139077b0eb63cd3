import { invariant } from '../../net/errors.js';
import type { Model, TransitionModel, Value } from '../../net/model.js';
import { type AnyFact, Fact, type Progress } from '../stored/facts.js';
import type { Firing } from './firing.js';
import type { Ledger } from './ledger.js';

/** A Firing with its binding, its promise and a small effect's variables. */
const FIRING_BYTES = 700;

/** The firings that have started and not finished, and the facts that say so. */
export class RunningFirings {
  /** In no order. It is not a Set, because V8 keeps the deleted members of a busy Set alive until a full collection. */
  readonly all: Firing[] = [];
  /** By id: those of them that wait for another try. They count towards no `concurrency`. */
  readonly waiting = new Map<string, Firing>();
  /** The memory that they are estimated to take. */
  bytes = 0;
  /** By transition index. */
  private readonly counts: number[];
  /** The numbers of those that have stopped running in this step. */
  private stopped: number[] = [];
  /** By number: the ids of firings that started in another partition. A firing keeps its id, which is its idempotency key. */
  private readonly foreignIds = new Map<number, string>();

  constructor(
    model: Model,
    private readonly ledger: Ledger,
    private readonly partitionId: string,
  ) {
    this.counts = model.transitions.map(() => 0);
  }

  /** How many have an effect that runs, or is about to. */
  get active(): number {
    return this.all.length - this.waiting.size;
  }

  countOf({ index }: TransitionModel): number {
    return this.counts[index] as number;
  }

  add(firing: Firing): void {
    firing.position = this.all.push(firing) - 1;
    firing.bytes = FIRING_BYTES;
    // What it has read is logged by value, so after a restart each firing has a copy of its own.
    for (const { kind, place, as } of firing.transition.arcs)
      if (kind === 'read') firing.bytes += this.ledger.marking.bytesFor(place, firing.binding[as] as Value);
    this.bytes += firing.bytes;
    if (firing.isWaiting) this.waiting.set(this.idOf(firing), firing);
    else (this.counts[firing.transition.index] as number)++;
  }

  remove(firing: Firing): void {
    this.drop(firing);
    this.stopped.push(firing.number);
  }

  /** For the same firing's next try. */
  replace(last: Firing, next: Firing): void {
    this.drop(last);
    this.add(next);
  }

  resume(firing: Firing, progress: Progress): void {
    this.waiting.delete(this.idOf(firing));
    (this.counts[firing.transition.index] as number)++;
    firing.progress = progress;
  }

  private drop(firing: Firing): void {
    invariant(this.all[firing.position] === firing, 'a firing finishes once');
    firing.finished = true;
    this.bytes -= firing.bytes;
    const last = this.all.pop() as Firing;
    last.position = firing.position;
    if (last !== firing) this.all[last.position] = last;
    if (!(this.waiting.size > 0 && this.waiting.delete(this.idOf(firing))))
      (this.counts[firing.transition.index] as number)--;
  }

  idOf({ number }: Pick<Firing, 'number'>): string {
    return this.foreignIds.get(number) ?? `${this.partitionId}-${number}`;
  }

  keepId(number: number, id: string): void {
    this.foreignIds.set(number, id);
  }

  forgetId({ number }: Firing): void {
    if (this.foreignIds.size > 0) this.foreignIds.delete(number);
  }

  /** Logs what the next owner is to know of the firing if this one dies. */
  setCrashes(firing: Firing, crashes: number, alone: boolean): void {
    firing.crashes = crashes;
    firing.alone = alone;
    this.ledger.record(this.startOf(firing));
  }

  startOf({ number, transition, stored, crashes, alone, cutShort, progress }: Firing): AnyFact {
    const id = this.foreignIds.get(number);
    const fact = [Fact.Start, number, transition.index, stored, id, crashes, alone, cutShort] as const;
    return progress ? [...fact, progress] : fact;
  }

  /** Ends a step. */
  seal(): void {
    if (this.stopped.length > 0) this.ledger.record([Fact.Finish, this.stopped]);
    this.stopped = [];
  }
}
