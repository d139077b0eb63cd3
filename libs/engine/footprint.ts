/**
 * Estimates of the memory that V8 needs for a marking. They are computed from the data and not measured, so that a
 * simulation repeats, and so that they also hold after a restart, when tokens no longer share their parts.
 */
import type { Model, PlaceModel } from '../net/model.js';

/** The Token itself, and its cells in the place's list and in a snapshot's copy of that. */
const TOKEN_BYTES = 120;
/** An entry in the heap of one arc's index, or in a catalogue. */
const ENTRY_BYTES = 80;
export const GROUP_BYTES = 210;
export const BUCKET_BYTES = 240;

const HEADER_BYTES = 24;
const FIELD_BYTES = 8;
const FRACTION_BYTES = 16;
const BYTE_ARRAY_BYTES = 200;
/** Shorter strings count as one byte a character. Finding out would cost more time than the error matters. */
const LONG_STRING = 64;

/** What a token of the place takes beside its value. */
export function overheadOf({ transitions }: Model, place: PlaceModel): number {
  const arcs = transitions
    .flatMap(({ steps }) => steps)
    .filter((step) => step.kind !== 'guard' && step.place === place);
  // Arcs that join share a catalogue, unless the place is lent.
  const scans = arcs.filter((arc) => arc.kind !== 'guard' && (arc.joins.length === 0 || place.lent)).length;
  return TOKEN_BYTES + ENTRY_BYTES * (scans + Number(scans < arcs.length || place.identity !== undefined));
}

export function footprintOf(value: unknown): number {
  if (typeof value === 'string') {
    const isWide = value.length >= LONG_STRING && Buffer.byteLength(value) > value.length;
    return HEADER_BYTES + (isWide ? 2 * value.length : value.length);
  }
  if (typeof value === 'number') return (value | 0) === value ? 0 : FRACTION_BYTES;
  if (typeof value !== 'object' || value === null) return 0;
  if (value instanceof Uint8Array) return BYTE_ARRAY_BYTES + value.length;
  let bytes = HEADER_BYTES;
  if (Array.isArray(value)) {
    bytes += HEADER_BYTES;
    for (const item of value) bytes += FIELD_BYTES + footprintOf(item);
  } else for (const field in value) bytes += FIELD_BYTES + footprintOf((value as Record<string, unknown>)[field]);
  return bytes;
}
