import { PetrimeshError, type Place } from 'petrimesh';

/** For waiting until the net has taken up what was put. */
export const POLL_MS = 20;
export const MAX_POLLS = 250;

/** A running net, as an outsider has it. */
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

/** The colours of the inputs give whole reasons. The net's own words around them would only confuse. */
export async function putTo(marking: Marking, place: string, tokens: readonly unknown[]): Promise<void> {
  try {
    await marking.put(place, tokens, { key: crypto.randomUUID(), keepMs: 60_000, generated: true });
  } catch (error) {
    const reason = /does not fit the colour \((.*)\)\.$/s.exec((error as Error).message)?.[1];
    throw reason ? new PetrimeshError('input', `${reason}.`) : error;
  }
}
