/** Reading and putting the data build's tokens from outside the net. */
import { PetrimeshError, type Place } from 'petrimesh';

/** How often, and how many times, a client checks whether the net has taken what was put. */
export const POLL_MS = 20;
export const MAX_POLLS = 250;

/** The part of a net's client that the data build needs. */
export interface Marking {
  put(
    place: string,
    tokens: readonly unknown[],
    remember: { key: string; keepMs: number; generated: boolean },
  ): Promise<unknown>;
  tokens(place: string, key?: unknown): AsyncIterable<{ readonly value: unknown }>;
  page(
    place: string,
    query: { limit?: number; cursor?: string },
  ): Promise<{
    readonly tokens: readonly { readonly value: unknown }[];
    readonly next: string | null;
    readonly missing: readonly string[];
  }>;
}

export async function* valuesIn<T>(marking: Marking, place: Place<T>, key?: string): AsyncGenerator<T> {
  for await (const { value } of marking.tokens(place.name, key)) yield value as T;
}

export async function findIn<T>(
  marking: Marking,
  place: Place<T>,
  key: string | undefined,
  fits: (value: T) => boolean = () => true,
): Promise<T | undefined> {
  for await (const value of valuesIn(marking, place, key)) if (fits(value)) return value;
  return undefined;
}

/**
 * If a colour refuses a token, only the colour's own reason is shown. It is complete, and users know nothing of
 * colours.
 */
export async function putTo(marking: Marking, place: string, tokens: readonly unknown[]): Promise<void> {
  try {
    await marking.put(place, tokens, { key: crypto.randomUUID(), keepMs: 60_000, generated: true });
  } catch (error) {
    const reason = /does not fit the colour \((.*)\)\.$/s.exec((error as Error).message)?.[1];
    throw reason ? new PetrimeshError('input', `${reason}.`) : error;
  }
}
