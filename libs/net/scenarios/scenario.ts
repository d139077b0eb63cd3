import { checkFunction, checkOptions, isKind, isRecord } from '../checks.js';
import type { Duration } from '../duration.js';
import { refuse } from '../errors.js';
import type { Net } from '../net.js';
import type { Frozen, Place, Tokens } from '../place.js';
import type { Binding, TransitionDefinition } from '../transition.js';
import type { EffectError, Transition } from '../transition-types.js';
import type { NetPromise } from './promises.js';

export type MockResult<V> = ({ value: V } | ({ error: string } & Partial<Omit<EffectError, 'message'>>)) & {
  weight?: number;
  takes?: Duration;
};

export interface Mock {
  readonly transition: Transition;
  readonly results: (binding: Binding) => readonly MockResult<unknown>[];
}

/** What an effect may return. A run draws one by weight. */
export function mock<B, V, const R extends readonly MockResult<Frozen<V>>[]>(
  transition: Transition<B, V>,
  results: (binding: B) => R,
): Mock {
  if (!isKind(transition, 'transition')) refuse('mock(): the first argument must be a finished transition.');
  const where = `The mock of '${transition.name}'`;
  if (!(transition as unknown as TransitionDefinition).effect) refuse(`${where}: it has no effect. Remove the mock.`);
  checkFunction(where, 'the list of results', results);
  return { transition, results: results as unknown as Mock['results'] };
}

export interface MarkingView {
  /** Unlocked tokens in the place, delayed ones included. */
  in<T>(place: Place<T>): readonly T[];
  /** Those, plus its tokens locked by running firings, plus tokens in transit to it. */
  all<T>(place: Place<T>): readonly T[];
  running<B>(transition: Transition<B>): readonly B[];
}

/** What a scenario's function returns for one choice of parameters. */
export interface ScenarioDefinition {
  net: Net;
  /** Replaces the net's `initial`. */
  marking?: readonly Tokens[];
  mocks?: readonly Mock[];
  invariants?: Record<string, (marking: MarkingView) => boolean>;
  /** Tells a proper end from a deadlock. Without it every dead marking is a deadlock. */
  done?: (marking: MarkingView) => boolean;
  /** Made with `leadsTo` and `apart`. Those with a time are checked by `verify` only with `timed`. */
  promises?: Record<string, NetPromise>;
  /** Narrows `verify`: these transitions fire as soon as they can, the earlier first, and puts to these places take no time. */
  prompt?: readonly (Transition | Place<unknown>)[];
}

export interface Scenario<P extends object = object> {
  readonly kind: 'petrimesh.scenario';
  readonly params: P;
  build(params: P): ScenarioDefinition;
}

/** A net with a marking and mocked effects, sized by parameters that `--set` can change. */
export function scenario<P extends object>(params: P, build: (params: P) => ScenarioDefinition): Scenario<P> {
  if (!isRecord(params)) refuse('scenario(): the first argument is an object of parameters; {} for none.');
  checkFunction('scenario()', 'the second argument', build);
  return Object.freeze({
    kind: 'petrimesh.scenario',
    params,
    build(given: P) {
      const definition = build(given);
      checkOptions('A scenario', definition, ['net', 'marking', 'mocks', 'invariants', 'done', 'promises', 'prompt']);
      if (!isKind(definition.net, 'net')) refuse('A scenario must return { net }, made with net(name, { … }).');
      return definition;
    },
  });
}
