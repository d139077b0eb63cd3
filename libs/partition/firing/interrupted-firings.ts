import { forEach, type Sliced } from '../../engine/slices.js';
import type { Token } from '../../engine/token.js';
import type { Model, PlaceModel, TransitionModel } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import type { Message, Named } from '../messaging/messages.js';
import type { Ownership } from '../routing/ownership.js';
import { Firing } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { DurableState } from '../stored/durable-state.js';
import type { AnyFact } from '../stored/facts.js';
import type { Firings } from './firings.js';
import type { Reruns } from './reruns.js';

/**
 * Firings that a crash or a move has interrupted. Their tokens are in the marking, locked. Each waits here until all of
 * its key has arrived, and is then run again or failed, as its `onInterrupt` says (S9).
 */
export class InterruptedFirings {
  private waiting: Firing[] = [];

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly ownership: Ownership,
    private readonly running: RunningFirings,
    private readonly firings: Firings,
    private readonly reruns: Reruns,
  ) {}

  /** Adds those that were running when the last owner stopped, and returns them. */
  *restore(durable: DurableState): Sliced<Firing[]> {
    const tokenOf = (place: PlaceModel, id: number) => this.ledger.marking.stock(place).get(id);
    yield* forEach(durable.firings, ([number, stored]) => {
      const transition = this.model.transitions.find(({ id }) => id === stored.transition) as TransitionModel;
      if (stored.id) this.running.keepId(number, stored.id);
      const firing = Firing.rebuilt(number, transition, stored.binding, tokenOf);
      firing.crashes = stored.crashes;
      firing.alone = stored.alone;
      firing.cutShort = stored.stopping;
      firing.progress = stored.progress && revive(stored.progress);
      this.waiting.push(firing);
    });
    return this.waiting;
  }

  /** Adds one from its key's old owner. `taken` are its tokens, which have landed here, by the ids that they had there. */
  adopt(
    { id, binding, progress }: Named<Message, 'firing'>,
    transition: TransitionModel,
    taken: ReadonlyMap<number, Token>,
  ): void {
    const firing = Firing.rebuilt(this.ledger.nextFiring++, transition, binding, (_, old) => taken.get(old));
    firing.progress = progress && revive(progress);
    this.running.keepId(firing.number, id);
    this.waiting.push(firing);
    this.running.setCrashes(firing, 0, false);
  }

  /** Goes on with those whose keys are whole here. */
  resume(): void {
    const ready = new Set(this.waiting.filter(({ key }) => this.ownership.awaitedFor(key) === undefined));
    this.waiting = this.waiting.filter((firing) => !ready.has(firing));
    for (const firing of ready) this.firings.run(firing);
    this.reruns.add([...ready].filter((firing) => this.firings.prepareRerun(firing, this.reruns.isSuspect(firing))));
  }

  snapshot(): AnyFact[] {
    return this.waiting.map((firing) => this.running.startOf(firing));
  }
}
