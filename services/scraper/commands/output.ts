import type { NetClient } from '../../../libs/admin/client/net-client.js';
import type { Page } from '../net/colours.js';
import { stored } from '../net/places.js';

/** Each URL once, as it was last stored. Only the URLs that were stored more than once are kept in memory. */
export async function* latestPages(client: NetClient): AsyncGenerator<{ page: Page; partition: string }> {
  const { firings, missing } = await client.marking();
  const latest = new Map<string, { id: string; at: number }>();
  for await (const { id, value } of firings.retry || firings.revisit || missing.length > 0
    ? client.tokens(stored.name)
    : []) {
    const { url, again, fetchedAt: at } = value as Page;
    if (again && at >= (latest.get(url)?.at ?? 0)) latest.set(url, { id, at });
  }
  for await (const { id, value, partition } of client.tokens(stored.name)) {
    const page = value as Page;
    if (latest.has(page.url) ? latest.get(page.url)?.id === id : !page.again) yield { page, partition };
  }
}
