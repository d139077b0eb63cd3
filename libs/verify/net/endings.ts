/** The ways in which a running effect can end. */
import { isDeepStrictEqual } from 'node:util';
import { milliseconds } from '../../net/duration.js';
import type { ArcModel } from '../../net/model.js';
import { mockResults, resultOf } from '../../net/scenarios/mocks.js';
import type { Mock } from '../../net/scenarios/scenario.js';
import type { EffectError, Result } from '../../net/transition-types.js';
import { cancelledBy, INTERRUPTED, timedOut, timeoutOf } from '../../partition/state/firing.js';
import type { Match } from './match.js';

export interface Ending {
  readonly result: Result<unknown>;
  /** No run of the scenario has it: it is a failure that `verify` adds, or a result with no weight. So it is no way to an end. */
  isAdded: boolean;
  /** How long after the start it can come. Empty if at any time. */
  readonly afterMs: number[];
}

const BY_OPERATOR: EffectError = { kind: 'cancelled', message: 'The firing was cancelled' };
const THREW: EffectError = { kind: 'threw', message: 'The effect threw' };

/** Every mock result, and each kind of failure that may happen and that the mock does not offer. */
export function endingsOf(match: Match, mock: Mock, cancelled: readonly ArcModel[], isWaiting: boolean): Ending[] {
  const { transition, binding } = match;
  const failure = (error: EffectError, isAdded = true, afterMs: number[] = []): Ending => ({
    result: { ok: false, error },
    isAdded,
    afterMs,
  });
  if (isWaiting)
    return cancelled.length > 0 ? cancelled.map((arc) => failure(cancelledBy(arc), false)) : [failure(BY_OPERATOR)];

  const timeoutMs = timeoutOf(transition, binding);
  // Then a time-out or a cancellation reaches the outputs only when the effect has ended, and a mock never ends early (S9).
  const isHeld = transition.effect?.holdUntilEnded === true;
  const mocked = (cancelled.length > 0 && !isHeld ? [] : mockResults(mock, binding)).map((each) => ({
    result: resultOf(each),
    ms: milliseconds(each.takes ?? 0),
    isDrawn: each.weight !== 0,
  }));
  const drawnMs = mocked.flatMap(({ ms, isDrawn }) => (isDrawn ? ms : []));
  const lateMs = drawnMs.filter((ms) => ms >= timeoutMs);
  const endings: Ending[] = [];
  for (const { result, ms, isDrawn } of cancelled.length > 0 ? [] : mocked) {
    const ending = endings.find((each) => isDeepStrictEqual(each.result, result)) ?? {
      result,
      isAdded: true,
      afterMs: [],
    };
    if (!endings.includes(ending)) endings.push(ending);
    ending.isAdded &&= !isDrawn || ms >= timeoutMs;
    ending.afterMs.push(ms);
  }
  const failures =
    cancelled.length > 0
      ? cancelled.map((arc) => failure(cancelledBy(arc), false, drawnMs))
      : [failure(THREW), failure(BY_OPERATOR)];
  if (timeoutMs < Infinity)
    failures.push(
      failure(timedOut(timeoutMs), lateMs.length === 0, isHeld && lateMs.length > 0 ? lateMs : [timeoutMs]),
    );
  if (transition.effect?.onInterrupt === 'fail') failures.push(failure(INTERRUPTED));
  const kindOf = ({ result }: Ending) => !result.ok && result.error.kind;
  return [...endings, ...failures.filter((each) => !each.isAdded || !endings.map(kindOf).includes(kindOf(each)))];
}
