/**
 * The keys of the indexes on disk. A key is a *prefix*, made of the indexed fields, and then a *position*, which sorts as
 * the place's order does.
 *
 * JavaScript compares strings by UTF-16 code units, and a database by UTF-8 bytes. The two agree on text that has no
 * character from the surrogates up, so those are escaped.
 */
import { createHash } from 'node:crypto';
import type { PlaceModel, Value } from '../../net/model.js';
import { type Rank, rankOf } from '../heap.js';

/** Before and after every position. */
export const START = '';
export const END = '~';

const TERMINATOR = '\x01';
const FIRST_SURROGATE = 0xd800;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that must be escaped.
const ESCAPED = /[\x00-\x02\ud7ff-\uffff]/g;
/** A longer value is indexed by its hash. */
const MAX_TEXT_LENGTH = 200;

const bits = new DataView(new ArrayBuffer(8));
let lastNumber = NaN;
let lastNumberKey = '';

export function prefixOf(fields: readonly string[], value: Value): string {
  let prefix = '';
  for (const field of fields) {
    const scalar = value[field];
    if (typeof scalar !== 'string') prefix += `${scalar}${TERMINATOR}`;
    else if (scalar.length <= MAX_TEXT_LENGTH) prefix += `s${textKey(scalar)}`;
    else prefix += `#${createHash('sha256').update(scalar).digest('base64')}${TERMINATOR}`;
  }
  return prefix;
}

export function positionOf(order: PlaceModel['order'], value: Value, id: number): string {
  return order ? rankKey(rankOf(order, value), order.descending) + idPosition(id) : idPosition(id);
}

/** The first character gives the number of digits, so that a longer number sorts later. */
export function idPosition(id: number): string {
  const digits = Math.max(0, id).toString(36);
  return String.fromCharCode(64 + digits.length) + digits;
}

export function timerPosition(at: number, id: number): string {
  return `n${numberKey(at)}${idPosition(id)}`;
}

/** The first position after this one. */
export function past(position: string): string {
  return position + TERMINATOR;
}

export function earlier(a: string, b: string): string {
  return a < b ? a : b;
}

/** Strings go before numbers, as in a `Heap`. */
function rankKey(rank: Rank, descending: boolean): string {
  if (typeof rank === 'number') return `b${numberKey(rank)}`;
  const key = textKey(rank);
  return `a${descending ? key.replace(/./gs, (char) => String.fromCharCode(FIRST_SURROGATE - char.charCodeAt(0))) : key}`;
}

function textKey(text: string): string {
  return text.replace(ESCAPED, escaped) + TERMINATOR;
}

function escaped(char: string): string {
  const code = char.charCodeAt(0);
  return code <= 2 ? `\x02${code}` : `\ud7ff${code.toString(16)}`;
}

/** The bits of a float sort as the numbers do once the sign bit is flipped, or for a negative number all of them. */
function numberKey(number: number): string {
  if (number === lastNumber) return lastNumberKey;
  bits.setFloat64(0, number + 0);
  const flip = number < 0 ? -1 : 0;
  const digits = (word: number) => (word >>> 0).toString(36).padStart(7, '0');
  lastNumber = number;
  lastNumberKey = digits(bits.getInt32(0) ^ (flip | 0x80000000)) + digits(bits.getInt32(4) ^ flip);
  return lastNumberKey;
}
