import { type Duration, milliseconds, PetrimeshError, type Place } from 'petrimesh';
import { z } from 'zod';

export const Key = z.union([z.string(), z.number(), z.boolean()]);
export type Key = z.infer<typeof Key>;

/** A user's place, as a part sees it. Only the fields that the part's options name are read. */
export type AnyPlace = Place<Record<string, Key>>;

/** A part's own transitions go before the user's, who should find its state up to date. */
export const EARLY = { priority: 1e9 };

export const nothing = () => ({});

/** Checks the options of one part. */
export class Checks {
  constructor(
    private readonly part: string,
    options: object,
    known: readonly string[],
  ) {
    this.that(typeof options === 'object' && options !== null, `give its options, which are: ${known.join(', ')}.`);
    for (const name of Object.keys(options))
      this.that(known.includes(name), `there is no option '${name}'. Use one of: ${known.join(', ')}.`);
  }

  that(holds: boolean, otherwise: string): void {
    if (!holds) throw new PetrimeshError('definition', `${this.part}: ${otherwise}`);
  }

  count(name: string, value: unknown, min: number): void {
    this.that(
      Number.isSafeInteger(value) && (value as number) >= min,
      `${name} must be a whole number, ${min} or more, not ${String(value)}.`,
    );
  }

  duration(name: string, value: Duration): number {
    const ms = this.attempt(name, () => milliseconds(value));
    this.that(ms > 0, `${name} must be more than 0.`);
    return ms;
  }

  field(name: string, value: unknown): void {
    this.that(value === undefined || typeof value === 'string', `${name} must be the name of one field.`);
  }

  place(name: string, value: Place<unknown>): AnyPlace {
    this.that(value?.colour !== undefined, `${name} must be a place.`);
    return value as AnyPlace;
  }

  attempt<T>(name: string, work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw new PetrimeshError('definition', `${this.part}, ${name}: ${(error as Error).message}`);
    }
  }
}

/** An arc's `on` that joins these fields to those of the same names in an earlier arc. */
export function sameAs(arc: string, fields: readonly string[]): { on: Record<string, never> } {
  return { on: Object.fromEntries(fields.map((field) => [field, `${arc}.${field}` as never])) };
}
