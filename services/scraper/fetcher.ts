/** One request and its answer. It follows no redirect and retries nothing: those are the net's to decide. */
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { Agent, type Dispatcher, ProxyAgent, request } from 'undici';
import { isPrivate, PrivateAddress, publicOnly } from './addresses.js';
import { readProxies } from './lists.js';
import type { Answer, ProxySlot } from './places.js';
import type { Settings } from './settings.js';

export const DIRECT = 'direct';
/** Without proxies, the pool holds this many tokens for requests made from here. */
const DIRECT_SLOTS = 64;
const HEADERS = { 'user-agent': 'petrimesh', accept: 'text/html,*/*;q=0.5', 'accept-encoding': 'gzip, br' };
const DECOMPRESSORS = new Map([
  ['gzip', promisify(unzip)],
  ['x-gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);

/** A failure is `lasting` if trying again would give the same. */
export type Fetched = { answer: Answer } | { reason: string; status: number | null; lasting: boolean };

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

  async fetch(url: string, proxy: string, signal: AbortSignal): Promise<Fetched> {
    try {
      const { hostname } = new URL(url);
      if (!this.settings.allowPrivate && isPrivate(hostname)) throw new PrivateAddress(hostname);
      return await this.read(await request(url, { dispatcher: this.dispatcher(proxy), headers: HEADERS, signal }));
    } catch (error) {
      const { message, code } = error as NodeJS.ErrnoException;
      return { reason: message || String(code), status: null, lasting: error instanceof PrivateAddress };
    }
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.dispatchers.values(), (dispatcher) => dispatcher.destroy()));
    this.dispatchers.clear();
  }

  private async read({ statusCode: status, headers, body }: Dispatcher.ResponseData): Promise<Fetched> {
    const header = (name: string) => [headers[name] ?? []].flat()[0] ?? null;
    const contentType = header('content-type');
    if (status >= 200 && status < 300 && /^\s*(text\/html|application\/xhtml\+xml|$)/i.test(contentType ?? '')) {
      const html = await this.bytesOf(body, header('content-encoding'));
      if (html) return { answer: { status, contentType, location: null, body: html } };
      return { reason: `The page is larger than ${this.settings.maxBodyBytes} bytes`, status, lasting: true };
    }
    await body.dump();
    if (status >= 500 || status === 408 || status === 429) return { reason: `HTTP ${status}`, status, lasting: false };
    const location = status >= 300 && status < 400 ? header('location') : null;
    return { answer: { status, contentType, location: location && escapeBytes(location), body: new Uint8Array() } };
  }

  /** Returns nothing for a body that passes the limit, before or after it is decompressed. */
  private async bytesOf(body: AsyncIterable<Buffer>, encoding: string | null): Promise<Answer['body'] | undefined> {
    const { maxBodyBytes } = this.settings;
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > maxBodyBytes) return undefined;
      chunks.push(chunk);
    }
    const decompress = size > 0 && DECOMPRESSORS.get(encoding?.trim().toLowerCase() ?? '');
    if (!decompress) return Buffer.concat(chunks);
    return decompress(Buffer.concat(chunks), { maxOutputLength: maxBodyBytes }).catch((error) => {
      if (error.code !== 'ERR_BUFFER_TOO_LARGE') throw error;
      return undefined;
    });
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

/** Header bytes arrive one to a character. Escaped as they are, a UTF-8 location keeps its meaning. */
function escapeBytes(text: string): string {
  return text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`);
}
