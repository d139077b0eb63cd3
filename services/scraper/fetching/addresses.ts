/** Keeps a crawl of the open web out of the network that it runs in. */
import { lookup } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';

const PRIVATE = new BlockList();
for (const range of [
  ...['0.0.0.0/8', '10.0.0.0/8', '100.64.0.0/10', '127.0.0.0/8', '169.254.0.0/16', '172.16.0.0/12', '192.168.0.0/16'],
  ...['::/127', 'fc00::/7', 'fe80::/10'],
]) {
  const [network = '', bits] = range.split('/');
  PRIVATE.addSubnet(network, Number(bits), familyOf(network));
}

export class PrivateAddress extends Error {
  constructor(host: string) {
    super(`${host} is a private address. Pass --allow-private to crawl it.`);
  }
}

/** Judges by the hostname alone, without DNS. `publicOnly` checks what a name resolves to. */
export function isPrivate(hostname: string): boolean {
  const address = hostname.replace(/^\[|\]$/g, '');
  return isIP(address) ? PRIVATE.check(address, familyOf(address)) : /(^|\.)localhost\.?$/.test(address);
}

/** Checks the very addresses that the connection will use, so a name cannot change its answer in between. */
export function publicOnly(resolve: LookupFunction = lookup): LookupFunction {
  return (hostname, options, callback) =>
    resolve(hostname, options, (error, found, family) => {
      const addresses = error ? [] : typeof found === 'string' ? [found] : found.map(({ address }) => address);
      callback(addresses.some(isPrivate) ? new PrivateAddress(hostname) : error, found, family);
    });
}

function familyOf(address: string): 'ipv4' | 'ipv6' {
  return isIP(address) === 6 ? 'ipv6' : 'ipv4';
}
