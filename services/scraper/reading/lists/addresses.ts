/** One seed or one proxy, as people write it. */
import { isIP } from 'node:net';
import { normalise } from '../normalise.js';

const SOCKS_PORT = '1080';
const SCHEME = /^([a-z][a-z\d+.-]*):\/\//i;
const HOST = String.raw`(?<host>[\w.-]+|\[[\da-f:.]+\])`;
/** As vendors list them: `host:port:user:password`, also with other separators, or with the login first. */
const PROXY_FORMS = [
  String.raw`^${HOST}(?<gap>[:,;|\t ]) *(?<port>\d{1,5})(?:\k<gap> *(?<user>.+?)\k<gap> *(?<password>.*))?$`,
  String.raw`^${HOST}:(?<port>\d{1,5})(?<gap>[,;|\t ]) *(?<user>.+?)\k<gap> *(?<password>.*)$`,
  String.raw`^(?<user>[^:@]+):(?<password>[^@]*):${HOST}:(?<port>\d{1,5})$`,
].map((source) => new RegExp(source, 'i'));

export interface ProxyParts {
  readonly scheme?: string | undefined;
  readonly host?: string | undefined;
  readonly port?: string | undefined;
  readonly user?: string | undefined;
  readonly password?: string | undefined;
}

/** Without a comment, and without what a spreadsheet adds: quotes, and separators for a row's empty cells. */
export function cleaned(line: string): string {
  if (!/[\s\u200b#",;]/.test(line)) return line;
  return line
    .replace(/(^|\s)#.*/, '')
    .replace(/^[\s\u200b]+|[\s\u200b,;]+$/g, '')
    .replace(/^"(.*)"$/, '$1');
}

/** Without a scheme it is HTTPS; or HTTP, for an address or a name with a port. */
export function parseSeed(text: string): string | undefined {
  const plain = parseAddress(text, 'http');
  const settled = SCHEME.test(text) || (plain && (plain.port || isIP(plain.hostname)));
  const url = settled ? plain : parseAddress(text, 'https');
  return url && !url.username && !url.password ? normalise(url.href) : undefined;
}

/** An HTTP proxy's URL ends in a slash. That of a SOCKS proxy ends in its port. */
export function parseProxy(text: string): string | undefined {
  const scheme = SCHEME.exec(text)?.[1];
  const rest = text.replace(SCHEME, '');
  const parts = PROXY_FORMS.map((form) => form.exec(rest)?.groups).find(Boolean);
  // In `user:12:34@host:3128` the first word is no host, although a number follows it.
  const isUrl = !parts || (rest.includes('@') && !/[.[]|^localhost$/.test(parts.host ?? ''));
  return isUrl ? proxyAt(text) : proxyOf({ ...parts, scheme });
}

/** `host` may be a URL that has some of the other parts already. */
export function proxyOf({ scheme, host = '', port, user, password = '' }: ProxyParts): string | undefined {
  const rest = isIP(host) === 6 ? `[${host}]` : host.replace(SCHEME, '').replace(/\/$/, '');
  const escaped = [user ?? '', password].map((text) => encodeURIComponent(text.toWellFormed()));
  const login = (user || password) && !rest.includes('@') ? `${escaped.join(':')}@` : '';
  const ending = port && !/:\d+$/.test(rest) ? `:${port}` : '';
  return proxyAt(`${SCHEME.exec(host)?.[1] ?? (scheme || 'http')}://${login}${rest}${ending}`);
}

function proxyAt(text: string): string | undefined {
  const socks = /^socks(4|5h?)(?=:\/\/)/i.exec(text)?.[0].toLowerCase();
  // Only for the web's own schemes does the URL parser check a host and put it in lower case.
  const url = parseAddress(socks ? text.replace(SCHEME, 'http://') : text, 'http');
  if (url?.pathname !== '/' || url.search || url.hash) return undefined;
  if (!socks) return url.href;
  const login = url.username || url.password ? `${url.username}:${url.password}@` : '';
  return `${socks}://${login}${url.hostname}:${URL.parse(text)?.port || SOCKS_PORT}`;
}

function parseAddress(text: string, scheme: string): URL | undefined {
  const hasScheme = SCHEME.test(text);
  // U+FFFD stands for bytes that could not be decoded, so the address is not the one that was meant.
  const url = /[\s\ufffd]/.test(text) ? null : URL.parse(hasScheme ? text : `${scheme}://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || !/^([\w.-]+|\[.+\])$/.test(url.hostname)) return undefined;
  // A bare word or number is more likely a column's heading, or a count, than a host.
  return hasScheme || /[a-z]\.[a-z\d]|\.[a-z]|\d+\.\d+\.\d+\.\d+|:\d+(\/|$)|^localhost|\.\P{ASCII}/iu.test(text)
    ? url
    : undefined;
}
