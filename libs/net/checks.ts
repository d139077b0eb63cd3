/** Run-time checks on the arguments of the definition API, for callers that TypeScript has not checked. */
import { type Duration, milliseconds } from './duration.js';
import { messageOf, PetrimeshError, refuse } from './errors.js';

const MAX_NAME_LENGTH = 128;

export function checkName(what: string, name: unknown): asserts name is string {
  if (name === '.' || name === '..') refuse(`'${name}' cannot name ${what}, since no URL could. Use another name.`);
  const fits = typeof name === 'string' && name.length > 0 && name.length <= MAX_NAME_LENGTH;
  if (fits && name.isWellFormed() && !/\p{Cc}/u.test(name)) return;
  refuse(
    `${typeof name === 'string' ? JSON.stringify(name) : `A value of type ${typeof name}`} cannot name ${what}. Use 1 to ${MAX_NAME_LENGTH} characters, none of them a control character.`,
  );
}

/** A misspelt option would otherwise be ignored, and the net would quietly mean something else. */
export function checkOptions(where: string, options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) refuse(`${where}: the options must be an object, with any of: ${known.join(', ')}.`);
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) refuse(`${where}: there is no option '${name}'. Use one of: ${known.join(', ')}.`);
  }
}

export function checkCount(where: string, what: string, value: unknown, min = 1): void {
  if (Number.isSafeInteger(value) && (value as number) >= min) return;
  refuse(`${where}: ${what} must be a whole number, ${min} or more, not ${String(value)}.`);
}

export function checkDuration(where: string, duration: Duration): number {
  try {
    return milliseconds(duration);
  } catch (error) {
    return refuse(`${where}: ${messageOf(error)}`);
  }
}

export function checkFunction(where: string, what: string, value: unknown): void {
  if (typeof value !== 'function') refuse(`${where}: ${what} must be a function.`);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Definitions are known by a tag, not by `instanceof`: a net file may use another copy of this package. */
export function isKind(value: unknown, kind: string): boolean {
  return isRecord(value) && value.kind === `petrimesh.${kind}`;
}

export function quoted(names: Iterable<string>): string {
  return Array.from(names, (name) => `'${name}'`).join(', ') || 'none';
}

export function notFound(what: string, name: string, known: readonly string[]): PetrimeshError {
  return new PetrimeshError('not-found', `There is no ${what} '${name}'. Use one of: ${quoted(known)}.`);
}
