/**
 * Parses one HTTP/1 answer as forgivingly as a browser. It is http-parser-js, since the parsers of Node and undici
 * refuse a repeated Content-Length and a space before a colon, whatever their options.
 */
import { HTTPParser } from 'http-parser-js';

/** By name in lower case. A value has one character for each byte. */
export type Headers = ReadonlyMap<string, readonly string[]>;

export interface Head {
  readonly status: number;
  readonly headers: Headers;
  /** Whether the answer says where its body ends. If not, a body that was cut short looks like a whole one. */
  readonly framed: boolean;
  /** Whether the connection may carry another request. */
  readonly reusable: boolean;
}

export interface Listener {
  onHead(head: Head): void;
  onBody(chunk: Buffer): void;
}

interface Info {
  readonly statusCode: number;
  readonly headers: readonly string[];
  readonly shouldKeepAlive: boolean;
}

/** The library's typings hide some of these. They are why package.json pins its version. */
declare class Base {
  constructor(type: 'RESPONSE');
  protected body_bytes: number | null;
  protected isChunked: boolean;
  [callback: number]: (...args: never[]) => unknown;
  execute(chunk: Buffer): number | Error;
  protected RESPONSE_LINE(): void;
  protected parseHeader(line: string, headers: string[]): void;
  protected BODY_CHUNKHEAD(): void;
}

HTTPParser.encoding = 'latin1';
// The library's own count takes in body bytes, and starts anew after each 1xx.
HTTPParser.maxHeaderSize = Number.POSITIVE_INFINITY;

/** What the head callback returns to have the library go on, or stop after the head. */
const READ_BODY = 0;
const STOP = 2;

export class ResponseParser extends (HTTPParser as unknown as typeof Base) {
  head: Head | undefined;
  ended = false;

  /** If `connecting`, it stops after the head, since what follows the answer to CONNECT belongs to the tunnel. */
  constructor(
    private readonly listener: Listener,
    private readonly connecting: boolean,
  ) {
    super('RESPONSE');
  }

  [HTTPParser.kOnHeadersComplete]({ statusCode: status, headers: flat, shouldKeepAlive }: Info): number {
    if (status < 200) {
      this.body_bytes = 0;
      this.isChunked = false;
      return READ_BODY;
    }
    const headers = new Map<string, string[]>();
    for (let i = 0; i < flat.length; i += 2) {
      const name = (flat[i] as string).toLowerCase();
      const values = headers.get(name);
      if (values) values.push(flat[i + 1] as string);
      else headers.set(name, [flat[i + 1] as string]);
    }
    // The library knows `chunked` only where it stands alone.
    this.isChunked = /\bchunked$/i.test(headers.get('transfer-encoding')?.at(-1) ?? '');
    const bodiless = this.connecting || status === 204 || status === 304;
    // Where the headers disagree on the length, the rest of this answer could be taken for the next one.
    const ambiguous = bodiless
      ? this.isChunked || Boolean(this.body_bytes)
      : headers.has('transfer-encoding') && headers.has('content-length');
    const framed = bodiless || this.isChunked || this.body_bytes !== null;
    this.head = { status, headers, framed, reusable: shouldKeepAlive && framed && !ambiguous };
    this.listener.onHead(this.head);
    return bodiless ? STOP : READ_BODY;
  }

  [HTTPParser.kOnBody](chunk: Buffer): void {
    this.listener.onBody(chunk);
  }

  [HTTPParser.kOnMessageComplete](): void {
    this.ended = this.head !== undefined;
  }

  /** Returns how many of the bytes belong to this answer. Throws if they are not HTTP. */
  write(chunk: Buffer): number {
    const used = this.execute(chunk);
    if (typeof used !== 'number') throw new Error(`The answer is not valid HTTP (${faultOf(used)})`);
    return used;
  }

  /** A true result stops the library, which would otherwise read surplus bytes as a second answer. */
  protected override RESPONSE_LINE(): boolean {
    if (!this.ended) super.RESPONSE_LINE();
    return this.ended;
  }

  protected override parseHeader(line: string, headers: string[]): void {
    // The library's pattern takes quadratic time on a line of blanks.
    if (/^[ \t]*$/.test(line)) return;
    // It would drop a header with a blank before its colon, though that may be the Location or the Content-Length.
    super.parseHeader(line.replace(/^([^: \t]+)[ \t]+:/, '$1:'), headers);
    if (headers.at(-2)?.toLowerCase() !== 'content-length') return;
    // It takes any text for a length, and a negative one would make it read backwards. Browsers ignore such a header.
    const length = /^(\d{1,15})(?:, ?\1)*$/.exec(headers.at(-1) as string)?.[1];
    if (length) headers[headers.length - 1] = length;
    else headers.length -= 2;
  }

  /** The library would loop for ever on a negative size, and take one that is no number for the body's end. */
  protected override BODY_CHUNKHEAD(): void {
    super.BODY_CHUNKHEAD();
    if (!((this.body_bytes ?? 0) >= 0)) throw new Error('a chunk has no valid size');
  }
}

function faultOf({ code, message }: NodeJS.ErrnoException): string {
  if (code === 'HPE_UNEXPECTED_CONTENT_LENGTH') return 'it gives two different lengths';
  return code === 'HPE_INVALID_CONSTANT' ? 'it has no status line' : (code ?? message);
}
