import { isPetrimeshError } from '../../net/errors.js';
import { hasText, toJson } from '../../net/tokens/json.js';
import type { ListQuery } from './lists.js';
import type { NetClient } from './net-client.js';
import { MAX_PER_PAGE } from './pages.js';

const MAX_RELEASED = 10_000;
const AT_ONCE = 50;

/** They are all listed first, since a released token may raise a new incident at once. */
export async function releaseAll(net: NetClient, query: ListQuery): Promise<{ released: number; missing: string[] }> {
  const found: { id: string; partition: string }[] = [];
  const missing = new Set<string>();
  for (let cursor: string | null | undefined; cursor !== null && found.length < MAX_RELEASED; ) {
    const page: Awaited<ReturnType<NetClient['incidents']>> = await net.incidents(MAX_PER_PAGE, { ...query, cursor });
    for (const { id, partition, transition, message, tokens } of page.incidents)
      if (fits(query, transition, [message, tokens.map(({ value }) => value)])) found.push({ id, partition });
    for (const name of page.missing) missing.add(name);
    cursor = page.next;
  }
  let released = 0;
  const release = async ({ id, partition }: (typeof found)[number]) => {
    try {
      if (!missing.has(partition)) await net.release(id).then(() => released++);
    } catch (error) {
      if (isPetrimeshError(error, 'unavailable')) missing.add(partition);
      else if (!isPetrimeshError(error, 'not-found')) throw error;
    }
  };
  while (found.length > 0) await Promise.all(found.splice(0, AT_ONCE).map(release));
  return { released, missing: [...missing] };
}

/** Checked again here, since a worker of 0.1.0 lists its incidents whatever was asked. */
function fits({ transition, contains }: ListQuery, its: string | null, data: unknown): boolean {
  return its === (transition ?? its) && (!contains || hasText(toJson(data), contains));
}
