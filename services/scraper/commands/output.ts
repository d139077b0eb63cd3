import type { NetClient } from '../../../libs/admin/client/net-client.js';
import type { Page } from '../net/colours.js';
import { stored } from '../net/places.js';
import { REDIRECT_LOOP } from '../net/tokens.js';

/** Loops are looked for among so many redirects. */
const MAX_REDIRECTS = 1_000_000;

/** Each URL once, as it was last stored. Only redirects and the URLs that were stored more than once are kept in memory. */
export async function* latestPages(client: NetClient): AsyncGenerator<{ page: Page; partition: string }> {
  const { firings, missing } = await client.marking();
  const mayNeedIt =
    missing.length > 0 || ['retry', 'revisit', 'repeat', 'follow_redirect'].some((name) => firings[name]);
  const latest = new Map<string, { id: string; at: number }>();
  const targets = new Map<string, string>();
  for await (const { id, value } of mayNeedIt ? client.tokens(stored.name) : []) {
    const { url, again, fetchedAt: at, status, links } = value as Page;
    if (again ? at < (latest.get(url)?.at ?? 0) : latest.has(url)) continue;
    if (again) latest.set(url, { id, at });
    const target = status !== null && status >= 300 && status < 400 ? links[0] : undefined;
    if (target !== undefined && targets.size < MAX_REDIRECTS) targets.set(url, target);
    else targets.delete(url);
  }
  const looping = loopsIn(targets);
  for await (const { id, value, partition } of client.tokens(stored.name)) {
    const page = value as Page;
    if (latest.has(page.url) ? latest.get(page.url)?.id !== id : page.again) continue;
    yield { page: page.error === null && looping.has(page.url) ? { ...page, error: REDIRECT_LOOP } : page, partition };
  }
}

/** The net sees a loop only if one chain of requests goes round it, and not if links have led to several of its URLs. */
function loopsIn(targets: Map<string, string>): Set<string> {
  const looping = new Set<string>();
  for (const start of targets.keys()) {
    const path: string[] = [];
    let url = start;
    for (let next = targets.get(url); next !== undefined; next = targets.get(url)) {
      targets.delete(url);
      path.push(url);
      url = next;
    }
    for (const each of path.includes(url) ? path.slice(path.indexOf(url)) : []) looping.add(each);
  }
  return looping;
}
