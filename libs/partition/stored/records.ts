/**
 * The frame around everything that is stored. Little-endian:
 *
 *     0  u32  CRC-32 of all that follows     10  8 B  the writer, so that it can recognise its own record
 *     4  u8   format version                 18  f64  a mark, whose meaning depends on the stream
 *     5  u8   1 in a payload's last record   26  ...  payload
 *     6  u32  part number
 *
 * The checksum and the version keep their places in every format.
 */
import { crc32 } from 'node:zlib';
import { PetrimeshError } from '../../net/errors.js';

/**
 * A format says which kinds of fact and of message a net may use. Whatever uses none of the later kinds is marked with
 * the first format, so that every release can read it.
 */
export const FIRST_FORMAT = 1;
export const LATEST_FORMAT = 2;
const HEADER_BYTES = 26;

export interface Frame {
  readonly last: boolean;
  readonly part: number;
  readonly mark: number;
  readonly payload: Uint8Array;
}

/** `writer` is 16 hex digits. */
export function frame(writer: string, { last, part, mark, payload }: Frame, format = FIRST_FORMAT): Uint8Array {
  const record = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  record.writeUInt8(format, 4);
  record.writeUInt8(last ? 1 : 0, 5);
  record.writeUInt32LE(part, 6);
  record.fill(0, 10, 18).write(writer, 10, 8, 'hex');
  record.writeDoubleLE(mark, 18);
  record.set(payload, HEADER_BYTES);
  record.writeUInt32LE(crc32(record.subarray(4)), 0);
  return record;
}

export function unframe(bytes: Uint8Array, where: string): Frame & { readonly writer: string } {
  const record = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (record.length < 5 || record.readUInt32LE(0) !== crc32(record.subarray(4))) {
    throw damaged(`${where} fails its checksum`);
  }
  checkVersion(record.readUInt8(4), where);
  return {
    last: record.readUInt8(5) === 1,
    part: record.readUInt32LE(6),
    writer: record.toString('hex', 10, 18),
    mark: record.readDoubleLE(18),
    payload: record.subarray(HEADER_BYTES),
  };
}

/** The data is whole, and only this release cannot read it. */
export class FromLaterRelease extends PetrimeshError {}

export function checkVersion(version: unknown, where: string): void {
  if (typeof version === 'number' && version >= FIRST_FORMAT && version <= LATEST_FORMAT) return;
  throw new FromLaterRelease(
    'damaged',
    `${where} is in format ${version}, and this release reads formats ${FIRST_FORMAT} to ${LATEST_FORMAT}. Use the release that wrote it.`,
  );
}

/** For a kind of fact, message or item that passed its checksum, and so was written by a later release. */
export function unknownKind(where: string, what: string, kind: unknown): PetrimeshError {
  return new FromLaterRelease(
    'damaged',
    `${where} holds ${what} of the kind ${JSON.stringify(kind)}, which this release does not know. ` +
      'A later release wrote it, and nothing is lost. Run that release, or a later one.',
  );
}

export function damaged(what: string): PetrimeshError {
  return new PetrimeshError('damaged', `${what}. Nothing was changed. Restore the store from a backup.`);
}

/** Cuts a payload into the parts that records of `recordBytes` can hold. */
export function* partsOf(payload: Uint8Array, recordBytes: number): Generator<Omit<Frame, 'mark'>> {
  const size = recordBytes - HEADER_BYTES;
  for (let part = 0; part === 0 || part * size < payload.length; part++) {
    const end = (part + 1) * size;
    yield { part, last: end >= payload.length, payload: payload.subarray(part * size, end) };
  }
}

/** Joins parts again. A payload counts only when whole: one that its writer never finished is dropped. */
export class Assembler {
  private parts: Uint8Array[] = [];

  add({ part, last, payload }: Frame, where: string): Uint8Array | undefined {
    if (part === 0) this.parts = [];
    if (part !== this.parts.length) throw damaged(`${where} continues a batch whose beginning is missing`);
    this.parts.push(payload);
    if (!last) return undefined;
    const whole = part === 0 ? payload : Buffer.concat(this.parts);
    this.parts = [];
    return whole;
  }
}
