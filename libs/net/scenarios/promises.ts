/** What a scenario promises about whole runs, which no single marking shows: progress, and bounds on time. */
import { checkFunction, checkOptions, isKind, isRecord } from '../checks.js';
import { type Duration, milliseconds } from '../duration.js';
import { messageOf, refuse } from '../errors.js';
import type { Model, PlaceModel, TransitionModel, Value } from '../model.js';
import { definitionOf, type Place, type Scalar } from '../place.js';
import { isScalar } from '../tokens/colour.js';
import type { Binding } from '../transition.js';
import type { Transition } from '../transition-types.js';

/** Made by `leadsTo` or `apart`. */
export interface NetPromise {
  readonly kind: 'petrimesh.promise';
  resolve(name: string, model: Model): LeadsTo | Apart;
}

export interface LeadsTo {
  readonly is: 'leadsTo';
  readonly name: string;
  readonly from: PlaceModel;
  readonly to: readonly PlaceModel[];
  readonly withinMs: number | undefined;
  /** What the token is about, as JSON. Undefined if the promise is not about this token. */
  subjectOf(place: PlaceModel, value: Value): string | undefined;
}

export interface Apart {
  readonly is: 'apart';
  readonly name: string;
  readonly transition: TransitionModel;
  readonly spanMs: number;
  readonly limit: number;
  /** As JSON. Only starts of one group are compared. */
  groupOf(binding: Binding): string;
}

/** Each token that lands in `from` is followed by a put to one of `to`, of a token with the same value in the field `by`. */
export function leadsTo<From, const To extends readonly Place<unknown>[]>(
  from: Place<From>,
  to: To,
  options: { by: keyof From & string; when?: (token: From) => boolean; within?: Duration },
): NetPromise {
  checkOptions('leadsTo()', options, ['by', 'when', 'within']);
  const { by, when = () => true, within } = options;
  if (!Array.isArray(to) || to.length === 0) refuse('leadsTo(): the second argument is a list of one or more places.');
  if (typeof by !== 'string') refuse("leadsTo(): name the field that the tokens share, as in { by: 'id' }.");
  checkFunction('leadsTo()', 'when', when);
  const withinMs = within === undefined ? undefined : milliseconds(within);
  return {
    kind: 'petrimesh.promise',
    resolve(name, model) {
      const placeOf = (place: Place<unknown>) => model.placeOf(definitionOf(`The promise '${name}'`, place));
      const [source, targets] = [placeOf(from), to.map(placeOf)];
      if (source.archive || targets.includes(source))
        refuse(`The promise '${name}' must start at a place that is no archive, and lead to other places.`);
      const subjectOf = (place: PlaceModel, value: Value) => {
        if (place === source && !asked(name, () => when(value as From))) return undefined;
        if (!isScalar(value[by]))
          refuse(`The promise '${name}': a token of '${place.name}' has no string, number or boolean in '${by}'.`);
        return JSON.stringify(value[by]);
      };
      return { is: 'leadsTo', name, from: source, to: targets, withinMs, subjectOf };
    },
  };
}

/** No span shorter than `span` holds more than `limit` starts of the transition, among those with the same `by`. */
export function apart<B>(
  transition: Transition<B>,
  span: Duration,
  options: { by?: (binding: B) => Scalar; limit?: number } = {},
): NetPromise {
  checkOptions('apart()', options, ['by', 'limit']);
  const { by = () => '', limit = 1 } = options;
  if (!isKind(transition, 'transition')) refuse('apart(): the first argument must be a finished transition.');
  if (!Number.isInteger(limit) || limit < 1) refuse('apart(): the limit is a whole number, 1 or more.');
  checkFunction('apart()', 'by', by);
  const spanMs = milliseconds(span);
  return {
    kind: 'petrimesh.promise',
    resolve: (name, { transitions }) => ({
      is: 'apart',
      name,
      transition:
        transitions.find(({ definition }) => (definition as unknown) === transition) ??
        refuse(`The promise '${name}' is about '${transition.name}', which is not a transition of the scenario's net.`),
      spanMs,
      limit,
      groupOf(binding) {
        const group = asked(name, () => by(binding as B));
        if (!isScalar(group)) refuse(`The promise '${name}': \`by\` must return a string, number or boolean.`);
        return JSON.stringify(group);
      },
    }),
  };
}

export function resolvePromises(promises: unknown, model: Model): (LeadsTo | Apart)[] {
  if (!isRecord(promises) || !Object.values(promises).every((each) => isKind(each, 'promise')))
    refuse("Write a scenario's promises as { 'what holds': leadsTo(…) } or { 'what holds': apart(…) }.");
  return Object.entries(promises as Record<string, NetPromise>).map(([name, each]) => each.resolve(name, model));
}

/** A mistake in a promise is the scenario's, and must not look like an incident of the net. */
function asked<T>(name: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    return refuse(`The promise '${name}' threw: ${messageOf(error)}`);
  }
}
