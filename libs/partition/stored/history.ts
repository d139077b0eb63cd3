/**
 * History as it is stored. A partition logs its entries in batches, and those go to its archive stream just as an archive's
 * tokens do. So each is there exactly once. Entries never move: a reader asks every partition that the net has had.
 */

import type { Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import { isScalar } from '../../net/tokens/colour.js';
import { decode } from './codec.js';
import { hashText, mix } from './hash.js';

/** In place of an archive's id. No place's id begins with a line break. */
export const HISTORY = '\nhistory';

/** History always expires, so whoever writes it dates its records. */
export const isHistory = (place: string) => place === HISTORY;

const [MINUS, NINE] = ['-'.charCodeAt(0), '9'.charCodeAt(0)];

/** `net` is given for a place of another net. */
export type KeptToken = readonly [
  place: string,
  key: Scalar | null,
  value: Value,
  madeBy?: string | null,
  cut?: boolean,
  net?: string,
];

/** What only some entries have. */
export interface Details {
  /** By default a firing. A `try` is one that failed and will be followed by another. */
  readonly is?: 'try' | 'put' | 'action';
  /** Why the effect failed. */
  readonly error?: { readonly kind: string; readonly message: string };
  /** Given from the second try on. */
  readonly tries?: number;
  /** Given if the firing became an incident, and so put nothing: the cause. */
  readonly incident?: string;
  readonly action?: string;
  /** Who made the put or the action, by role. */
  readonly by?: string;
  /** The key that an action names. */
  readonly key?: Scalar;
  /** The id of its OpenTelemetry trace. */
  readonly trace?: string;
}

export interface StoredEntry {
  readonly id: string;
  readonly transition: string | null;
  readonly outcome: string | null;
  readonly at: number;
  /** For how long before `at` its effect had begun. */
  readonly tookMs: number | null;
  readonly taken: readonly KeptToken[];
  /** A number stands for the taken token at that position, which was put back as it was. */
  readonly put: readonly (KeptToken | number)[];
  readonly details: Details | null;
}

export interface Batch {
  readonly partition: string;
  /** When its first entry was made. */
  readonly at: number;
  /** A list of `StoredEntry`. It is encoded by itself, so that a reader can pass over a batch without decoding it. */
  readonly entries: Uint8Array;
}

export function entriesIn({ entries }: Batch): StoredEntry[] {
  return decode(entries);
}

export function putBy({ taken, put }: StoredEntry): KeptToken[] {
  return put.map((token) => (typeof token === 'number' ? (taken[token] as KeptToken) : token));
}

/**
 * What the index is searched by: a hash of a key, of a field's value or of an id, whichever it is. A value and its text
 * have the same, so that one search finds both 500 and "500".
 */
export function termOf(value: Scalar): number {
  const first = typeof value === 'string' ? value.charCodeAt(0) : 0;
  const mayBeNumber = typeof value === 'number' || (first >= MINUS && first <= NINE);
  const number = mayBeNumber ? Number(value) : Number.NaN;
  if (Number.isInteger(number)) return mix(number ^ 0x9e3779b9);
  return hashText('t', String(Number.isNaN(number) ? value : number));
}

/** With repeats. */
export function termsOf(entries: readonly StoredEntry[]): number[] {
  const terms: number[] = [];
  const add = (token: KeptToken) => {
    const value = token[2];
    if (token[3]) terms.push(termOf(token[3]));
    for (const field in value) if (isScalar(value[field])) terms.push(termOf(value[field]));
  };
  for (const { id, taken, put, details } of entries) {
    terms.push(termOf(id));
    if (details?.key !== undefined) terms.push(termOf(details.key));
    for (const token of taken) add(token);
    for (const token of put) if (typeof token !== 'number') add(token);
  }
  return terms;
}
