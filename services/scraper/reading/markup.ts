/** Reading markup from anywhere on the web, in time that no page can make quadratic. */
import { isUtf8 } from 'node:buffer';
import { decodeBuffer } from 'encoding-sniffer';
import { type Handler, Parser, type ParserOptions } from 'htmlparser2';

/** Browsers have such a limit too. */
const MAX_DEPTH = 256;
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
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  const defaultEncoding = isUtf8(bytes) ? 'utf-8' : 'windows-1252';
  const transportLayerEncodingLabel = /charset\s*=\s*"?([\w:.-]+)/i.exec(contentType ?? '')?.[1];
  // The fast path for most pages. Only a UTF-16 byte order mark could overrule the label, and that is not valid UTF-8.
  if (defaultEncoding === 'utf-8' && transportLayerEncodingLabel?.toLowerCase() === 'utf-8') return UTF8.decode(bytes);
  try {
    return decodeBuffer(bytes, { transportLayerEncodingLabel, defaultEncoding });
  } catch {
    // A label that the standard knows and no decoder has, such as ISO-2022-KR. The markup itself is ASCII.
    return new TextDecoder(defaultEncoding).decode(bytes);
  }
}
