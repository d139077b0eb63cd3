/** Firings between two tries (S21). Each keeps its tokens, and has a delayed ticket that a transition of its own takes. */
import type { Query } from '../../engine/search/query.js';
import { Token } from '../../engine/token.js';
import type { Dispatch } from '../messaging/dispatch.js';
import { Firing } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Progress } from '../stored/facts.js';

export class Retries {
  constructor(
    private readonly ledger: Ledger,
    private readonly running: RunningFirings,
    private readonly dispatch: Dispatch,
  ) {}

  /** Returns the `Firing` for the next try. It is a new one, since the last try's effect may still be running. */
  postpone(last: Firing, delayMs: number, attempt: number, crashes: number): Firing {
    const { ledger, running } = this;
    const { transition, binding } = last;
    const next = new Firing(last.number, transition, binding, last.taken);
    if (last.startedAt !== undefined) next.startedAt = last.startedAt;
    if (last.exposesCopies) next.protectBytes();
    next.progress = { attempt, stage: 'waiting', held: last.progress?.held ?? {} };
    running.replace(last, next);
    running.setCrashes(next, crashes, false);
    const { place, ticketFor } = transition.tickets as NonNullable<typeof transition.tickets>;
    const placings = [{ place, value: ticketFor(running.idOf(next), binding), delayMs }];
    ledger.observe({ is: 'wait', firing: running.idOf(next), isWaiting: true });
    ledger.observe({ is: 'put', placings });
    this.dispatch.put(placings, next);
    return next;
  }

  /** The firing whose ticket the query has found. There is none if a migration has ended it. */
  firingOf({ partial }: Query): Firing | undefined {
    return this.running.waiting.get((partial.tokens[0] as Token).value.firing as string);
  }

  resume(firing: Firing, held: Progress['held']): void {
    const { ledger, running } = this;
    running.resume(firing, { attempt: firing.attempt, stage: 'started', held });
    ledger.record(running.startOf(firing));
    ledger.observe({ is: 'wait', firing: running.idOf(firing), isWaiting: false });
    ledger.work.launches.push(firing);
  }

  /** For one that ends while it waits. */
  dropTicket(firing: Firing): void {
    const { ledger } = this;
    const place = firing.transition.tickets?.place;
    const ticket =
      place &&
      ledger.marking
        .stock(place)
        .indexOn(['firing'])
        .findEqual({ firing: this.running.idOf(firing) });
    if (!(ticket instanceof Token) || ticket.state === 'locked') return;
    ledger.remove(ticket);
    ledger.observe({ is: 'drop', token: ticket });
  }
}
