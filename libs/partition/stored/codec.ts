import { Packr } from 'msgpackr';

// Each value carries its own record structures, so any reader can decode it with no state.
// A token may have a field called toJSON, which is data like any other.
const packr = new Packr({ useRecords: true, copyBuffers: true, useToJSON: false });

export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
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
