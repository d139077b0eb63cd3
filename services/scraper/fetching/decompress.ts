/** Undoes an answer's Content-Encoding, as forgivingly as a browser, and never to more than a given size. */
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { FlateErrorCode, Gunzip } from 'fflate';

type Bytes = Buffer<ArrayBuffer>;
type Decoder = (bytes: Bytes, limits: Limits) => Promise<Bytes>;

export interface Limits {
  readonly maxBytes: number;
  /** Whether all that the server sent is known to have come. Only then may the data stop short of its end. */
  readonly framed: boolean;
  readonly signal: AbortSignal;
  /** Called if data that stops short is taken. */
  onCut(): void;
}

export class TooLarge extends Error {}

const MAX_CODINGS = 5;
/** Deflate expands about a thousandfold at most, so one slice gives at most 8 MiB. */
const SLICE_BYTES = 8192;
const UNSUPPORTED = ['zstd', 'compress', 'x-compress'];

const [unzip, cutUnzip] = decodersOf(promisify(zlib.unzip), zlib.constants.Z_SYNC_FLUSH);
const [inflateRaw, cutInflateRaw] = decodersOf(promisify(zlib.inflateRaw), zlib.constants.Z_SYNC_FLUSH);
const GZIP = [unzip, cutUnzip, gunzipBeforeJunk];
/** Each is tried in turn, the strict and quick one first. */
const DECODERS = new Map<string, readonly Decoder[]>([
  ['gzip', GZIP],
  ['x-gzip', GZIP],
  ['deflate', [unzip, inflateRaw, ...GZIP.slice(1), cutInflateRaw]],
  ['br', decodersOf(promisify(zlib.brotliDecompress), zlib.constants.BROTLI_OPERATION_FLUSH)],
]);

/** `codings` are header values, in the order in which they were applied. Browsers ignore a name such as `utf-8`. */
export async function decompress(bytes: Bytes, codings: readonly string[], limits: Limits): Promise<Bytes> {
  const names = codings
    .flatMap((value) => value.split(',').map((name) => name.trim().toLowerCase()))
    .filter((name) => DECODERS.has(name) || UNSUPPORTED.includes(name));
  if (names.length > MAX_CODINGS) throw new Error(`The body is compressed more than ${MAX_CODINGS} times over`);
  let result = bytes;
  for (const name of names.reverse()) if (result.length > 0) result = await undo(name, result, limits);
  return result;
}

export function isGzip(bytes: Uint8Array): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

async function undo(name: string, bytes: Bytes, limits: Limits): Promise<Bytes> {
  let fault: string | undefined;
  for (const decoder of DECODERS.get(name) ?? []) {
    try {
      return await decoder(bytes, limits);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (error instanceof TooLarge || code === 'ERR_BUFFER_TOO_LARGE') throw new TooLarge();
      limits.signal.throwIfAborted();
      fault ??= message;
    }
  }
  throw new Error(
    fault ? `The body is not valid ${name} (${fault})` : `The body is in ${name}, which was not asked for`,
  );
}

/** A strict decoder, and one that takes what there is of data that stops short. */
function decodersOf(
  run: (bytes: Bytes, options: { maxOutputLength: number; finishFlush?: number }) => Promise<Bytes>,
  finishFlush: number,
): [strict: Decoder, cut: Decoder] {
  return [
    (bytes, { maxBytes }) => run(bytes, { maxOutputLength: maxBytes }),
    async (bytes, { maxBytes, framed, onCut }) => {
      const result = framed ? await run(bytes, { maxOutputLength: maxBytes, finishFlush }) : undefined;
      if (!result?.length) throw new Error('it is cut short');
      onCut();
      return result;
    },
  ];
}

/** zlib gives nothing if junk follows the data or the checksum is wrong. fflate is slower, and minds neither. */
async function gunzipBeforeJunk(bytes: Bytes, { maxBytes, signal }: Limits): Promise<Bytes> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  const gunzip = new Gunzip((chunk) => {
    size += chunk.length;
    if (size > maxBytes) throw new TooLarge();
    chunks.push(chunk);
  });
  try {
    for (let at = 0; at < bytes.length; at += SLICE_BYTES) {
      gunzip.push(bytes.subarray(at, at + SLICE_BYTES), at + SLICE_BYTES >= bytes.length);
      await setImmediate(undefined, { signal });
    }
  } catch (error) {
    // After some data, an invalid header is that of the junk.
    if (size === 0 || (error as { code?: number }).code !== FlateErrorCode.InvalidHeader) throw error;
  }
  if (size === 0) throw new Error('it is cut short');
  return Buffer.concat(chunks);
}
