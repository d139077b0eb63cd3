/** Consumers' claims on an output's tokens. A claim covers one partition, and its id is enough to settle it. */
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import type { SettleRequest } from '../../partition/requests/requests.js';
import { Router } from '../../partition/routing/router.js';
import { holdersOf, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import { MAX_PER_PAGE } from './pages.js';

export interface Claim<T = Value> {
  /** Null if no token was available. */
  readonly id: string | null;
  readonly tokens: readonly T[];
  readonly until: string | null;
  /** Partitions that were asked and did not answer. */
  readonly missing: readonly string[];
}

export const MAX_CLAIM_MS = 86_400_000;

let turn = 0;

export async function claim(
  backend: Backend,
  table: RoutingTable,
  place: string,
  options: { key?: Scalar | undefined; count: number; ms: number },
): Promise<Claim> {
  const all = options.key === undefined ? holdersOf(table) : [new Router(table).ownerOf(options.key)];
  // Each call starts at the next partition, so that no partition's tokens are starved.
  const from = turn++ % all.length;
  const missing: string[] = [];
  for (const member of [...all.slice(from), ...all.slice(0, from)]) {
    const answer = await unlessDown(backend.requests.ask(member, { is: 'claim', place, ...options }));
    if (!answer) missing.push(member.name);
    if (!answer?.values.length) continue;
    const { first, until, values } = answer;
    return {
      id: [member.id, first, values.length, until].join('-'),
      tokens: values,
      until: new Date(until).toISOString(),
      missing,
    };
  }
  return { id: null, tokens: [], until: null, missing };
}

export async function settle(
  backend: Backend,
  table: RoutingTable,
  place: string,
  id: string,
  how: SettleRequest['how'],
  by: string | undefined,
): Promise<void> {
  const [, partition, ...numbers] = /^(\w+)-(\d{1,15})-([1-9]\d{0,3})-(\d{1,15})$/.exec(id) ?? [];
  const [first = 0, count = 0, until = 0] = numbers.map(Number);
  const member = holdersOf(table).find((each) => each.id === partition);
  if (!member || count > MAX_PER_PAGE)
    throw new PetrimeshError('not-found', 'There is no such claim. Use the id that it was given.');
  await backend.requests.ask(member, { is: 'settle', place, first, count, until, how, by });
}
