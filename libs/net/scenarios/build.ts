/** Calls a scenario's function with its parameters, and checks and compiles what that returns. */
import { checkFunction, isKind, isRecord, quoted } from '../checks.js';
import { PetrimeshError, refuse } from '../errors.js';
import { DEFAULT_LIMITS } from '../limits.js';
import type { Model, PlaceModel, TransitionModel } from '../model.js';
import { checkedMarking, modelOf, type Net } from '../net.js';
import type { Place } from '../place.js';
import { UpdateFunctions } from '../updates.js';
import { type Apart, type LeadsTo, resolvePromises } from './promises.js';
import type { MarkingView, Mock, Scenario, ScenarioDefinition } from './scenario.js';

export type MarkingTest = (marking: MarkingView) => boolean;

/** A scenario for one choice of parameters, ready to run, verify or simulate. */
export interface BuiltScenario {
  /** With the scenario's marking as its `initial`. */
  readonly model: Model;
  readonly mocks: readonly Mock[];
  readonly invariants: readonly (readonly [name: string, holds: MarkingTest])[];
  readonly done: MarkingTest | undefined;
  readonly promises: readonly (LeadsTo | Apart)[];
  readonly prompt: readonly (TransitionModel | PlaceModel)[];
}

/** A plain net counts as a scenario with its own `initial` and nothing else. */
export function buildScenario(subject: Scenario | Net, params: object = {}): BuiltScenario {
  const {
    net,
    marking,
    mocks = [],
    invariants = {},
    done,
    promises = {},
    prompt = [],
  } = definitionFor(subject, params);
  if (!Array.isArray(mocks)) refuse("A scenario's mocks must be a list, such as [mock(transition, () => [ … ])].");
  if (!isRecord(invariants)) refuse("Write a scenario's invariants as { 'what holds': (marking) => boolean }.");
  for (const [name, holds] of Object.entries(invariants)) checkFunction('A scenario', `invariant '${name}'`, holds);
  if (done !== undefined) checkFunction('A scenario', 'done', done);
  const model = modelOf(net);
  const initial = marking
    ? checkedMarking("A scenario's marking", marking).flatMap(({ place, values }) =>
        asStored(model.placeOf(place), values),
      )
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
    promises: resolvePromises(promises, model),
    prompt: Array.isArray(prompt) ? prompt.map(resolve) : refuseForeign(),
  };
}

/** Of a place with a default, only the tokens that differ from it are stored, and the place's register has their keys (S19). */
function asStored(place: PlaceModel, given: readonly unknown[]): Model['initial'] {
  if (!place.defaults) return [{ place, values: given }];
  const functions = new UpdateFunctions(DEFAULT_LIMITS, { now: 0 });
  const field = place.key as string;
  const all = functions.colours.placings(place, given);
  if (new Set(all.map(({ value }) => value[field])).size < all.length || all.some(({ delayMs }) => delayMs > 0))
    refuse(
      `A scenario's marking: '${place.name}' has a default, so give it one token for a key at most, and no delay (S19).`,
    );
  const values = all.map(({ value }) => value).filter((value) => !functions.isDefault(place, value));
  return [
    { place, values },
    { place: place.defaults.register, values: values.map((value) => ({ [field]: value[field] })) },
  ];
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
