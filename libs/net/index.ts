/** The API for writing nets. */
export { type Duration, milliseconds } from './duration.js';
export { type ErrorCode, PetrimeshError } from './errors.js';
export type { RetryOptions } from './flatten/retry.js';
export { type Subnet, subnet } from './flatten/subnet.js';
export type { Part, Use, UseContext, UseOptions } from './flatten/use.js';
export { type Migration, migration } from './migration.js';
export { type Configurable, compose, configurable, type Net, net } from './net.js';
export {
  after,
  type Field,
  type Frozen,
  type Many,
  many,
  type OwnKey,
  ownKey,
  type Place,
  type PlaceOptions,
  place,
  type Timed,
  type Tokens,
  tokens,
} from './place.js';
export { atMost } from './scenarios/at-most.js';
export { apart, leadsTo, type NetPromise } from './scenarios/promises.js';
export { type MarkingView, type Mock, type MockResult, mock, type Scenario, scenario } from './scenarios/scenario.js';
export { transition } from './transition.js';
export type {
  EffectContext,
  EffectError,
  EffectOptions,
  FiringContext,
  Result,
  Transition,
  TryContext,
} from './transition-types.js';
