/** Checks data against a place's colour (its schema). All data that becomes a token passes through here (S1). */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord } from '../checks.js';
import { messageOf, PetrimeshError } from '../errors.js';
import type { Limits } from '../limits.js';
import type { PlaceModel, Value } from '../model.js';
import { DELAY, type Scalar, type Timed } from '../place.js';
import { Copier, sameData, TokenFlaw } from './plain.js';

/** A checked token on its way to a place. */
export interface Placing {
  readonly place: PlaceModel;
  readonly value: Value;
  readonly delayMs: number;
  /** Set by the partition, while history or tracing is on. */
  origin?: string;
}

export function isScalar(value: unknown): value is Scalar {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean';
}

export function isTimed(put: unknown): put is Timed<unknown> {
  return typeof put === 'object' && put !== null && (put as Timed<unknown>)[DELAY] !== undefined;
}

/** Checks candidates against their places' colours, and makes the frozen copies that become tokens. */
export class Colours {
  private readonly copier: Copier;

  constructor(limits: Limits) {
    this.copier = new Copier(limits);
  }

  /** Roughly what the token last admitted will take in the log. */
  get bytes(): number {
    return this.copier.bytes;
  }

  /** Checks a token that may be wrapped in `after`. */
  placing(place: PlaceModel, put: unknown): Placing {
    if (!isTimed(put)) return { place, value: this.admit(place, put), delayMs: 0 };
    return { place, value: this.admit(place, put.token), delayMs: put[DELAY] };
  }

  placings(place: PlaceModel, puts: readonly unknown[]): Placing[] {
    return checkEach(puts, (put) => this.placing(place, put));
  }

  /** Returns the colour's output, copied and frozen. Errors name the place and the field, never the data. */
  admit(place: PlaceModel, candidate: unknown): Value {
    let value: unknown;
    try {
      value = this.copier.copy(parse(place.colour, candidate));
      if (!isRecord(value) || value instanceof Uint8Array) throw new TokenFlaw('must be an object. Wrap it in one');
      // A token must pass its colour again unchanged (S1). That needs checking only if the first pass changed it.
      if (this.copier.altered || !sameData(value, candidate)) checkStable(place.colour, value);
    } catch (error) {
      throw refusal(place.name, error);
    }
    return readmit(place, value);
  }
}

/** For a value that has passed the place's colour already: checks only that the fields used as keys or in joins are scalars. */
export function readmit(place: PlaceModel, value: Value): Value {
  for (const field of place.scalars) if (!isScalar(value[field])) throw refusal(place.name, notScalar(field, value));
  return value;
}

/** Checks a list of tokens. The error for a wrong one says which it is. */
export function checkEach<T>(tokens: readonly unknown[], check: (token: unknown) => T): T[] {
  return tokens.map((token, i) => {
    try {
      return check(token);
    } catch (error) {
      throw new PetrimeshError('input', `Token ${i + 1} of ${tokens.length}: ${messageOf(error)}`);
    }
  });
}

export function refusal(place: string, error: unknown): PetrimeshError {
  const flaw = error instanceof TokenFlaw ? error : new TokenFlaw(`made its colour throw: ${messageOf(error)}`);
  const subject = flaw.path.length > 0 ? `field '${pathText(flaw.path)}'` : 'the token';
  return new PetrimeshError('input', `Place '${place}' refuses a token: ${subject} ${flaw.problem}.`);
}

function parse(colour: StandardSchemaV1, candidate: unknown): unknown {
  const result = colour['~standard'].validate(candidate);
  if (result instanceof Promise) {
    result.catch(() => {});
    throw new TokenFlaw('has a colour that is asynchronous or throws. Use a synchronous schema');
  }
  if (!result.issues) return result.value;
  const [issue] = result.issues;
  const flaw = new TokenFlaw(`does not fit the colour (${messageOf(issue?.message)})`);
  flaw.path.push(...issuePath(issue));
  throw flaw;
}

export function issuePath(issue: StandardSchemaV1.Issue | undefined): (string | number)[] {
  return (issue?.path ?? []).map((segment) => {
    const key = typeof segment === 'object' ? segment.key : segment;
    return typeof key === 'number' ? key : String(key);
  });
}

function checkStable(colour: StandardSchemaV1, value: Value): void {
  const flaw = new TokenFlaw(
    'is changed by the colour each time it passes, or does not pass twice. Move the transform out of the colour',
  );
  let again: unknown;
  try {
    again = parse(colour, value);
  } catch (error) {
    if (error instanceof TokenFlaw) flaw.path.push(...error.path);
    throw flaw;
  }
  if (sameData(value, again)) return;
  flaw.path.push(
    ...Object.keys(value)
      .filter((field) => !sameData(value[field], (again as Value)?.[field]))
      .slice(0, 1),
  );
  throw flaw;
}

function notScalar(field: string, value: Value): TokenFlaw {
  const rule =
    field.includes('.') && !(field in value)
      ? "which can name only a token's own fields, and none inside them"
      : 'so it must be a string, number or boolean';
  const flaw = new TokenFlaw(`is used by a key, order, unique or join, ${rule}`);
  flaw.path.push(field);
  return flaw;
}

function pathText(path: readonly (string | number)[]): string {
  const text = path.map((step, i) => (typeof step === 'number' ? `[${step}]` : i > 0 ? `.${step}` : step)).join('');
  return messageOf(text).slice(0, 200);
}
