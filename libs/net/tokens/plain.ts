/** Copies, compares and measures plain data (S1): the values that can be written to the log and read back unchanged. */
import type { Limits } from '../limits.js';

/** Something in a token that cannot be stored. `path` is filled in while it is being thrown, so valid tokens pay nothing for it. */
export class TokenFlaw {
  readonly path: (string | number)[] = [];
  constructor(readonly problem: string) {}
}

const BYTES_PER_VALUE = 9;

/** Makes the frozen copies that become tokens, so that no caller keeps a way to change one. */
export class Copier {
  /** Roughly what the last copy will take in the log. */
  bytes = 0;
  /** Whether the last copy dropped an undefined field, or changed the class of some bytes or a list. */
  altered = false;

  constructor(private readonly limits: Limits) {}

  copy(value: unknown): unknown {
    this.bytes = 0;
    this.altered = false;
    const copy = this.visit(value, 0);
    this.checkSize();
    return copy;
  }

  private visit(value: unknown, depth: number): unknown {
    this.bytes += BYTES_PER_VALUE;
    if (typeof value === 'string') return this.text(value);
    if (typeof value === 'number') {
      if (!Number.isFinite(value)) throw new TokenFlaw(`is ${value}. Use a finite number, or null`);
      if (Object.is(value, -0)) throw new TokenFlaw('is -0, which would read back as 0. Add 0 to it');
      // `| 0` unboxes a small integer. A single boxed one would make V8 box that field in every token of this shape.
      return (value | 0) === value ? value | 0 : value;
    }
    if (typeof value === 'boolean' || value === null) return value;
    if (typeof value !== 'object') throw notPlain(value === undefined ? 'undefined' : `a ${typeof value}`);
    if (depth >= this.limits.tokenDepth) {
      throw new TokenFlaw(
        `is cyclic, or nested deeper than the limit tokenDepth (${this.limits.tokenDepth}). Flatten it`,
      );
    }
    // Checked on the way down too: a small object that shares its parts can unfold to any size.
    this.checkSize();
    const prototype = Object.getPrototypeOf(value);
    if (prototype === Object.prototype || prototype === null) return this.record(value, depth + 1);
    if (prototype !== Array.prototype && prototype !== Uint8Array.prototype) this.altered = true;
    if (Array.isArray(value)) return this.list(value, depth + 1);
    if (!(value instanceof Uint8Array)) throw notPlain(`a ${prototype.constructor?.name || 'class instance'}`);
    this.bytes += value.length;
    return new Uint8Array(value);
  }

  private text(value: string): string {
    if (!value.isWellFormed()) throw new TokenFlaw('holds half of a surrogate pair. Mend it with toWellFormed()');
    this.bytes += value.length < 256 ? value.length : Buffer.byteLength(value);
    return value;
  }

  private record(value: object, depth: number): object {
    const copy = blankFor(value);
    let field = '';
    try {
      for (field in value) {
        const item = (value as Record<string, unknown>)[field];
        if (field === '__proto__') throw new TokenFlaw('cannot be stored under that name. Rename it');
        // As in JSON, an optional field that is undefined is one that is absent.
        if (item !== undefined) copy[this.text(field)] = this.visit(item, depth);
        else this.altered = true;
      }
    } catch (error) {
      if (error instanceof TokenFlaw) error.path.unshift(field);
      throw error;
    }
    return Object.freeze(copy);
  }

  private list(value: readonly unknown[], depth: number): readonly unknown[] {
    const copy = Array.from(value);
    let at = 0;
    try {
      for (; at < copy.length; at++) copy[at] = this.visit(copy[at], depth);
    } catch (error) {
      if (error instanceof TokenFlaw) error.path.unshift(at);
      throw error;
    }
    return Object.freeze(copy);
  }

  private checkSize(): void {
    if (this.bytes <= this.limits.tokenBytes) return;
    throw new TokenFlaw(
      `makes the token larger than the limit tokenBytes (${this.limits.tokenBytes}). ` +
        'Keep the data elsewhere and put a reference to it, or raise the limit',
    );
  }
}

/**
 * Constructors of empty plain objects, by the number of fields to come. This saves memory: `{}` has room for four
 * fields and keeps more in a second object, whereas V8 sizes a constructor's objects to fit its first few, up to ten.
 */
const BLANKS = Array.from({ length: 11 }, () => {
  function Blank() {}
  Blank.prototype = Object.prototype;
  return Blank as unknown as new () => Record<string, unknown>;
});

function blankFor(record: object): Record<string, unknown> {
  let fields = 0;
  for (const _ in record) fields++;
  return new (BLANKS[Math.min(fields, BLANKS.length - 1)] as (typeof BLANKS)[number])();
}

function notPlain(what: string): TokenFlaw {
  return new TokenFlaw(`is ${what}. Use plain data: objects, arrays, strings, finite numbers, booleans, null or bytes`);
}

/** Whether `other` holds the same data as `plain`, which a `Copier` made. */
export function sameData(plain: unknown, other: unknown): boolean {
  if (plain === other) return true;
  if (typeof plain !== 'object' || typeof other !== 'object' || plain === null || other === null) return false;
  if (plain instanceof Uint8Array) return other instanceof Uint8Array && Buffer.compare(plain, other) === 0;
  if (Array.isArray(plain)) return Array.isArray(other) && sameItems(plain, other);
  const prototype = Object.getPrototypeOf(other);
  if (prototype !== Object.prototype && prototype !== null) return false;
  const left = plain as Record<string, unknown>;
  const right = other as Record<string, unknown>;
  let unmatched = 0;
  for (const field in left) {
    if (!sameData(left[field], right[field])) return false;
    unmatched++;
  }
  for (const field in right) if (right[field] !== undefined) unmatched--;
  return unmatched === 0;
}

function sameItems(plain: readonly unknown[], other: readonly unknown[]): boolean {
  return plain.length === other.length && plain.every((item, i) => sameData(item, other[i]));
}

/** Makes data that was decoded from a log or a message just what it was in memory: frozen, with bytes as Uint8Array. */
export function revive<T>(value: T): T {
  if (typeof value !== 'object' || value === null || Object.isFrozen(value)) return value;
  if (value instanceof Uint8Array) return new Uint8Array(value) as T;
  for (const field in value) if (typeof value[field] === 'object') value[field] = revive(value[field]);
  return Object.freeze(value);
}

/** The same frozen data, but with its Uint8Arrays copied, since those cannot be frozen. Parts that hold none are shared. */
export function withOwnBytes<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Uint8Array) return new Uint8Array(value) as T;
  let copy: T | undefined;
  for (const field in value) {
    const item = withOwnBytes(value[field]);
    if (item === value[field]) continue;
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as T;
    (copy as typeof value)[field] = item;
  }
  return copy ? Object.freeze(copy) : value;
}

/** Roughly what plain data takes in the log. */
export function sizeOf(value: unknown): number {
  if (typeof value === 'string') return BYTES_PER_VALUE + value.length;
  if (typeof value !== 'object' || value === null) return BYTES_PER_VALUE;
  if (value instanceof Uint8Array) return BYTES_PER_VALUE + value.length;
  let bytes = BYTES_PER_VALUE;
  if (Array.isArray(value)) for (const item of value) bytes += sizeOf(item);
  else for (const field in value) bytes += sizeOf((value as Record<string, unknown>)[field]);
  return bytes;
}
