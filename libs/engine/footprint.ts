/**
 * Estimates of the memory that V8 needs for a marking. They are computed from the data and not measured, so that a
 * simulation repeats, and so that they also hold after a restart, when tokens no longer share their parts.
 */
import type { Model, PlaceModel } from '../net/model.js';

/** The Token itself, and its cells in the place's list and in a snapshot's copy of that. */
const TOKEN_BYTES = 120;
/** An entry in the heap of one arc's index, or in a field index. */
const ENTRY_BYTES = 80;
export const GROUP_BYTES = 210;
export const BUCKET_BYTES = 256;

const HEADER_BYTES = 24;
const FIELD_BYTES = 8;
const FRACTION_BYTES = 16;
const BYTE_ARRAY_BYTES = 200;
/** Shorter strings are assumed to take one byte a character. Checking for wide ones would cost more than it gains. */
const LONG_STRING = 64;
/** V8 may keep an object with more fields than this as a hash table. */
const MAX_FAST_FIELDS = 16;
const HASHED_FIELD_BYTES = 72;
/** A field whose name few other objects have needs a hidden class of its own. */
const OWN_NAME_BYTES = 160;
const MAX_SHARED_NAMES = 512;
/** V8 keeps fields with whole numbers for names in an array with room to grow, unless the gaps would be very large. */
const INDEX = /^\d{1,9}$/;
const ELEMENTS_BYTES = 200;
const ELEMENT_BYTES = 12;
const MAX_GAP = 2048;

/** What a token of the place takes beside its value. */
export function overheadOf({ transitions }: Model, place: PlaceModel): number {
  const arcs = transitions
    .flatMap(({ steps }) => steps)
    .filter((step) => step.kind !== 'guard' && step.place === place);
  // Arcs that join share one field index, unless the place is lent. Every other arc has an entry for each token.
  const scans = arcs.filter((arc) => arc.kind !== 'guard' && (arc.joins.length === 0 || place.lent)).length;
  return TOKEN_BYTES + ENTRY_BYTES * (scans + Number(scans < arcs.length || place.identity !== undefined));
}

/** Estimates the memory of one place's values. It learns their usual field names, which V8 stores only once. */
export class Footprints {
  /** Whether any value so far has held a Uint8Array. */
  sawBytes = false;
  private readonly sharedNames = new Set<string>();
  /** By a field's position: the shared name last seen there. Comparing with it is quicker than a look-up in the Set. */
  private readonly recentNames: string[] = [];

  of(value: unknown): number {
    if (typeof value === 'string') return ofText(value);
    if (typeof value === 'number') return (value | 0) === value ? 0 : FRACTION_BYTES;
    if (typeof value !== 'object' || value === null) return 0;
    if (value instanceof Uint8Array) {
      this.sawBytes = true;
      return BYTE_ARRAY_BYTES + value.length;
    }
    if (!Array.isArray(value)) return this.ofRecord(value as Record<string, unknown>);
    let bytes = 2 * HEADER_BYTES;
    for (const item of value) bytes += FIELD_BYTES + this.of(item);
    return bytes;
  }

  private ofRecord(record: Record<string, unknown>): number {
    let bytes = HEADER_BYTES;
    let fields = 0;
    let maxIndex = -1;
    for (const name in record) {
      bytes += FIELD_BYTES + this.of(record[name]);
      if (this.recentNames[fields++] === name) continue;
      if (INDEX.test(name)) maxIndex = Math.max(maxIndex, Number(name));
      else if (!this.isShared(name)) bytes += OWN_NAME_BYTES + ofText(name);
      else if (fields <= MAX_FAST_FIELDS) this.recentNames[fields - 1] = name;
    }
    if (fields > MAX_FAST_FIELDS || maxIndex >= 0) bytes += fields * HASHED_FIELD_BYTES;
    return maxIndex < 0 ? bytes : bytes + ELEMENTS_BYTES + Math.min(maxIndex, MAX_GAP) * ELEMENT_BYTES;
  }

  /** The first names that a place sees are assumed to be its colour's fields. Later ones are data, such as URLs used as keys. */
  private isShared(name: string): boolean {
    if (this.sharedNames.size < MAX_SHARED_NAMES) this.sharedNames.add(name);
    return this.sharedNames.has(name);
  }
}

function ofText(text: string): number {
  const isWide = text.length >= LONG_STRING && Buffer.byteLength(text) > text.length;
  return HEADER_BYTES + (isWide ? 2 * text.length : text.length);
}
