/** Carries out a firing's update arcs (S19), and tells its parts when a try has begun and ended (S20). */
import type { Query } from '../../engine/search/query.js';
import type { Token } from '../../engine/token.js';
import type { Result } from '../../net/transition-types.js';
import { endingWith, heldBetweenTries, type PartsPuts, type Updated, type UpdateFunctions } from '../../net/updates.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Directory } from '../routing/directory.js';
import type { Firing } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { RunningFirings } from '../state/running-firings.js';

export class Updates {
  /** Firings whose effects have begun since the last step, and whose parts want to know. */
  private begun: Firing[] = [];

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly running: RunningFirings,
    private readonly dispatch: Dispatch,
    private readonly functions: UpdateFunctions,
    private readonly borrowed: Set<Token>,
  ) {}

  get busy(): boolean {
    return this.begun.length > 0;
  }

  /** Changes nothing yet. Throws what should become an incident. */
  compute({ transition, partial }: Query, { exposed }: Firing): Updated {
    return this.functions.update(transition, partial.values, exposed);
  }

  /** A borrowed token is replaced where it is, and goes back when the step ends. So one loan serves many firings. */
  apply(bound: readonly unknown[], { changes }: Updated): void {
    const { ledger } = this;
    for (const { arc, value } of changes) {
      const old = bound[arc.slot] as Token;
      const isOwn = this.directory.isOwn(arc.place, value);
      ledger.remove(old);
      const token = ledger.put(arc.place, value, ledger.marking.now, isOwn ? 'own' : 'borrowed') as Token;
      if (!isOwn) this.borrowed.add(token);
      if (ledger.observer) ledger.observe({ is: 'update', place: arc.place, from: old.value, to: value });
    }
  }

  launched(firing: Firing): void {
    if (firing.progress?.stage === 'started' && firing.transition.uses.some(({ use }) => use?.launched))
      this.begun.push(firing);
  }

  /** Most quick effects have ended by now, and so cost no second fact. A fault here comes up when the try ends. */
  step(): void {
    for (const firing of this.begun.length > 0 ? this.begun.splice(0) : []) {
      const { progress, transition, exposed, finished } = firing;
      if (finished || progress?.stage !== 'started') continue;
      const puts: PartsPuts = { placings: [], fault: undefined };
      this.functions.notify(transition.uses, progress.held, exposed, undefined, puts);
      if (puts.fault) continue;
      firing.progress = { ...progress, stage: 'launched' };
      this.ledger.record(this.running.startOf(firing));
      this.put(firing, puts);
    }
  }

  /** Puts what the parts have added up. Returns whether there was any. */
  flush(): boolean {
    const { sums } = this.functions;
    if (!sums.any) return false;
    this.put(undefined, { placings: sums.take(), fault: undefined });
    return true;
  }

  /** Gives the try's parts back. Returns why a part's function failed, if one did. */
  endTry(firing: Firing, result: Result<unknown>, isLast: boolean): string | undefined {
    const { progress, transition, exposed } = firing;
    if (!progress || transition.uses.length === 0) return undefined;
    const puts: PartsPuts = { placings: [], fault: undefined };
    if (progress.stage === 'started') this.functions.notify(transition.uses, progress.held, exposed, undefined, puts);
    this.functions.notify(endingWith(transition, isLast), progress.held, exposed, result, puts);
    if (progress.attempt > 1) firing.lastAttempt = progress.attempt;
    firing.progress = isLast
      ? undefined
      : { ...progress, stage: 'waiting', held: heldBetweenTries(transition, progress.held) };
    this.put(firing, puts);
    return puts.fault;
  }

  private put(firing: Firing | undefined, { placings }: PartsPuts): void {
    if (placings.length === 0) return;
    if (this.ledger.observer) this.ledger.observe({ is: 'put', placings });
    this.dispatch.put(placings, firing);
  }
}
