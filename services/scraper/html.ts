import { isUtf8 } from 'node:buffer';
import { decodeBuffer } from 'encoding-sniffer';
import { Parser } from 'htmlparser2';
import type { Answer } from './places.js';
import { normalise } from './urls.js';

/** With these, a page's tokens stay within the limits on a token's size and a firing's. */
const MOST_LINKS = 50_000;
const MOST_LINK_BYTES = 8 * 2 ** 20;
const MOST_TITLE_LENGTH = 1000;

const LINK_ATTRIBUTES = new Map([
  ['a', 'href'],
  ['area', 'href'],
  ['frame', 'src'],
  ['iframe', 'src'],
]);

export interface Content {
  readonly title: string | null;
  /** Normalised, each once. For a redirect, where it leads. */
  readonly links: string[];
  readonly redirect: boolean;
}

export function readPage(url: string, { body, contentType, location }: Answer): Content {
  if (location !== null) return { title: null, links: resolveAll([location], url), redirect: true };
  const hrefs = new Set<string>();
  let base: string | undefined;
  let title: string | undefined;
  let inTitle = false;
  const parser = new Parser({
    onopentag(name, attributes) {
      if (name === 'base') base ??= attributes.href;
      inTitle = name === 'title' && title === undefined;
      const isNeighbour = name === 'link' && /\b(next|prev)\b/i.test(attributes.rel ?? '');
      const attribute = isNeighbour ? 'href' : LINK_ATTRIBUTES.get(name);
      const href = attribute && attributes[attribute];
      if (href) hrefs.add(href.split('#', 1)[0] as string);
    },
    ontext(text) {
      if (inTitle) title = (title ?? '') + text;
    },
    onclosetag() {
      inTitle = false;
    },
  });
  parser.end(decode(body, contentType));
  return {
    title: title?.replace(/\s+/g, ' ').trim().slice(0, MOST_TITLE_LENGTH).toWellFormed() ?? null,
    links: resolveAll(hrefs, (base && normalise(base, url)) || url),
    redirect: false,
  };
}

function decode(body: Uint8Array, contentType: string | null): string {
  const bytes = Buffer.from(body.buffer, body.byteOffset, body.length);
  return decodeBuffer(bytes, {
    transportLayerEncodingLabel: /charset\s*=\s*"?([\w:.-]+)/i.exec(contentType ?? '')?.[1],
    defaultEncoding: isUtf8(bytes) ? 'utf-8' : 'windows-1252',
  });
}

function resolveAll(hrefs: Iterable<string>, base: string): string[] {
  const links = new Set<string>();
  let bytes = 0;
  for (const href of hrefs) {
    const url = normalise(href, base);
    bytes += url?.length ?? 0;
    if (links.size === MOST_LINKS || bytes > MOST_LINK_BYTES) break;
    if (url) links.add(url);
  }
  return [...links];
}
