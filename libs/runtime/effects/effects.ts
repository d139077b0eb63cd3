import { detailsOf } from '../../net/errors.js';
import type { Model } from '../../net/model.js';
import { drawResult, mockOf } from '../../net/scenarios/mocks.js';
import type { Mock } from '../../net/scenarios/scenario.js';
import type { EffectContext, Result, TryContext } from '../../net/transition-types.js';
import type { Firing } from '../../partition/state/firing.js';
import type { Clock } from '../clock.js';

/** Runs a firing's effect and calls `done` once, never before it has returned. */
export type Effects = (firing: Firing, context: EffectContext, done: Done) => void;
type Done = (firing: Firing, result: Result<unknown>) => void;

const RESOLVED = Promise.resolve();

export class FiringEffectContext implements TryContext {
  constructor(
    private readonly firing: Firing,
    private readonly partition: { idOf(firing: Firing): string },
  ) {}

  get signal(): AbortSignal {
    this.firing.controller ??= new AbortController();
    if (this.firing.cutShort) abort(this.firing);
    return this.firing.controller.signal;
  }

  get attempt(): number {
    return this.firing.attempt;
  }

  get idempotencyKey(): string {
    return this.partition.idOf(this.firing);
  }
}

export function abort({ controller, cutShort }: Firing): void {
  controller?.abort(new DOMException(cutShort?.message, cutShort?.kind === 'timeout' ? 'TimeoutError' : 'AbortError'));
}

export const realEffects: Effects = (firing, context, done) => {
  const { transition, exposed } = firing;
  const failed = (thrown: unknown) => {
    firing.thrown = thrown;
    done(firing, { ok: false, error: { kind: 'threw', ...detailsOf(thrown) } });
  };
  try {
    Promise.resolve(transition.effect?.run(exposed, context)).then(
      (value) => done(firing, { ok: true, value }),
      failed,
    );
  } catch (error) {
    queueMicrotask(() => failed(error));
  }
};

/** Effects that draw a scenario's mock results by weight. A mock that fails throws, and so stops the partition. */
export function mockedEffects(model: Model, mocks: readonly Mock[], clock: Clock, random: () => number): Effects {
  const byTransition = model.transitions.map((transition) => transition.effect && mockOf(mocks, transition));
  return (firing, _context, done) => {
    const { result, ms } = drawResult(byTransition[firing.transition.index] as Mock, firing.binding, random);
    const finish = () => done(firing, result);
    if (ms > 0) clock.after(ms, finish);
    else void RESOLVED.then(finish);
  };
}
