/** robots.txt, by RFC 9309, with Crawl-delay and Sitemap. */
import { decodeBuffer } from 'encoding-sniffer';

/** The RFC asks for 500 KiB at least. */
export const MAX_ROBOTS_BYTES = 512 * 1024;

export interface Rule {
  readonly allow: boolean;
  /** What stands between its wildcards. */
  readonly parts: readonly string[];
  /** Whether it ends in `$`. */
  readonly whole: boolean;
}

export interface Robots {
  /** The most specific first. */
  readonly rules: Rule[];
  readonly crawlDelayMs: number;
  readonly sitemaps: string[];
}

interface Group {
  readonly agents: string[];
  readonly rules: Rule[];
  crawlDelayMs: number;
  hasRules: boolean;
}

/** The name by which a robots.txt or a meta tag knows a user agent. */
export function productOf(userAgent: string): string {
  return (/^[a-z_-]*/i.exec(userAgent)?.[0] ?? '').toLowerCase();
}

export function readRobots(body: Uint8Array, userAgent: string): Robots {
  const text = decodeBuffer(Buffer.from(body.subarray(0, MAX_ROBOTS_BYTES)), {
    maxBytes: 3,
    defaultEncoding: 'utf-8',
  });
  const lines = text.split(/\r\n|\r|\n/);
  // The last line may be cut short, and a shorter Allow would allow more than the whole one.
  if (body.length > MAX_ROBOTS_BYTES) lines.pop();
  const groups: Group[] = [];
  const sitemaps: string[] = [];
  for (const line of lines) {
    const [name = '', ...rest] = (line.split('#', 1)[0] as string).split(':');
    const field = name.trim().toLowerCase();
    const value = rest.join(':').trim();
    // Only a rule ends the list of a group's agents.
    if (field === 'user-agent' && groups.at(-1)?.hasRules !== false)
      groups.push({ agents: [], rules: [], crawlDelayMs: 0, hasRules: false });
    const group = groups.at(-1);
    if (field === 'sitemap') sitemaps.push(value);
    if (!group) continue;
    if (field === 'user-agent') group.agents.push(/^\*(\s|$)/.test(value) ? '*' : productOf(value));
    if (field === 'crawl-delay' && /^(\d+\.?\d*|\.\d+)$/.test(value))
      group.crawlDelayMs = Math.max(group.crawlDelayMs, Number(value) * 1000);
    if (field !== 'allow' && field !== 'disallow') continue;
    group.hasRules = true;
    if (value) group.rules.push(ruleOf(field === 'allow', value));
  }
  const groupsFor = (agent: string) => groups.filter(({ agents }) => agents.includes(agent));
  const own = groupsFor(productOf(userAgent));
  const chosen = own.length > 0 ? own : groupsFor('*');
  const lengthOf = ({ parts, whole }: Rule) => parts.join('*').length + Number(whole);
  return {
    rules: chosen
      .flatMap(({ rules }) => rules)
      .sort((a, b) => lengthOf(b) - lengthOf(a) || Number(b.allow) - Number(a.allow)),
    crawlDelayMs: chosen.reduce((most, { crawlDelayMs }) => Math.max(most, crawlDelayMs), 0),
    sitemaps,
  };
}

export function allows(rules: readonly Rule[], url: string): boolean {
  if (rules.length === 0) return true;
  // Not `pathname` and `search`, which lose a `?` that nothing follows.
  const target = url.slice(url.indexOf('/', url.indexOf('//') + 2));
  const [path] = plainForm([target]) as [string];
  return target === '/robots.txt' || (rules.find((rule) => matches(rule, path))?.allow ?? true);
}

function ruleOf(allow: boolean, pattern: string): Rule {
  const whole = pattern.endsWith('$');
  return { allow, parts: plainForm((whole ? pattern.slice(0, -1) : pattern).split('*')), whole };
}

/**
 * Decodes rules and URLs to octets, so that they compare equal. In a path, the escapes of `/`, `?` and `%` are kept.
 */
function plainForm(parts: readonly string[]): string[] {
  let inQuery = false;
  return parts.map((part) =>
    Buffer.from(part)
      .toString('latin1')
      .replace(/\?|%[\da-f]{2}/gi, (found) => {
        inQuery ||= found === '?';
        if (found === '?' || (!inQuery && /%(2f|3f|25)/i.test(found))) return found.toUpperCase();
        return String.fromCharCode(Number.parseInt(found.slice(1), 16));
      }),
  );
}

/** Matches each part at its earliest position, which never needs backtracking. */
function matches({ parts, whole }: Rule, path: string): boolean {
  let at = 0;
  for (const [i, part] of parts.entries()) {
    const found = i === 0 ? 0 : whole && i === parts.length - 1 ? path.length - part.length : path.indexOf(part, at);
    if (found < at || !path.startsWith(part, found)) return false;
    at = found + part.length;
  }
  return !whole || at === path.length;
}
