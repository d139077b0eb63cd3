export const MAX_URL_LENGTH = 8192;
/** Most URLs have no password, fragment, escape or dot at the end of their host, and so need none of the steps below. */
const PLAIN = /^https?:\/\/[^/@:%]*[^/@:%.](?::\d+)?\/[^#%]*$/;

/** One spelling for each URL, or undefined for what is not a web page's address. */
export function normalise(text: string, base?: string, maxLength = MAX_URL_LENGTH): string | undefined {
  const url = URL.parse(text, base);
  if (!url) return undefined;
  const written = url.href;
  if (PLAIN.test(written)) return written.length <= maxLength ? written : undefined;
  if (url.protocol !== 'http:' && url.protocol !== 'https:') return undefined;
  // A password in a link would end up in tokens and in the output.
  if (url.username || url.password) {
    url.username = '';
    url.password = '';
  }
  if (url.href.includes('#')) url.hash = '';
  // With a dot at its end it would be another domain, with a gap of its own.
  if (url.hostname.endsWith('.')) url.hostname = url.hostname.replace(/(?<!\.)\.$/, '');
  // RFC 3986, 6.2.2: escapes in upper case, and none for characters that need none.
  const href = url.href.replace(/%[0-9a-f]{2}/gi, (escaped) => {
    const character = String.fromCharCode(Number.parseInt(escaped.slice(1), 16));
    return /[\w.~-]/.test(character) ? character : escaped.toUpperCase();
  });
  return href.length <= maxLength ? href : undefined;
}
