/** Which links are followed, and which go first. */
import type { Frozen } from 'petrimesh';
import { getDomain } from 'tldts';
import type { Candidate, Link } from '../net/colours.js';
import type { Settings } from '../settings.js';
import type { Content } from './html.js';
import { parameterDropper } from './parameters.js';
import { Sites } from './sites.js';
import { streaksFrom, trapOf } from './traps.js';

export const MAX_REDIRECTS = 10;
const MAX_RECENT_SITES = 4096;
/** One step of priority outweighs any depth. */
const PRIORITY_WEIGHT = 1e6;
const DUPLICATE = 'A duplicate: its canonical URL is its first link';

type From = Pick<Link, 'url' | 'depth' | 'redirects' | 'streak'>;

export interface Followed {
  readonly links: Link[];
  readonly error?: string;
  readonly note?: string;
}

/** The registrable domain, so that `www.` and other subdomains are one site. An address is a site for each port. */
export function siteOf(url: string): string {
  const { hostname, host } = new URL(url);
  return getDomain(hostname, { allowPrivateDomains: true }) ?? host;
}

/** Of a normalised URL or an origin, which need no parser. */
function originOf(url: string): string {
  const path = url.indexOf('/', 'https://'.length);
  return path < 0 ? url : url.slice(0, path);
}

/** For a normalised URL or an origin. */
export function linkTo(url: string, depth = 0, redirects = 0): Link {
  return { url, domain: originOf(url).slice(url.indexOf('//') + 2), depth, redirects };
}

export class Scope {
  private readonly include: readonly RegExp[];
  private readonly exclude: readonly RegExp[];
  private readonly priorities: readonly (readonly [RegExp, number])[];
  private readonly recentSites = new Map<string, string>();
  private readonly dropParameters: (url: string) => string;

  constructor(
    private readonly settings: Settings,
    readonly sites = Sites.of(settings.sites),
  ) {
    this.dropParameters = parameterDropper(settings);
    this.include = settings.include.map((text) => new RegExp(text));
    this.exclude = settings.exclude.map((text) => new RegExp(text));
    this.priorities = settings.priorities.map(({ pattern, priority }) => [new RegExp(pattern), priority]);
  }

  candidateOf(
    { url, domain, depth, redirects, priority, ...trail }: Frozen<Link>,
    kind: Candidate['kind'],
  ): Frozen<Candidate> {
    const weight = priority ?? this.priorities.find(([pattern]) => pattern.test(url))?.[1] ?? 0;
    return {
      url,
      domain,
      kind,
      origin: originOf(url),
      depth,
      redirects,
      rank: depth - weight * PRIORITY_WEIGHT,
      attempt: 0,
      ...trail,
    };
  }

  /** Why the URL is not to be fetched, if it is in a trap. A seed never is, nor where its redirects lead. */
  trapOf(candidate: Frozen<Candidate>, now: number): string | undefined {
    const { kind, depth } = candidate;
    return this.settings.cutTraps && kind === 'page' && depth > 0 ? trapOf(candidate, now) : undefined;
  }

  /** A redirect is a link like any other, so its request waits for its own domain's turn. */
  follow(from: From, content: Content): Followed {
    const { redirect, follow } = content;
    if (!redirect) return this.followLinks(from, content);
    if (from.redirects >= MAX_REDIRECTS) return { links: [], error: `More than ${MAX_REDIRECTS} redirects` };
    // A seed's redirect is followed even to another site, since the site may have moved.
    const urls = from.depth === 0 ? follow.filter((url) => !this.isExcluded(url)) : this.pages(from, follow);
    return { links: urls.map((url) => ({ streak: from.streak, ...linkTo(url, from.depth, from.redirects + 1) })) };
  }

  /** Pages that a sitemap lists. They count as one link away from a seed. */
  pagesListed(from: From, urls: readonly string[]): Link[] {
    return this.pages(from, urls.map(this.dropParameters)).map((url) => linkTo(url, 1));
  }

  /** Indexes of indexes are bounded as a chain of redirects is. */
  sitemapsListed(from: From, urls: readonly string[]): Link[] {
    const { sitemaps, maxDepth } = this.settings;
    if (!sitemaps || maxDepth === 0 || from.redirects >= MAX_REDIRECTS) return [];
    return this.onSites(from, urls).map((url) => linkTo(url, 1, from.redirects + 1));
  }

  /** Checked again before a fetch, since the link may have been found in an earlier run with other settings. */
  excludes({ kind, url, depth, redirects }: Pick<Candidate, 'kind' | keyof From>): boolean {
    return kind === 'page' && depth + redirects > 0 && this.isExcluded(url);
  }

  /** Parameters are dropped from links but not from redirects: a site that insists on one redirects to it. */
  private followLinks(from: From, { follow, movedTo, canonical }: Content): Followed {
    const { maxDepth, cutTraps } = this.settings;
    // A seed's refresh is followed as its redirect would be, even to another site.
    const hasMoved = movedTo !== undefined && from.depth === 0 && from.redirects < MAX_REDIRECTS;
    const moved = hasMoved && !this.isExcluded(movedTo) ? [linkTo(movedTo, 0, from.redirects + 1)] : [];
    const others = hasMoved ? follow.filter((url) => url !== movedTo) : follow;
    const urls = this.pages(from, others.map(this.dropParameters));
    if (from.depth >= maxDepth && urls.length > 0)
      return { links: moved, note: `Its links are beyond the depth limit of ${maxDepth}` };
    const streakOf = cutTraps ? streaksFrom(from, urls) : undefined;
    const links = moved;
    for (const url of urls) {
      const link = linkTo(url, from.depth + 1);
      const streak = streakOf?.(url);
      if (streak) link.streak = streak;
      links.push(link);
    }
    const isDuplicate = canonical !== undefined && this.dropParameters(canonical) !== from.url;
    return isDuplicate ? { links, note: DUPLICATE } : { links };
  }

  private pages(from: From, urls: readonly string[]): string[] {
    const isIncluded = (url: string) => this.include.length === 0 || this.include.some((pattern) => pattern.test(url));
    return this.onSites(from, urls).filter((url) => isIncluded(url) && !this.isExcluded(url));
  }

  private isExcluded(url: string): boolean {
    return this.exclude.some((pattern) => pattern.test(url));
  }

  private onSites(from: From, urls: readonly string[]): string[] {
    const site = this.siteAt(originOf(from.url));
    return urls.filter((url) => {
      const other = this.siteAt(originOf(url));
      return other === site || this.sites.has(other);
    });
  }

  private siteAt(origin: string): string {
    const known = this.recentSites.get(origin);
    if (known !== undefined) return known;
    if (this.recentSites.size === MAX_RECENT_SITES) this.recentSites.clear();
    const site = siteOf(origin);
    this.recentSites.set(origin, site);
    return site;
  }
}
