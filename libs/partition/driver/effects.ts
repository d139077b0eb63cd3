import { milliseconds } from '../../net/duration.js';
import { messageOf, refuse } from '../../net/errors.js';
import type { Model, TransitionModel } from '../../net/model.js';
import type { Mock, MockResult } from '../../net/scenario.js';
import type { Binding } from '../../net/transition.js';
import type { EffectContext, Result } from '../../net/transition-types.js';
import type { Firing } from '../firing.js';
import type { Clock } from './ports.js';

/** Runs a firing's effect and calls `done` once, never before it has returned. */
export type Effects = (firing: Firing, context: EffectContext, done: Done) => void;
type Done = (firing: Firing, result: Result<unknown>) => void;

const RESOLVED = Promise.resolve();

export class FiringEffectContext implements EffectContext {
  constructor(
    private readonly firing: Firing,
    private readonly partition: { idOf(firing: Firing): string },
  ) {}

  get signal(): AbortSignal {
    this.firing.controller ??= new AbortController();
    if (this.firing.cutShort) abort(this.firing);
    return this.firing.controller.signal;
  }

  get idempotencyKey(): string {
    return this.partition.idOf(this.firing);
  }
}

export function abort({ controller, cutShort }: Firing): void {
  controller?.abort(new DOMException(cutShort?.message, cutShort?.kind === 'timeout' ? 'TimeoutError' : 'AbortError'));
}

export const realEffects: Effects = (firing, context, done) => {
  const { transition, binding } = firing;
  const failed = (error: unknown) => done(firing, threw(error));
  try {
    Promise.resolve(transition.effect?.run(binding, context)).then(
      (value) => done(firing, { ok: true, value }),
      failed,
    );
  } catch (error) {
    queueMicrotask(() => failed(error));
  }
};

/** Effects that draw a scenario's mock results by weight. No real effect runs, so each needs a mock. */
export function mockedEffects(model: Model, mocks: readonly Mock[], clock: Clock, random: () => number): Effects {
  const mockOf = (transition: TransitionModel) =>
    mocks.find((mock) => (mock.transition as unknown) === transition.definition) ??
    refuse(`The scenario has no mock for the effect of '${transition.name}'. Add mock(transition, () => [{ value }]).`);
  const byTransition = model.transitions.map((transition) => transition.effect && mockOf(transition));
  return (firing, _context, done) => {
    const { result, ms } = draw(byTransition[firing.transition.index] as Mock, firing.binding, random);
    const finish = () => done(firing, result);
    if (ms > 0) clock.after(ms, finish);
    else void RESOLVED.then(finish);
  };
}

function draw(mock: Mock, binding: Binding, random: () => number): { result: Result<unknown>; ms: number } {
  try {
    const results = mock.results(binding);
    let left = 0;
    for (const { weight = 1 } of results) left += weight;
    left *= random();
    for (const mocked of results) {
      left -= mocked.weight ?? 1;
      if (left < 0) return { result: resultOf(mocked), ms: milliseconds(mocked.takes ?? 0) };
    }
    throw new Error('The mock offers no result with any weight');
  } catch (error) {
    return { result: threw(error), ms: 0 };
  }
}

function resultOf(mocked: MockResult<unknown>): Result<unknown> {
  if (!('error' in mocked)) return { ok: true, value: mocked.value };
  return { ok: false, error: { kind: mocked.kind ?? 'threw', message: mocked.error } };
}

function threw(error: unknown): Result<unknown> {
  return { ok: false, error: { kind: 'threw', message: messageOf(error) } };
}
