/** Takes session ids and tracking parameters out of links, so that a page is not fetched once for each of their values. */
import type { Settings } from '../settings.js';

/** These names mean a login session whatever their value. */
const SESSION = '(?:jsessionid|phpsessid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid|sessid)=';
/** These may also number a story or a conference's session, so the value must look random too. */
const PERHAPS_SESSION = '(?:sid|session|session[_-]?id)=(?=[a-z]*\\d)(?=\\d*[a-z])[a-z\\d]{16,}(?![^&;/?])';
/** ASP.NET without cookies begins the path with a segment such as `(S(lit3py55t21z5v55vlm25s55))`. */
const SESSION_SEGMENT = /\/\((?:[A-Z]\(\w+\))*S\([a-z\d]{24}\)(?:[A-Z]\([\w-]+\))*\)(?=\/)/;

const TRACKING =
  `utm_* gclid gclsrc gad_source gad_campaignid gbraid wbraid dclid srsltid _ga _gl fbclid igshid igsh msclkid
  twclid ttclid yclid ysclid li_fat_id mc_cid mc_eid mkt_tok _hsenc _hsmi __hssc __hstc __hsfp hsctatracking mtm_* pk_campaign
  pk_kwd pk_source pk_medium oly_anon_id oly_enc_id vero_id vero_conv _openstat s_kwcid`.split(/\s+/);

/** The function that it returns takes a normalised URL, and leaves the other parameters' order and spelling as they are. */
export function parameterDropper({ cutTraps, dropTracking, dropParams }: Settings): (url: string) => string {
  const names = [...(dropTracking ? TRACKING : []), ...dropParams].map(patternOf);
  if (!cutTraps && names.length === 0) return (url) => url;
  const parameter = [...(cutTraps ? [SESSION, PERHAPS_SESSION] : []), ...names].join('|');
  const unwanted = new RegExp(`^(?:${parameter})`, 'i');
  // Most URLs have nothing to drop, and this spares them being taken apart.
  const suspect = new RegExp(`[?&;](?:${parameter})|/\\(`, 'i');
  const isKept = (pair: string) => !unwanted.test(pair);
  // A parameter after a semicolon ends with its path segment.
  const keptAfterSemicolons = (text: string) =>
    text.replace(/;([^;/]*)/g, (whole, pair) => (isKept(pair) ? whole : ''));

  return (url) => {
    if (!suspect.test(url)) return url;
    const start = url.indexOf('/', 'https://'.length);
    const mark = url.indexOf('?');
    const path = keptAfterSemicolons(url.slice(start, mark < 0 ? undefined : mark));
    const address = url.slice(0, start) + (cutTraps ? path.replace(SESSION_SEGMENT, '') : path);
    if (mark < 0) return address;
    const pairs = url
      .slice(mark + 1)
      .split('&')
      .flatMap((part) => {
        // Some older programs separate a query's parameters by semicolons.
        const kept = part.split(';').filter(isKept);
        return kept.length === 0 ? [] : kept.join(';');
      });
    return pairs.length === 0 ? address : `${address}?${pairs.join('&')}`;
  };
}

/** A name may end in `*`. One such as `filter[a]` is found in URLs both with and without escapes. */
function patternOf(name: string): string {
  const stem = name.replace(/\*$/, '').toWellFormed();
  const spellings = new Set([stem, encodeURIComponent(stem)]);
  const literal = [...spellings].map((text) => text.replace(/[^\w%]/g, '\\$&')).join('|');
  return `(?:${literal})${name.endsWith('*') ? '' : '(?![^=&;/?])'}`;
}
