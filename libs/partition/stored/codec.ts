import { createRequire } from 'node:module';
import { isNativeAccelerationEnabled, Packr, RESET_BUFFER_MODE } from 'msgpackr';

// Without its optional addon, msgpackr decodes long strings with a TextDecoder, which drops a leading U+FEFF. So it is
// given a decoder through the hook that the addon uses. The package does not export that, hence the path.
if (!isNativeAccelerationEnabled) createRequire(import.meta.resolve('msgpackr'))('./unpack.js').setExtractor(stringAt);

// Each value carries its own record structures, so any reader can decode it with no state.
// A token may have a field called toJSON, which is data like any other.
const packr = new Packr({ useRecords: true, copyBuffers: true, useToJSON: false });

export function encode(value: unknown): Uint8Array {
  // A copy, and not a slice of the encoder's large buffer: those live until they are full, and so until a full collection.
  return Buffer.from(packr.pack(value, RESET_BUFFER_MODE));
}

/** For one small value, which is quicker to decode with its field names in place than with a record structure. */
const rowPackr = new Packr({ useRecords: false, variableMapSize: true, copyBuffers: true, useToJSON: false });

/** The bytes are valid only until the next call. */
export function encodeRow(value: unknown): Uint8Array {
  return rowPackr.pack(value, RESET_BUFFER_MODE);
}

export function decodeRow<T>(bytes: Uint8Array): T {
  return rowPackr.unpack(asBuffer(bytes)) as T;
}

export function decode<T>(bytes: Uint8Array): T {
  return packr.unpack(asBuffer(bytes)) as T;
}

/** Decodes values that were encoded one by one and joined. */
export function decodeAll<T>(bytes: Uint8Array): T[] {
  return bytes.length === 0 ? [] : (packr.unpackMultiple(asBuffer(bytes)) as T[]);
}

function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** The MessagePack string that begins at `start`: its length is in the first byte, or in the 1, 2 or 4 that follow. */
function stringAt(start: number, end: number, source: ArrayBuffer): string {
  const bytes = Buffer.from(source, start, end - start);
  const first = bytes.readUInt8(0);
  const lengthBytes = first < 0xc0 ? 0 : 2 ** (first - 0xd9);
  const length = lengthBytes === 0 ? first & 0x1f : bytes.readUIntBE(1, lengthBytes);
  return bytes.toString('utf8', 1 + lengthBytes, 1 + lengthBytes + length);
}
