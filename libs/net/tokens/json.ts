/** JSON has no bytes, so they travel as `{ "$bytes": "<base64>" }`. */
import { messageOf, PetrimeshError } from '../errors.js';

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_RECORD, CLOSE_RECORD] = Buffer.from('"\\[]{}');

export function toJson(value: unknown): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, field, item) {
    // Not `item`, which for a Buffer is already what its own toJSON has made of it.
    const original = this[field];
    return original instanceof Uint8Array ? { $bytes: Buffer.from(original).toString('base64') } : item;
  });
}

/** Refuses values that JSON would silently turn into `null` or `{}`. */
export function checkSurvivesJson(tokens: readonly unknown[]): void {
  JSON.stringify(tokens, function (this: Record<string, unknown>, field, item) {
    if (this[field] instanceof Uint8Array) return null;
    const isLost =
      typeof item === 'number'
        ? !Number.isFinite(item)
        : typeof item === 'bigint' || item instanceof Map || item instanceof Set;
    if (!isLost) return item;
    const what = typeof item === 'number' ? item : `a ${item.constructor.name}`;
    throw new PetrimeshError(
      'input',
      `Field '${field}' of a token is ${what}, which is not plain data (S1). Nothing was put.`,
    );
  });
}

/** Checks the nesting on the raw bytes, so that a hostile body is refused before a parser builds any of it. */
export function isDeeperThan(body: Buffer, maxDepth: number): boolean {
  let depth = 0;
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === QUOTE) for (at++; at < body.length && body[at] !== QUOTE; at++) at += Number(body[at] === BACKSLASH);
    else if (byte === OPEN_LIST || byte === OPEN_RECORD) depth++;
    else if (byte === CLOSE_LIST || byte === CLOSE_RECORD) depth--;
    if (depth > maxDepth) return true;
  }
  return false;
}

/** The offset of the first number that JSON.parse would silently round, such as a long id, or turn into Infinity. */
export function inexactNumberIn(json: string): number | undefined {
  if (!/\d{16}|\de\+?\d{3}/i.test(json)) return undefined;
  for (const { 0: text, index } of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\d[\d.e+-]*/gi))
    if (Number(text) === Infinity || (/^\d+$/.test(text) && String(Number(text)) !== text)) return index;
  return undefined;
}

export function fromJson(body: Buffer): unknown {
  const value = parsed(body);
  const at = inexactNumberIn(body.toString('latin1'));
  if (at === undefined) return value;
  throw new PetrimeshError(
    'input',
    `The number at byte ${at} has more digits than a number can hold. Send it as a string.`,
  );
}

function parsed(body: Buffer): unknown {
  try {
    // Fatal, or text in another encoding would be stored with its letters replaced. The decoder drops a BOM.
    const text = new TextDecoder('utf-8', { fatal: true }).decode(body);
    return JSON.parse(text, text.includes('"$bytes"') ? reviveBytes : undefined);
  } catch (error) {
    // The parser's own message quotes the body, which may hold a secret.
    const where = /at position \d+/.exec(messageOf(error))?.[0];
    throw new PetrimeshError('input', `The body is not JSON in UTF-8${where ? ` (${where})` : ''}. Correct it.`);
  }
}

function reviveBytes(_: string, item: unknown): unknown {
  const text = (item as { $bytes?: unknown } | null)?.$bytes;
  if (typeof text !== 'string' || Object.keys(item as object).length !== 1) return item;
  const bytes = Buffer.from(text, 'base64');
  return bytes.toString('base64') === text ? new Uint8Array(bytes) : item;
}

/** How a key in a URL, or a value on a command line, is read. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Whether the text is in the JSON, as it is or as a string's content would be. */
export function hasText(json: string, text: string): boolean {
  return json.includes(text) || json.includes(JSON.stringify(text).slice(1, -1));
}
