import { decode, encode } from '../../partition/stored/codec.js';
import type { Database } from './database.js';

export const keys = {
  scaler: (net: string) => `scaler ${net}`,
  lease: (partition: string) => `lease ${partition}`,
  remains: (partition: string) => `remains ${partition}`,
};

/** Small values by key, changed by compare-and-set under the row's lock. */
export class Entries {
  constructor(private readonly database: Database) {}

  /** The revision is 0 if there is none. */
  async get<T>(key: string): Promise<{ value: T | undefined; revision: number }> {
    const text = 'select value, revision from petrimesh.entries where key = $1';
    const [row] = await this.database.query<{ value: Buffer; revision: number }>('read an entry', text, [key]);
    return { value: row && decode<T>(row.value), revision: row?.revision ?? 0 };
  }

  /** Returns the new revision, or undefined if `revision` is not the current one. */
  async swap(key: string, value: unknown, revision: number): Promise<number | undefined> {
    const text =
      revision === 0
        ? 'insert into petrimesh.entries values ($1, $3::bigint + 1, $2) on conflict do nothing returning revision'
        : 'update petrimesh.entries set value = $2, revision = revision + 1 where key = $1 and revision = $3 returning revision';
    const [row] = await this.database.query<{ revision: number }>('write an entry', text, [
      key,
      encode(value),
      revision,
    ]);
    return row?.revision;
  }
}
