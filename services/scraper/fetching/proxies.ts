/** Tunnels through HTTP and SOCKS proxies, and whether a failure is the proxy's or the site's. */
import type { Socket } from 'node:net';
import { SocksClient } from 'socks';
import { DIRECT, type ProxySlot } from '../net/colours.js';
import { exchange, isCut } from './exchange.js';

export const PROXY_WANTS_PASSWORD = 407;
const FORBIDDEN = 403;
const DEFAULT_PORTS: Readonly<Record<string, number>> = { 'http:': 80, 'https:': 443 };
const SOCKS_PORT = 1080;

/** Whether a failure is the proxy's, and not the site's. */
export type Blame = 'surely' | 'perhaps';

export interface Login {
  readonly user: string;
  readonly password: string;
}

export class ProxyFault extends Error {
  constructor(
    message: string,
    readonly blame: Blame,
  ) {
    super(message);
  }
}

export function isSocks(address: string): boolean {
  return address.startsWith('socks');
}

/**
 * Whether the request is forwarded and not tunnelled. Then an answer of the proxy's own cannot be told from the site's.
 * Plain HTTP is forwarded, since many HTTP proxies tunnel to port 443 alone.
 */
export function isForwarded({ protocol }: URL, { address }: ProxySlot): boolean {
  return address !== DIRECT && protocol === 'http:' && !isSocks(address);
}

/** As a socket wants them: an IPv6 address has no brackets. */
export function endpointOf({ hostname, port, protocol }: URL): { host: string; port: number } {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (DEFAULT_PORTS[protocol] ?? SOCKS_PORT)) };
}

export function authorizationOf(login: Login | undefined): string | undefined {
  return login && `Basic ${Buffer.from(`${login.user}:${login.password}`).toString('base64')}`;
}

/** Asks the HTTP proxy at the other end of `socket` to connect it to the site. */
export async function httpTunnel(socket: Socket, site: URL, login: Login | undefined, signal: AbortSignal) {
  const target = `${site.hostname}:${endpointOf(site).port}`;
  const headers = { host: site.host, 'proxy-authorization': authorizationOf(login) };
  const { status } = await exchange(socket, { method: 'CONNECT', target, headers, signal }, () => {});
  if (status === 200 && !socket.destroyed) return;
  const message = `Proxy response (${status}) !== 200 when HTTP Tunneling`;
  if (status === 200) throw new ProxyFault('it sent stray bytes into the tunnel', 'perhaps');
  if (status === PROXY_WANTS_PASSWORD) throw new ProxyFault(message, 'surely');
  // Some proxies refuse single sites.
  throw status === FORBIDDEN ? new ProxyFault(message, 'perhaps') : new Error(message);
}

/** The same for a SOCKS proxy. It is given the site's name, so that no DNS query leaves this machine. */
export async function socksTunnel(socket: Socket, site: URL, login: Login | undefined, proxy: URL) {
  const type = proxy.protocol.startsWith('socks4') ? 4 : 5;
  try {
    await SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      proxy: { ...endpointOf(proxy), type, userId: login?.user, password: login?.password },
      destination: endpointOf(site),
    });
  } catch (error) {
    // Only the message is passed on, since the library's error holds the password.
    const { message } = error as Error;
    if (/(Unreachable|ConnectionRefused|TTLExpired)$/.test(message))
      throw new Error(`The proxy could not reach the site (${message})`);
    if (/authentication/i.test(message)) throw new ProxyFault(`it wants another password (${message})`, 'surely');
    if (/invalid socks/i.test(message)) throw new ProxyFault(`it does not speak SOCKS ${type} (${message})`, 'surely');
    // A general failure, a rule against this site or a closed connection.
    throw new ProxyFault(message, 'perhaps');
  }
}

/** Whether the proxy is to blame for a request that got no answer. */
export function blameFor(url: URL, proxy: ProxySlot, error: unknown): Blame | undefined {
  if (proxy.address === DIRECT) return undefined;
  if (error instanceof ProxyFault) return error.blame;
  // Some proxies pass a site's reset on.
  return isCut(error) && isForwarded(url, proxy) ? 'perhaps' : undefined;
}
