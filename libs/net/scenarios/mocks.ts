/** The results that a scenario's mocks give in place of real effects. */
import { checkOptions, isRecord } from '../checks.js';
import { milliseconds } from '../duration.js';
import { messageOf, refuse } from '../errors.js';
import type { TransitionModel } from '../model.js';
import type { Binding } from '../transition.js';
import type { Result } from '../transition-types.js';
import type { Mock, MockResult } from './scenario.js';

/** No real effect runs in a scenario, so each needs a mock. */
export function mockOf(mocks: readonly Mock[], transition: TransitionModel): Mock {
  return (
    mocks.find((mock) => (mock.transition as unknown) === transition.definition) ??
    refuse(
      `There is no mock for the effect of '${transition.name}'. Give a scenario mocks: [mock(transition, () => [{ value }])].`,
    )
  );
}

/** Calls a mock and checks its results. A mistake in it is a definition error, and must not look like a failed effect. */
export function mockResults({ transition, results }: Mock, binding: Binding): readonly MockResult<unknown>[] {
  try {
    const list = results(binding);
    if (!Array.isArray(list) || !list.every((each) => isRecord(each) && ('value' in each || 'error' in each))) {
      throw new Error('It must return a list such as [{ value }, { error: "why" }].');
    }
    for (const result of list) {
      checkOptions('A result', result, [
        'value',
        'error',
        'kind',
        'name',
        'code',
        'cause',
        'retryAfterMs',
        'weight',
        'takes',
      ]);
      const { weight = 1, takes = 0 } = result as MockResult<unknown>;
      if (!(weight >= 0 && weight < Infinity)) throw new Error('A weight is a number, 0 or more.');
      milliseconds(takes);
    }
    if (list.every(({ weight }) => weight === 0)) throw new Error('It offers no result with any weight.');
    return list;
  } catch (error) {
    return refuse(`The mock of '${transition.name}' failed: ${messageOf(error)}`);
  }
}

export function resultOf(mocked: MockResult<unknown>): Result<unknown> {
  if (!('error' in mocked)) return { ok: true, value: mocked.value };
  const { error: message, kind = 'threw', weight: _, takes: __, ...details } = mocked;
  return { ok: false, error: { kind, message, ...details } };
}

/** One result by weight, and how long it takes. */
export function drawResult(
  mock: Mock,
  binding: Binding,
  random: () => number,
): { result: Result<unknown>; ms: number } {
  const results = mockResults(mock, binding);
  let left = random() * results.reduce((sum, { weight = 1 }) => sum + weight, 0);
  const drawn = results.find(({ weight = 1 }) => {
    left -= weight;
    return left < 0;
  });
  const mocked = drawn ?? (results.at(-1) as MockResult<unknown>);
  return { result: resultOf(mocked), ms: milliseconds(mocked.takes ?? 0) };
}
