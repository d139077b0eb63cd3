/** One request and its answer. It follows no redirect and retries nothing: those are the net's to decide. */
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { Agent, type Dispatcher, ProxyAgent, request } from 'undici';
import { isPrivate, PrivateAddress, publicOnly } from './addresses.js';
import { readProxies } from './lists.js';
import type { Answer, ProxySlot, Target } from './places.js';
import { MOST_ROBOTS_BYTES } from './robots.js';
import type { Settings } from './settings.js';

export const DIRECT = 'direct';
/** Without proxies, the pool holds this many tokens for requests made from here. */
const DIRECT_SLOTS = 64;
const ACCEPT = { page: 'text/html,*/*;q=0.5', sitemap: 'application/xml,*/*;q=0.5', robots: 'text/plain,*/*;q=0.5' };
const MOST_RETRY_AFTER_MS = 86_400_000;
const DECOMPRESSORS = new Map([
  ['gzip', promisify(unzip)],
  ['x-gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);

export interface Failure {
  readonly reason: string;
  readonly status: number | null;
  /** Whether trying again would give the same. */
  readonly lasting: boolean;
  readonly retryAfterMs?: number | undefined;
}

/** `outdated` is for a request that was not made, since the robots.txt that allowed it has expired. */
export type Fetched = { answer: Answer } | Failure | 'outdated';

export class Fetcher {
  /** By address: the proxy's URL, password and all. */
  private readonly proxies: ReadonlyMap<string, string>;
  private readonly dispatchers = new Map<string, Dispatcher>();

  constructor(private readonly settings: Settings) {
    const { proxiesFile } = settings;
    const urls = proxiesFile === undefined ? undefined : readProxies(proxiesFile).entries;
    this.proxies = new Map(urls?.map((url) => [new URL(url).origin, url]) ?? [[DIRECT, '']]);
  }

  /** The tokens for the pool of proxies. */
  get slots(): ProxySlot[] {
    const slotsOf = (address: string) => (address === DIRECT ? DIRECT_SLOTS : 1);
    return [...this.proxies.keys()].flatMap((address) =>
      Array.from({ length: slotsOf(address) }, (_, slot) => ({ address, slot })),
    );
  }

  lists(address: string): boolean {
    return this.proxies.has(address);
  }

  async fetch({ url, kind, allowedUntil }: Target, proxy: string, signal: AbortSignal): Promise<Fetched> {
    if (Date.now() > allowedUntil) return 'outdated';
    try {
      const { hostname } = new URL(url);
      if (!this.settings.allowPrivate && isPrivate(hostname)) throw new PrivateAddress(hostname);
      // A long robots.txt is cut short, which a compressed one could not be.
      const encodings = kind === 'robots' ? 'identity' : 'gzip, br';
      const headers = { 'user-agent': this.settings.userAgent, accept: ACCEPT[kind], 'accept-encoding': encodings };
      return await this.read(kind, await request(url, { dispatcher: this.dispatcher(proxy), headers, signal }));
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      return { reason: message || String(code), status: null, lasting: error instanceof PrivateAddress };
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.dispatchers.values(), (dispatcher) => dispatcher.destroy()));
    this.dispatchers.clear();
  }

  private async read(
    kind: Target['kind'],
    { statusCode: status, headers, body }: Dispatcher.ResponseData,
  ): Promise<Fetched> {
    const all = (name: string) => [headers[name] ?? []].flat();
    const header = (name: string) => all(name)[0] ?? null;
    const contentType = header('content-type');
    const head = { status, contentType, location: null, robotsTags: all('x-robots-tag') };
    const readable = kind !== 'page' || /^\s*(text\/html|application\/xhtml\+xml|$)/i.test(contentType ?? '');
    if (status >= 200 && status < 300 && readable) {
      const bytes = await this.bytesOf(kind, body, header('content-encoding'));
      if (bytes) return { answer: { ...head, body: bytes } };
      return { reason: `The page is larger than ${this.settings.maxBodyBytes} bytes`, status, lasting: true };
    }
    await body.dump();
    if (status >= 500 || status === 408 || status === 429) {
      const retryAfterMs = retryAfter(header('retry-after'), header('date'));
      return { reason: `HTTP ${status}`, status, lasting: false, retryAfterMs };
    }
    const location = status >= 300 && status < 400 ? header('location') : null;
    return { answer: { ...head, location: location && escapeBytes(location), body: new Uint8Array() } };
  }

  /** Returns nothing for a body that passes the limit, before or after it is decompressed. */
  private async bytesOf(
    kind: Target['kind'],
    body: AsyncIterable<Buffer>,
    encoding: string | null,
  ): Promise<Answer['body'] | undefined> {
    const { maxBodyBytes } = this.settings;
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      chunks.push(chunk);
      if (kind === 'robots' && size > MOST_ROBOTS_BYTES) break;
      if (size > maxBodyBytes) return undefined;
    }
    const expand = (bytes: Answer['body'], name: string) =>
      (bytes.length > 0 && DECOMPRESSORS.get(name)?.(bytes, { maxOutputLength: maxBodyBytes })) || bytes;
    try {
      const bytes = await expand(Buffer.concat(chunks), encoding?.trim().toLowerCase() ?? '');
      // A sitemap may be a gzip file in itself.
      return kind === 'sitemap' && bytes[0] === 0x1f && bytes[1] === 0x8b ? await expand(bytes, 'gzip') : bytes;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') throw error;
      return undefined;
    }
  }

  private dispatcher(address: string): Dispatcher {
    let dispatcher = this.dispatchers.get(address);
    dispatcher ??=
      address === DIRECT
        ? new Agent(this.settings.allowPrivate ? {} : { connect: { lookup: publicOnly() } })
        : // Plain HTTP is forwarded, not tunnelled: many proxies allow CONNECT to port 443 alone.
          new ProxyAgent({ uri: this.proxies.get(address) as string, proxyTunnel: false });
    this.dispatchers.set(address, dispatcher);
    return dispatcher;
  }
}

/** Seconds, or a date. That is by the server's own clock, if it says what time it is. */
function retryAfter(value: string | null, date: string | null): number | undefined {
  const timeOf = (text: string | null) =>
    text && /[a-z]{3}.*\d\d:\d\d/i.test(text) ? Date.parse(text.replace(/( GMT)?\s*$/, ' GMT')) : Number.NaN;
  const ms = /^\s*\d+\s*$/.test(value ?? '') ? Number(value) * 1000 : timeOf(value) - (timeOf(date) || Date.now());
  return ms > 0 ? Math.min(ms, MOST_RETRY_AFTER_MS) : undefined;
}

/** Header bytes arrive one to a character. Escaped as they are, a UTF-8 location keeps its meaning. */
function escapeBytes(text: string): string {
  return text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
}
