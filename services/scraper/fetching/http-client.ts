/**
 * Sends requests, directly or through proxies, and keeps their connections. Proxies' passwords are held here, and in no
 * token.
 */
import { unescape as unescapeText } from 'node:querystring';
import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici';
import { DIRECT, type ProxySlot } from '../net/colours.js';
import { readProxies } from '../reading/lists.js';
import type { Settings } from '../settings.js';
import { publicOnly } from './addresses.js';

/** Without proxies, the pool holds this many tokens for requests made from here. */
export const DIRECT_SLOTS = 64;

const PROXY_WANTS_PASSWORD = 407;

/** Whether a failure is the proxy's, and not the site's. */
export type Blame = 'surely' | 'perhaps';

class ProxyFault extends Error {
  constructor(
    message: string,
    readonly blame: Blame,
  ) {
    super(message);
  }
}

export class HttpClient {
  /** By address and slot: the proxy's URL, password and all. Vendors give one address with many users. */
  private readonly listed = new Map<string, string[]>();
  private readonly dispatchers = new Map<string, Dispatcher>();

  constructor(private readonly settings: Settings) {
    const { proxiesFile, direct } = settings;
    if (proxiesFile === undefined && direct) this.listed.set(DIRECT, Array(DIRECT_SLOTS).fill(''));
    for (const url of proxiesFile === undefined ? [] : readProxies(proxiesFile).entries) {
      const { origin } = new URL(url);
      this.listed.set(origin, [...(this.listed.get(origin) ?? []), url]);
    }
  }

  /** The tokens for the pool of proxies. */
  get slots(): ProxySlot[] {
    return [...this.listed].flatMap(([address, urls]) =>
      urls.map((_, slot) => ({ address, slot, listed: true, failures: 0 })),
    );
  }

  lists({ address, slot }: ProxySlot): boolean {
    return this.listed.get(address)?.[slot] !== undefined;
  }

  async get(
    url: URL,
    proxy: ProxySlot,
    { headers, signal }: { headers: Record<string, string | undefined>; signal: AbortSignal },
  ): Promise<Dispatcher.ResponseData> {
    const { address } = proxy;
    const request = { method: 'GET', origin: url.origin, path: url.href.slice(url.origin.length), headers, signal };
    if (address === DIRECT) {
      const direct = () => new Agent(this.settings.allowPrivate ? {} : { connect: { lookup: publicOnly() } });
      return this.dispatcherFor(DIRECT, direct).request(request);
    }
    const token = this.authorizationFor(proxy);
    if (!isForwarded(url, proxy)) {
      const tunnel = () => new ProxyAgent({ uri: address, ...(token && { token }) });
      return this.dispatcherFor(`${address} ${token}`, tunnel).request(request);
    }
    // Plain HTTP is forwarded, since many proxies tunnel to port 443 alone. ProxyAgent would do that with a
    // connection for each site, and never let go of it.
    const answer = await this.dispatcherFor(address, () => new Pool(address)).request({
      ...request,
      origin: address,
      path: url.href,
      headers: { ...headers, host: url.host, 'proxy-authorization': token },
    });
    if (answer.statusCode !== PROXY_WANTS_PASSWORD) return answer;
    await answer.body.dump();
    // A proxy's own 407 has Proxy-Authenticate, and it strips that header from a site's. Without it, the 407 may be the
    // site's.
    throw new ProxyFault(
      'it wants another password (407)',
      answer.headers['proxy-authenticate'] ? 'surely' : 'perhaps',
    );
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.dispatchers.values(), (dispatcher) => dispatcher.destroy()));
    this.dispatchers.clear();
  }

  private dispatcherFor(name: string, open: () => Dispatcher): Dispatcher {
    const dispatcher = this.dispatchers.get(name) ?? open();
    this.dispatchers.set(name, dispatcher);
    return dispatcher;
  }

  private authorizationFor({ address, slot, credential }: ProxySlot): string | undefined {
    const { username, password } = new URL(this.listed.get(address)?.[slot] ?? address);
    const listed = username || password ? `${unescapeText(username)}:${unescapeText(password)}` : undefined;
    const secret = credential === undefined ? listed : process.env[`PETRIMESH_PROXY_${credential}`];
    if (credential !== undefined && !secret)
      throw new ProxyFault(`the worker has no variable PETRIMESH_PROXY_${credential}`, 'surely');
    return secret && `Basic ${Buffer.from(secret).toString('base64')}`;
  }
}

/**
 * Whether the request is forwarded and not tunnelled. Then an answer of the proxy's own cannot be told from the site's.
 */
export function isForwarded({ protocol }: URL, { address }: ProxySlot): boolean {
  return address !== DIRECT && protocol === 'http:';
}

/** Whether the proxy is to blame for a request that got no answer. */
export function blameFor(url: URL, proxy: ProxySlot, error: unknown): Blame | undefined {
  const { code, syscall, message } = ((error as AggregateError).errors?.[0] ?? error) as NodeJS.ErrnoException;
  if (proxy.address === DIRECT) return undefined;
  if (error instanceof ProxyFault) return error.blame;
  const unreachable = code === 'UND_ERR_CONNECT_TIMEOUT' && message.includes(new URL(proxy.address).hostname);
  if (unreachable || syscall === 'connect' || syscall === 'getaddrinfo' || /^Proxy .*\(407\)/.test(message))
    return 'surely';
  // Some proxies pass a site's reset on, and some refuse single sites.
  const cut = isForwarded(url, proxy) && ['ECONNRESET', 'UND_ERR_SOCKET'].includes(code ?? '');
  return cut || /^Proxy .*\(403\)/.test(message) ? 'perhaps' : undefined;
}
