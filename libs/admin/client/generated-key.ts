/**
 * A put that comes without an idempotency key is given one, so that it can be retried. The partition that owns the
 * idempotency key must accept the put, so a key is chosen whose owner the put needs anyway, or else one whose owner is
 * up.
 */
import { isRecord } from '../../net/checks.js';
import { unlessDown } from '../../net/errors.js';
import { isScalar } from '../../net/tokens/colour.js';
import { MAX_PARTITIONS } from '../../partition/routing/changes.js';
import { Route } from '../../partition/routing/directory.js';
import type { Member, RoutingTable } from '../../partition/stored/routing-table.js';
import type { PlaceStructure } from '../../partition/stored/structure.js';
import type { Backend } from '../../runtime/backend.js';

/** `base` is random text that the key starts with. `token` is the put's first token. */
export async function generatedKeyFor(
  backend: Backend,
  table: RoutingTable,
  place: PlaceStructure,
  token: unknown,
  base: string,
): Promise<string> {
  const route = new Route({ layout: table, previous: table.move?.from ?? null, closed: [] });
  const { router } = route;
  const key = place.key === null ? null : isRecord(token) ? token[place.key] : undefined;
  const staysWherePut = place.archive || (place.lent && place.key === null);
  const needed = !staysWherePut && (key === null || isScalar(key)) ? router.ownerOf(key) : undefined;
  // No key hashes to a dedicated partition.
  const target = needed && !needed.dedicated ? needed : await firstUp(backend, router.sharers, router.ownerOf(base));
  // A put waits while its idempotency key is moving, even if its tokens' keys are not.
  const stays = (candidate: string) => !route.donorOf(candidate);
  return variantOf(base, (each) => router.ownerOf(each) === target && stays(each)) ?? variantOf(base, stays) ?? base;
}

/** The first of `base-0`, `base-1` and so on that fits. */
export function variantOf(base: string, fits: (candidate: string) => boolean): string | undefined {
  for (let n = 0; n < MAX_PARTITIONS * 8; n++) if (fits(`${base}-${n}`)) return `${base}-${n}`;
  return undefined;
}

async function firstUp(backend: Backend, members: readonly Member[], first: Member): Promise<Member> {
  if (members.length === 1 || (await unlessDown(backend.requests.presence(first)))) return first;
  const others = members.filter((member) => member !== first);
  return Promise.any(others.map((member) => backend.requests.presence(member).then(() => member))).catch(() => first);
}
