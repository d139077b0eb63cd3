/**
 * Crawler traps: sites that make up new URLs without end. One URL seldom shows a trap, so each link counts how many
 * links in a row, up to itself, have looked like one.
 */
import type { Link } from '../net/colours.js';

export const TRAPS = {
  repeats: 'Cut as a trap: its path repeats itself',
  query: 'Cut as a trap: its query keeps growing',
  longer: 'Cut as a trap: its URL keeps growing',
  dated: 'Cut as a trap: an endless calendar',
} as const;

type Sign = keyof typeof TRAPS;

/** How many links in a row may show each sign. */
const LIMITS: Record<Sign, number> = { repeats: 2, query: 8, longer: 12, dated: 24 };
/** A link's `streak` holds the four counts in one small integer, five bits each, since every waiting URL stores it. */
const SHIFTS: Record<Sign, number> = { repeats: 0, query: 5, longer: 10, dated: 15 };
const MAX_COUNT = 31;

/** How often one path segment, or one parameter with one value, may stand in a URL. */
const MAX_OCCURRENCES = 4;
/** Most URLs have too few parts for that, and need not be split. */
const MANY_PARTS = new RegExp(`^(?:[^/&]*[/&]){${MAX_OCCURRENCES + 3}}`);

/** Archives of daily pages are real, so a calendar is cut only outside these years. */
const FIRST_YEAR = 1990;
const YEARS_AHEAD = 2;
/** The first group of each is the year. */
const DATES = [
  /[/=_-]([12]\d{3})(?:[/_.-]|%2F)(?:0?[1-9]|1[0-2]|W\d\d)(?![\da-z])/i,
  /[/=_-](?:\d\d?[.-]|\d\d?%2F){1,2}([12]\d{3})(?![\da-z])/i,
  /(?:date|day|week|month|calendar|ym)[/=]([12]\d{3})(?:0[1-9]|1[0-2])(?:[0-3]\d)?(?!\d)/i,
  /(?:year|calendar|[?&]yr?)[/=]([12]\d{3})(?!\d)/i,
];
const UNIX_TIME = /(?:date|day|week|month|time)=(\d{9,10})(?!\d)/i;
const FOUR_DIGITS = /\d{4}/;

type Step = Pick<Link, 'url' | 'streak'>;

/** Gives the `streak` of each of a page's links, which is 0 for one that shows no sign. */
export function streaksFrom({ url: from, streak = 0 }: Step, urls: readonly string[]): (url: string) => number {
  const next = (sign: Sign) => Math.min(countOf(streak, sign) + 1, MAX_COUNT) << SHIFTS[sign];
  const path = pathOf(from);
  const folder = path.slice(0, path.lastIndexOf('/') + 1);
  const isBelow = (url: string) => url.includes('/', folder.length) && url.startsWith(folder);
  // A page in `/a/` that links to `/a/a/` has the relative link that led to it. If that is a trap, so are its other
  // relative links, and they all count: otherwise ten of them could be followed in millions of orders.
  const repeats = urls.some((url) => isBelow(url) && repeatsEndOf(folder, url));
  const queryLength = from.length - path.length;
  const dated = yearOf(from) === undefined ? 0 : next('dated');
  return (url) => {
    let signs = dated;
    if (url.length > from.length) signs |= next('longer');
    if (queryLength > 0 && url.length - pathOf(url).length > queryLength) signs |= next('query');
    if (repeats && isBelow(url) && pathOf(url).includes('/', folder.length)) signs |= next('repeats');
    return signs;
  };
}

export function trapOf({ url, streak = 0 }: Step, now: number): string | undefined {
  const exceeds = (sign: Sign) => countOf(streak, sign) > LIMITS[sign];
  if (exceeds('repeats')) return TRAPS.repeats;
  if (exceeds('query')) return TRAPS.query;
  if (exceeds('longer')) return TRAPS.longer;
  const year = exceeds('dated') ? yearOf(url) : undefined;
  if (year !== undefined && (year < FIRST_YEAR || year > new Date(now).getUTCFullYear() + YEARS_AHEAD))
    return TRAPS.dated;
  // These need no streak, so they also end a trap in which other links break the row.
  if (!MANY_PARTS.test(url)) return undefined;
  const path = pathOf(url);
  if (hasRepeats(path.split('/'))) return TRAPS.repeats;
  return hasRepeats(url.slice(path.length + 1).split('&')) ? TRAPS.query : undefined;
}

function countOf(streak: number, sign: Sign): number {
  return (streak >> SHIFTS[sign]) & MAX_COUNT;
}

/** The URL up to its query. */
function pathOf(url: string): string {
  const mark = url.indexOf('?');
  return mark < 0 ? url : url.slice(0, mark);
}

function repeatsEndOf(folder: string, url: string): boolean {
  const end = pathOf(url).lastIndexOf('/') + 1;
  return end > folder.length && folder.endsWith(url.slice(folder.length - 1, end));
}

/** Numbers do not count, since real paths such as `/0/0/0/0/0/` repeat them. */
function hasRepeats(parts: readonly string[]): boolean {
  const counts = new Map<string, number>();
  for (const part of parts) {
    const count = (counts.get(part) ?? 0) + 1;
    if (count > MAX_OCCURRENCES && /\D/.test(part)) return true;
    counts.set(part, count);
  }
  return false;
}

function yearOf(url: string): number | undefined {
  const target = url.slice(url.indexOf('/', 'https://'.length));
  if (!FOUR_DIGITS.test(target)) return undefined;
  for (const date of DATES) {
    const year = date.exec(target)?.[1];
    if (year !== undefined) return Number(year);
  }
  const seconds = UNIX_TIME.exec(target)?.[1];
  return seconds === undefined ? undefined : new Date(Number(seconds) * 1000).getUTCFullYear();
}
