/** The ways out: straight from here, or through proxies. Passwords live here, and in no token. */
import { Agent, type Dispatcher, ProxyAgent } from 'undici';
import { publicOnly } from './addresses.js';
import { DIRECT, type ProxySlot } from './colours.js';
import { readProxies } from './lists.js';
import type { Settings } from './settings.js';

/** Without proxies, the pool holds this many tokens for requests made from here. */
const DIRECT_SLOTS = 64;

export class MissingCredential extends Error {}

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

  through({ address, credential }: ProxySlot): Dispatcher {
    const name = `${address} ${credential}`;
    const dispatcher = this.dispatchers.get(name) ?? this.open(address, credential);
    this.dispatchers.set(name, dispatcher);
    return dispatcher;
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.dispatchers.values(), (dispatcher) => dispatcher.destroy()));
    this.dispatchers.clear();
  }

  private open(address: string, credential: string | undefined): Dispatcher {
    if (address === DIRECT) return new Agent(this.settings.allowPrivate ? {} : { connect: { lookup: publicOnly() } });
    // Plain HTTP is forwarded, not tunnelled: many proxies allow CONNECT to port 443 alone.
    if (credential === undefined)
      return new ProxyAgent({ uri: this.listed.get(address) ?? address, proxyTunnel: false });
    const secret = process.env[`PETRIMESH_PROXY_${credential}`];
    if (!secret) throw new MissingCredential(`the worker has no variable PETRIMESH_PROXY_${credential}`);
    return new ProxyAgent({
      uri: address,
      token: `Basic ${Buffer.from(secret).toString('base64')}`,
      proxyTunnel: false,
    });
  }
}

/** Whether the proxy could not be reached, or would not serve: nothing that the site could have caused. */
export function isProxyFault({ address }: ProxySlot, error: unknown): boolean {
  const { code, syscall, message } = ((error as AggregateError).errors?.[0] ?? error) as NodeJS.ErrnoException;
  if (address === DIRECT) return false;
  if (error instanceof MissingCredential || syscall === 'connect' || syscall === 'getaddrinfo') return true;
  return code === 'UND_ERR_CONNECT_TIMEOUT'
    ? message.includes(new URL(address).hostname)
    : /^Proxy .*\(407\)/.test(message);
}
