/** Reading markup from anywhere on the web, in time that no page can make quadratic. */
import { isAscii, isUtf8 } from 'node:buffer';
import { TextDecoder as StandardDecoder } from '@exodus/bytes/encoding.js';
import { percentEncodeAfterEncoding } from '@exodus/bytes/whatwg.js';
import { ResultType, Sniffer } from 'encoding-sniffer/sniffer';
import { type Handler, Parser, type ParserOptions } from 'htmlparser2';

/** Browsers have such a limit too. */
const MAX_DEPTH = 256;
/** A declaration of the encoding belongs in the first 1024 bytes, but a browser also obeys a later one. */
const EARLY_BYTES = 1024;
const LATE_BYTES = 2 ** 20;
const HAS_NON_ASCII = /[\u0080-\uffff]/;
const NOT_ASCII = /[\u0080-\uffff]+/g;
/** What the URL standard escapes in a query. The bytes of a multi-byte character may be among them. */
const QUERY_ESCAPES = ` "#'<>`;
const UTF8 = new TextDecoder();

/** The parser's time for a tag grows with its depth, so an element that would be too deep is treated as empty. */
class ShallowParser extends Parser {
  private flattening = false;

  override onopentagname(start: number, end: number): void {
    this.flattening = (this as unknown as { stack: unknown[] }).stack.length >= MAX_DEPTH;
    super.onopentagname(start, end);
  }

  override onclosetag(start: number, end: number): void {
    this.flattening = false;
    super.onclosetag(start, end);
  }

  protected override isVoidElement(name: string): boolean {
    return this.flattening || super.isVoidElement(name);
  }
}

export function parseMarkup(text: string, handler: Partial<Handler>, options?: ParserOptions): void {
  new ShallowParser(handler, options).end(text);
}

export function decode(body: Uint8Array, contentType: string | null): string {
  const valid = isUtf8(body);
  // The fast path for most pages. Only a UTF-16 byte order mark could overrule the label, and that is not valid UTF-8.
  if (valid && labelOf(contentType)?.toLowerCase() === 'utf-8') return UTF8.decode(body);
  const guess = valid ? 'utf-8' : 'windows-1252';
  try {
    // Text in another encoding is hardly ever valid UTF-8, so such a page is spared the search for a late declaration.
    return new StandardDecoder(encodingOf(body, contentType, guess, !valid)).decode(body);
  } catch {
    // A label that the standard knows and no decoder has, such as ISO-2022-KR. The markup itself is ASCII.
    return new TextDecoder(guess).decode(body);
  }
}

/** Escapes the query of a link in its page's encoding, as the URL standard says. `URL` would use UTF-8. */
export function queryEncoder(body: Uint8Array, contentType: string | null): (href: string) => string {
  let encoding: string | undefined;
  const encode = (text: string) => {
    const valid = encoding === undefined && isUtf8(body);
    encoding ??= encodingOf(body, contentType, valid ? 'utf-8' : 'windows-1252', !valid || isAscii(body));
    return /^(utf-|replacement)/i.test(encoding) ? text : percentEncodeAfterEncoding(encoding, text, QUERY_ESCAPES);
  };
  return (href) => {
    const start = href.indexOf('?');
    if (start < 0 || !HAS_NON_ASCII.test(href)) return href;
    const hash = href.indexOf('#');
    const end = hash < 0 ? href.length : hash;
    if (end < start) return href;
    return href.slice(0, start) + href.slice(start, end).replace(NOT_ASCII, encode) + href.slice(end);
  };
}

function encodingOf(body: Uint8Array, contentType: string | null, defaultEncoding: string, late: boolean): string {
  const transportLayerEncodingLabel = labelOf(contentType);
  const sniffer = new Sniffer({ transportLayerEncodingLabel, defaultEncoding, maxBytes: LATE_BYTES });
  sniffer.write(body.subarray(0, EARLY_BYTES));
  if (late && sniffer.resultType === ResultType.DEFAULT) sniffer.write(body.subarray(EARLY_BYTES));
  return sniffer.encoding;
}

function labelOf(contentType: string | null): string | undefined {
  return /charset\s*=\s*"?([\w:.-]+)/i.exec(contentType ?? '')?.[1];
}
