/** The ways out: straight from here, or through proxies. Passwords live here, and in no token. */
import { unescape as unescapeText } from 'node:querystring';
import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici';
import { publicOnly } from './addresses.js';
import { DIRECT, type ProxySlot } from './colours.js';
import { readProxies } from './lists.js';
import type { Settings } from './settings.js';

/** Without proxies, the pool holds this many tokens for requests made from here. */
const DIRECT_SLOTS = 64;

const PROXY_WANTS_PASSWORD = 407;

class BadCredential extends Error {}

export class Routes {
  /** By address: the proxy's URL, password and all. */
  private readonly listed: ReadonlyMap<string, string>;
  private readonly dispatchers = new Map<string, Dispatcher>();

  constructor(private readonly settings: Settings) {
    const { proxiesFile, direct } = settings;
    const urls = proxiesFile === undefined ? undefined : readProxies(proxiesFile).entries;
    this.listed = new Map(urls?.map((url) => [new URL(url).origin, url]) ?? (direct ? [[DIRECT, '']] : []));
  }

  /** The tokens for the pool of proxies. */
  get slots(): ProxySlot[] {
    return [...this.listed.keys()].flatMap((address) =>
      Array.from({ length: address === DIRECT ? DIRECT_SLOTS : 1 }, (_, slot) => ({
        address,
        slot,
        listed: true,
        failures: 0,
      })),
    );
  }

  lists(address: string): boolean {
    return this.listed.has(address);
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
      return this.keep(DIRECT, direct).request(request);
    }
    const token = this.authorizationFor(proxy);
    if (url.protocol === 'https:') {
      const tunnel = () => new ProxyAgent({ uri: address, ...(token && { token }) });
      return this.keep(`${address} ${token}`, tunnel).request(request);
    }
    // Plain HTTP is forwarded, since many proxies tunnel to port 443 alone. ProxyAgent would do that with a
    // connection for each site, and never let go of it.
    const answer = await this.keep(address, () => new Pool(address)).request({
      ...request,
      origin: address,
      path: url.href,
      headers: { ...headers, host: url.host, 'proxy-authorization': token },
    });
    if (answer.statusCode !== PROXY_WANTS_PASSWORD) return answer;
    await answer.body.dump();
    throw new BadCredential('it wants another password (407)');
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.dispatchers.values(), (dispatcher) => dispatcher.destroy()));
    this.dispatchers.clear();
  }

  private keep(name: string, open: () => Dispatcher): Dispatcher {
    const dispatcher = this.dispatchers.get(name) ?? open();
    this.dispatchers.set(name, dispatcher);
    return dispatcher;
  }

  private authorizationFor({ address, credential }: ProxySlot): string | undefined {
    const { username, password } = new URL(this.listed.get(address) ?? address);
    const listed = username || password ? `${unescapeText(username)}:${unescapeText(password)}` : undefined;
    const secret = credential === undefined ? listed : process.env[`PETRIMESH_PROXY_${credential}`];
    if (credential !== undefined && !secret)
      throw new BadCredential(`the worker has no variable PETRIMESH_PROXY_${credential}`);
    return secret && `Basic ${Buffer.from(secret).toString('base64')}`;
  }
}

/** Whether the proxy could not be reached, or would not serve: nothing that the site could have caused. */
export function isProxyFault({ address }: ProxySlot, error: unknown): boolean {
  const { code, syscall, message } = ((error as AggregateError).errors?.[0] ?? error) as NodeJS.ErrnoException;
  if (address === DIRECT) return false;
  if (error instanceof BadCredential || syscall === 'connect' || syscall === 'getaddrinfo') return true;
  return code === 'UND_ERR_CONNECT_TIMEOUT'
    ? message.includes(new URL(address).hostname)
    : /^Proxy .*\(407\)/.test(message);
}
