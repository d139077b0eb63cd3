/** Calls a scenario's function with its parameters, and checks and compiles what that returns. */
import { checkFunction, checkOptions, isKind, isRecord, quoted } from '../checks.js';
import { milliseconds } from '../duration.js';
import { isPetrimeshError, messageOf, PetrimeshError, refuse } from '../errors.js';
import type { Model, PlaceModel, TransitionModel, Value } from '../model.js';
import { checkedMarking, modelOf, type Net } from '../net.js';
import { definitionOf, type Place } from '../place.js';
import type { Binding } from '../transition.js';
import type { Result } from '../transition-types.js';
import type { MarkingView, Mock, MockResult, Scenario, ScenarioDefinition } from './scenario.js';

type Test = (marking: MarkingView) => boolean;

/** A scenario for one choice of parameters, ready to run, verify or simulate. */
export interface Setting {
  /** With the scenario's marking as its `initial`. */
  readonly model: Model;
  readonly mocks: readonly Mock[];
  readonly invariants: readonly (readonly [name: string, holds: Test])[];
  readonly done: Test | undefined;
  readonly prompt: readonly (TransitionModel | PlaceModel)[];
}

/** A plain net counts as a scenario with its own `initial` and nothing else. */
export function settingOf(subject: Scenario | Net, params: object = {}): Setting {
  const { net, marking, mocks = [], invariants = {}, done, prompt = [] } = definitionFor(subject, params);
  if (!Array.isArray(mocks)) refuse("A scenario's mocks must be a list, such as [mock(transition, () => [ … ])].");
  if (!isRecord(invariants)) refuse("Write a scenario's invariants as { 'what holds': (marking) => boolean }.");
  for (const [name, holds] of Object.entries(invariants)) checkFunction('A scenario', `invariant '${name}'`, holds);
  if (done !== undefined) checkFunction('A scenario', 'done', done);
  const model = modelOf(net);
  const initial = marking
    ? checkedMarking("A scenario's marking", marking).map(({ place, values }) => ({
        place: model.placeOf(place),
        values,
      }))
    : model.initial;
  const refuseForeign = () => refuse("A scenario's prompt must be a list of its net's own transitions and places.");
  const resolve = (given: unknown) =>
    isKind(given, 'place')
      ? model.placeOf(given as Place<unknown>)
      : (model.transitions.find(({ definition }) => definition === given) ?? refuseForeign());
  return {
    model: { ...model, initial },
    mocks,
    invariants: Object.entries(invariants),
    done,
    prompt: Array.isArray(prompt) ? prompt.map(resolve) : refuseForeign(),
  };
}

function definitionFor(subject: Scenario | Net, params: object): ScenarioDefinition {
  const scenario = isKind(subject, 'scenario') ? (subject as Scenario) : undefined;
  const known = Object.keys(scenario?.params ?? {});
  const unknown = Object.keys(params).filter((name) => !known.includes(name));
  if (unknown.length > 0) {
    throw new PetrimeshError('input', `There is no parameter ${quoted(unknown)}. Use one of: ${quoted(known)}.`);
  }
  return scenario ? scenario.build({ ...scenario.params, ...params }) : { net: subject as Net };
}

/** No real effect runs in a scenario, so each needs a mock. */
export function mockOf(mocks: readonly Mock[], transition: TransitionModel): Mock {
  return (
    mocks.find((mock) => (mock.transition as unknown) === transition.definition) ??
    refuse(
      `There is no mock for the effect of '${transition.name}'. Give a scenario mocks: [mock(transition, () => [{ value }])].`,
    )
  );
}

/**
 * Calls a mock and checks its results. A mistake in it is a definition error, and must not look like a failed effect.
 */
export function mockResults({ transition, results }: Mock, binding: Binding): readonly MockResult<unknown>[] {
  try {
    const list = results(binding);
    if (!Array.isArray(list) || !list.every((each) => isRecord(each) && ('value' in each || 'error' in each))) {
      throw new Error('It must return a list such as [{ value }, { error: "why" }].');
    }
    for (const result of list) {
      checkOptions('A result', result, ['value', 'error', 'kind', 'name', 'code', 'cause', 'weight', 'takes']);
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

/** Gives one marking of the whole net to a `MarkingChecker`. Each list is a new one, which the caller may keep. */
export interface MarkingSource {
  /** As `MarkingView.in`; or with `all`, as `MarkingView.all`. */
  tokens(place: PlaceModel, all: boolean): Value[];
  running(transition: TransitionModel): Binding[];
}

/** Checks a marking against a scenario's invariants and its `done`. */
export class MarkingChecker {
  private readonly view: MarkingView;

  constructor(
    private readonly setting: Setting,
    source: MarkingSource,
  ) {
    const { model } = setting;
    const places = new Map<Place<unknown>, PlaceModel>();
    const placeOf = (place: Place<unknown>) => {
      if (!places.has(place)) places.set(place, model.placeOf(definitionOf("A scenario's marking", place)));
      return places.get(place) as PlaceModel;
    };
    const transitions = new Map<unknown, TransitionModel>(model.transitions.map((each) => [each.definition, each]));
    const refuseForeign = (name: string) =>
      refuse(`Net '${model.name}' has no transition '${name}'. Pass the very one.`);
    this.view = {
      in: (place) => source.tokens(placeOf(place), false) as never,
      all: (place) => source.tokens(placeOf(place), true) as never,
      running: (transition) => source.running(transitions.get(transition) ?? refuseForeign(transition?.name)) as never,
    };
  }

  /** Why the invariant is broken, if it is. */
  whyBroken([name, holds]: Setting['invariants'][number]): string | undefined {
    const verdict = this.ask(name, holds);
    return verdict === true ? undefined : `The invariant '${name}' ${verdict ? `threw: ${verdict}` : 'is broken'}.`;
  }

  /** Why the marking is no proper end, if it is not. */
  whyNotDone(): string | undefined {
    if (!this.setting.done) return 'the scenario has no `done` to accept it';
    const verdict = this.ask('done', this.setting.done);
    return verdict === true ? undefined : `\`done\` ${verdict ? `threw: ${verdict}` : 'does not accept it'}`;
  }

  /** Returns the test's verdict, or the message of what it threw. */
  private ask(name: string, test: Test): boolean | string {
    let verdict: unknown;
    try {
      verdict = test(this.view);
    } catch (error) {
      if (isPetrimeshError(error)) throw error;
      return messageOf(error);
    }
    // Anything else is refused, since a promise or a list is truthy and would always pass.
    if (typeof verdict === 'boolean') return verdict;
    if (verdict instanceof Promise) verdict.catch(() => {});
    return refuse(`The scenario's '${name}' must return true or false, at once.`);
  }
}
