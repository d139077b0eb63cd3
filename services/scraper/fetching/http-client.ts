/**
 * Sends requests, directly or through proxies. Proxies' passwords and sites' cookies are held here, and in no token.
 */
import type { Socket } from 'node:net';
import { unescape as unescapeText } from 'node:querystring';
import { buildConnector } from 'undici';
import { DIRECT, type ProxySlot, proxyAddressOf } from '../net/colours.js';
import { readProxies } from '../reading/lists.js';
import type { Settings } from '../settings.js';
import { publicOnly } from './addresses.js';
import { Connections } from './connections.js';
import { Cookies } from './cookies.js';
import type { Request, Response } from './exchange.js';
import {
  authorizationOf,
  endpointOf,
  httpTunnel,
  isForwarded,
  isSocks,
  type Login,
  PROXY_WANTS_PASSWORD,
  ProxyFault,
  socksTunnel,
} from './proxies.js';

/** Without proxies, the pool holds this many tokens for requests made from here. */
export const DIRECT_SLOTS = 64;

export class HttpClient {
  readonly cookies: Cookies | undefined;
  /** By address and slot: the proxy's URL, password and all. Vendors give one address with many users. */
  private readonly listed = new Map<string, string[]>();
  private readonly connections = new Connections();
  private readonly toSite: buildConnector.connector;
  /** A proxy is the user's own choice, so it may have a private address. */
  private readonly toProxy = buildConnector({});

  constructor({ proxiesFile, direct, allowPrivate, cookies, cookiesFile }: Settings) {
    this.cookies = cookies ? new Cookies(cookiesFile) : undefined;
    this.toSite = buildConnector(allowPrivate ? {} : { lookup: publicOnly() });
    if (proxiesFile === undefined && direct) this.listed.set(DIRECT, Array(DIRECT_SLOTS).fill(''));
    for (const url of proxiesFile === undefined ? [] : readProxies(proxiesFile).entries) {
      const address = proxyAddressOf(new URL(url));
      this.listed.set(address, [...(this.listed.get(address) ?? []), url]);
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

  async get(url: URL, proxy: ProxySlot, options: Pick<Request, 'headers' | 'signal'>): Promise<Response> {
    const { address } = proxy;
    const { origin } = url;
    const { signal } = options;
    const headers = { host: url.host, connection: 'keep-alive', ...options.headers };
    const request: Request = { method: 'GET', target: url.href.slice(origin.length), headers, signal };
    if (address === DIRECT) return this.connections.send(origin, () => this.connect(this.toSite, url, signal), request);
    const login = this.loginFor(proxy);
    const authorization = authorizationOf(login);
    if (!isForwarded(url, proxy)) {
      const tunnel = () => this.tunnel(new URL(address), login, url, signal);
      return this.connections.send(`${address} ${authorization} ${origin}`, tunnel, request);
    }
    const answer = await this.connections.send(`via ${address}`, () => this.reach(new URL(address), signal), {
      ...request,
      target: url.href,
      headers: Object.assign(headers, { 'proxy-authorization': authorization }),
    });
    if (answer.status !== PROXY_WANTS_PASSWORD) return answer;
    await answer.skip();
    // A proxy's own 407 has Proxy-Authenticate, and it strips that header from a site's. Without it, the 407 may be the
    // site's.
    const blame = answer.headers.has('proxy-authenticate') ? 'surely' : 'perhaps';
    throw new ProxyFault('it wants another password (407)', blame);
  }

  async close(): Promise<void> {
    this.connections.close();
    this.cookies?.close();
  }

  /** With `httpSocket`, it only adds TLS to that connection. */
  private connect(connector: buildConnector.connector, url: URL, signal: AbortSignal, httpSocket?: Socket) {
    const { host: hostname, port } = endpointOf(url);
    return new Promise<Socket>((resolve, reject) => {
      signal.throwIfAborted();
      const abort = () => socket.destroy(signal.reason);
      const options = { hostname, host: url.host, port: String(port), protocol: url.protocol, httpSocket };
      // The connector returns its socket at once, though its type does not say so.
      const socket = connector(options, (...[error]) => {
        signal.removeEventListener('abort', abort);
        if (error) reject(error);
        else resolve(socket);
      }) as unknown as Socket;
      signal.addEventListener('abort', abort);
      this.connections.track(socket);
    });
  }

  private async reach(proxy: URL, signal: AbortSignal): Promise<Socket> {
    try {
      return await this.connect(this.toProxy, proxy, signal);
    } catch (error) {
      signal.throwIfAborted();
      const { message, code } = error as NodeJS.ErrnoException;
      throw new ProxyFault(message || String(code), 'surely');
    }
  }

  private async tunnel(proxy: URL, login: Login | undefined, site: URL, signal: AbortSignal): Promise<Socket> {
    const socket = await this.reach(proxy, signal);
    const abort = () => socket.destroy();
    signal.addEventListener('abort', abort);
    try {
      await (isSocks(proxy.href) ? socksTunnel(socket, site, login, proxy) : httpTunnel(socket, site, login, signal));
      return site.protocol === 'https:' ? await this.connect(this.toSite, site, signal, socket) : socket;
    } catch (error) {
      socket.destroy();
      throw error;
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  private loginFor({ address, slot, credential }: ProxySlot): Login | undefined {
    if (credential === undefined) {
      const { username, password } = new URL(this.listed.get(address)?.[slot] ?? address);
      return username || password ? { user: unescapeText(username), password: unescapeText(password) } : undefined;
    }
    const secret = process.env[`PETRIMESH_PROXY_${credential}`];
    if (!secret) throw new ProxyFault(`the worker has no variable PETRIMESH_PROXY_${credential}`, 'surely');
    const [user = '', ...rest] = secret.split(':');
    return { user, password: rest.join(':') };
  }
}
