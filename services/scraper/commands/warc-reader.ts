/** The records of a WARC file, and the HTTP responses in them. */
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { brotliDecompressSync, constants, createGunzip, inflateRawSync, unzipSync, type ZlibOptions } from 'node:zlib';
import { AsyncIterReader } from 'warcio';
import { messageOf, PetrimeshError } from '../../../libs/net/errors.js';

const MAX_LINE_BYTES = 2 ** 16;
const MAX_FIELDS = 1000;
const CUT_SHORT = 'it is cut short. With --out - you get the pages before that';

export interface WarcRecord {
  /** By their names in lower case. */
  readonly fields: ReadonlyMap<string, string>;
  readonly block: Buffer;
  /** False if the block was longer than the limit, and this is only its beginning. */
  readonly whole: boolean;
}

export interface Response {
  readonly status: number;
  /** Names are in lower case, and values have a character for each byte, as when they are fetched. */
  readonly headers: [string, string][];
  /** As it was sent: perhaps in chunks, and compressed. */
  readonly payload: Buffer;
}

/** warcio's own parser is not used, since it never returns from a file that is cut short. */
export async function* readRecords(file: string, maxBytes: number): AsyncGenerator<WarcRecord> {
  const source = createReadStream(file);
  try {
    // zlib is quicker than warcio's own decompressor, and notices a missing end.
    const reader = /\.gz$/i.test(file)
      ? new AsyncIterReader(
          pipeline(source, createGunzip(), () => {}),
          null,
        )
      : new AsyncIterReader(source);
    let records = 0;
    for (let line = await reader.readline(MAX_LINE_BYTES); line; line = await reader.readline(MAX_LINE_BYTES)) {
      if (!line.trim()) continue;
      if (!line.startsWith('WARC/'))
        throw new Error(
          records > 0 ? `it is damaged after record ${records}. Copy it again` : 'it is not WARC. Name a .warc file',
        );
      const fields = await readFields(reader);
      const length = Number(fields.get('content-length'));
      records++;
      if (!(length >= 0)) throw new Error(`record ${records} has no length. Copy the file again`);
      const block = await reader.readSize(Math.min(length, maxBytes));
      if (block.length + (await reader.skipSize(length - block.length)) < length) throw new Error(CUT_SHORT);
      yield { fields, block: Buffer.from(block.buffer, block.byteOffset, block.length), whole: length <= maxBytes };
    }
    if (records === 0) throw new Error('it is empty. Name a .warc file');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'Z_BUF_ERROR' ? CUT_SHORT : messageOf(error) + (code ? '. Check the file' : '');
    throw new PetrimeshError('input', `Cannot read ${file}: ${cause}.`);
  } finally {
    source.destroy();
  }
}

async function readFields(reader: AsyncIterReader): Promise<Map<string, string>> {
  const fields = new Map<string, string>();
  for (let count = 0; count < MAX_FIELDS; count++) {
    const line = await reader.readline(MAX_LINE_BYTES);
    if (!line) throw new Error(CUT_SHORT);
    if (!line.trim()) break;
    fields.set(...fieldIn(line));
  }
  return fields;
}

function fieldIn(line: string): [name: string, value: string] {
  const colon = line.indexOf(':');
  return [line.slice(0, colon).trim().toLowerCase(), line.slice(colon + 1).replace(/^[ \t]+|[ \t\r\n]+$/g, '')];
}

/** Interim responses, such as 100 Continue, are skipped. */
export function responseIn(block: Buffer): Response | undefined {
  for (let rest = block; ; ) {
    const ends = [rest.indexOf('\n\r\n'), rest.indexOf('\n\n')].filter((at) => at >= 0);
    const end = Math.min(rest.length, ...ends);
    const [first = '', ...lines] = rest.toString('latin1', 0, end).split(/\r?\n(?![ \t])/);
    const status = Number(/^HTTP\/[\d.]+ +(\d{3})/.exec(first)?.[1]);
    if (!status) return undefined;
    rest = rest.subarray(rest.indexOf('\n', end + 1) + 1 || rest.length);
    if (status >= 200) return { status, headers: lines.map(fieldIn), payload: rest };
  }
}

/** Returns nothing for a body that passes the limit. */
export async function bodyOf({ headers, payload }: Response, maxBytes: number): Promise<Buffer | undefined> {
  const codings = ['content-encoding', 'transfer-encoding'].flatMap((wanted) =>
    headers.flatMap(([name, value]) => (name === wanted ? value.toLowerCase().split(/\s*,\s*/) : [])),
  );
  let body = payload;
  try {
    for (const coding of codings.reverse()) {
      if (body.length === 0) break;
      if (coding === 'chunked') body = Buffer.from(await new AsyncIterReader([body], null, true).readFully());
      else body = decompress(body, coding, maxBytes);
    }
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw error;
    return undefined;
  }
  return body.length > maxBytes ? undefined : body;
}

function decompress(bytes: Buffer, coding: string, maxOutputLength: number): Buffer {
  // Browsers show a page whose gzip lacks its trailer.
  const options: ZlibOptions = { maxOutputLength, finishFlush: constants.Z_SYNC_FLUSH };
  if (coding === 'br') return brotliDecompressSync(bytes, { maxOutputLength });
  if (coding === 'zstd' || coding === 'compress') throw new Error(`${coding} is not supported`);
  // Some servers leave out the zlib wrapper, whose first byte names method 8.
  if (coding === 'deflate' && ((bytes[0] ?? 0) & 0x0f) !== 8) return inflateRawSync(bytes, options);
  return /^(x-)?gzip$|^deflate$/.test(coding) ? unzipSync(bytes, options) : bytes;
}
