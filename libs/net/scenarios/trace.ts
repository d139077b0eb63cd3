/** Steps and failures, as the verifier and the simulator report them. */
import { inspect } from 'node:util';
import type { TransitionModel, Value } from '../model.js';
import type { Placing } from '../tokens/colour.js';
import type { Binding } from '../transition.js';
import type { Result } from '../transition-types.js';

export interface Step {
  /** `fire` is a whole firing; one with an effect has a `start` and a `finish`. `deliver` ends a put's transit, or lets time pass. */
  readonly is: 'fire' | 'start' | 'finish' | 'deliver';
  readonly transition?: string;
  readonly text: string;
  /** By arc. Tokens are written as JavaScript. */
  readonly binding?: Readonly<Record<string, string>>;
  readonly outcome?: string;
  readonly puts?: readonly string[];
  readonly incident?: string;
}

export interface Violation {
  readonly kind: 'deadlock' | 'invariant' | 'incident' | 'endless';
  /** An invariant's or a promise's own name, `deadlock`, `endless`, `incident in TRANSITION` or `impure code in TRANSITION`. */
  readonly name: string;
  readonly message: string;
  readonly trace: readonly Step[];
}

/** A violation without the trace that leads to it. */
export type Flaw = Omit<Violation, 'trace'>;

export function incidentIn({ name }: TransitionModel, cause: string): Flaw {
  return { kind: 'incident', name: `incident in ${name}`, message: `'${name}' raises an incident. ${cause}` };
}

export function show(value: unknown): string {
  return inspect(value, {
    depth: null,
    breakLength: Infinity,
    compact: true,
    maxArrayLength: null,
    maxStringLength: null,
  });
}

/** Exactly, in the largest unit that divides it. */
export function showSpan(ms: number): string {
  const units = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000 });
  const [unit, size] = units.find(([, each]) => ms >= each && ms % each === 0) ?? ['ms', 1];
  return `${ms / size} ${unit}`;
}

/** A string that is equal for two tokens exactly when they hold the same data. */
export function fingerprint(value: Value): string {
  return JSON.stringify(value, (_, item) => {
    if (typeof item !== 'object' || item === null || Array.isArray(item)) return item;
    // No token may have a field of this name, so bytes cannot be confused with an object.
    if (item instanceof Uint8Array) return { ['__proto__']: Buffer.from(item).toString('base64') };
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

export function showPuts(placings: readonly Pick<Placing, 'place' | 'value'>[]): string[] {
  return placings.map(({ place, value }) => `${place.name} ${show(value)}`);
}

export function firingStep(
  is: Exclude<Step['is'], 'deliver'>,
  { name }: TransitionModel,
  binding: Binding,
  result?: Result<unknown>,
): Step {
  const ending = result?.ok
    ? `returns ${show(result.value)}`
    : `fails (${result?.error.kind}: ${result?.error.message})`;
  const text = `${name} ${{ fire: 'fires', start: 'starts', finish: ending }[is]}`;
  const shown = Object.entries(binding).map(([arc, tokens]) => [arc, show(tokens)]);
  return { is, transition: name, text, binding: Object.fromEntries(shown) };
}
