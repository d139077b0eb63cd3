/** Listings and puts that wait for a token. */

import { createHash } from 'node:crypto';
import { quoted } from '../../net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import { isScalar } from '../../net/tokens/colour.js';
import type { Where } from '../../partition/messaging/messages.js';
import type { TokenView } from '../../partition/requests/requests.js';
import { holdersOf } from '../../partition/stored/routing-table.js';
import type { Clock } from '../../runtime/clock.js';
import { Feed } from './feed.js';
import { readValue, readWhere } from './keys.js';
import { type NetClient, placeNamed, type TokenQuery } from './net-client.js';
import type { Page } from './pages.js';

export interface Wait {
  readonly clock: Clock;
  readonly ms: number;
  /** Ends the wait early, as if the time were up. */
  readonly signal?: AbortSignal | undefined;
}

/**
 * As `NetClient.page`, but if no token matches, it waits for one. `first` runs once no arrival can be missed. If that returns false, no
 * token that is there already can match.
 */
export async function pageWhenAny(
  client: NetClient,
  name: string,
  query: TokenQuery,
  { clock, ms, signal }: Wait,
  first?: () => Promise<boolean>,
): Promise<Page> {
  const deployment = await client.deployment();
  const place = placeNamed(deployment, name);
  const { partition, limit = 100 } = query;
  const key = readValue(query.key, [place]);
  const where: Where = [
    ...(key === undefined ? [] : [[place.key as string, key] as const]),
    ...readWhere(query.where, [place]),
  ];
  const feed = Feed.of(client.backend, clock, client.net, place, holdersOf(deployment.table));
  const tokens: TokenView[] = [];
  let failure: unknown;
  let isOver = false;
  let end = () => {};
  const over = new Promise<undefined>((resolve) => {
    end = () => {
      isOver = true;
      resolve(undefined);
    };
  });
  const remove = feed.add({
    where,
    found(token) {
      if (token.partition !== (partition ?? token.partition) || tokens.length >= limit) return;
      tokens.push(token);
      end();
    },
    failed(error) {
      failure = error;
      end();
    },
  });
  const cancel = clock.after(ms, end);
  signal?.addEventListener('abort', end);
  if (signal?.aborted) end();
  const missing = new Set<string>();
  /** Gives the first page that has tokens, or the one that it has reached when the time is up. */
  const list = async () => {
    for (let cursor: string | null | undefined = query.cursor; cursor !== null && tokens.length === 0; ) {
      const page: Page = await client.page(name, { ...query, cursor });
      if (page.tokens.length > 0 || (isOver && page.next && tokens.length === 0)) return page;
      for (const each of page.missing) missing.add(each);
      cursor = page.next;
    }
    return undefined;
  };
  try {
    // A silent partition keeps the feed from being ready for seconds, and the token may well be in another.
    const isReady = Boolean(await (first ? feed.ready : feed.isReadySoon()));
    let page = !first || (await first()) ? await list() : undefined;
    if (!page && !isReady && (await Promise.race([feed.ready, over]))) page = await list();
    if (page) return page;
    await over;
    if (failure) throw failure;
    return { tokens, next: null, missing: [...new Set([...missing, ...feed.missing])] };
  } finally {
    cancel();
    remove();
    signal?.removeEventListener('abort', end);
  }
}

export interface RequestOptions {
  /** The place of the reply, and the fields in which that equals the request. */
  readonly reply: string;
  readonly on: readonly string[];
  readonly idempotencyKey?: string | undefined;
  readonly traceparent?: string | undefined;
}

/** Puts a token, and waits for its reply. By default the values of `on` identify it, so that asking again puts nothing. */
export async function request(
  client: NetClient,
  input: string,
  token: unknown,
  options: RequestOptions,
  wait: Wait,
): Promise<Value | undefined> {
  const where = options.on.map((field) => [field, (token as Value | undefined)?.[field]] as const);
  const [wrong] = where.find(([, value]) => !isScalar(value)) ?? [];
  if (where.length === 0 || wrong !== undefined)
    throw new PetrimeshError(
      'input',
      `on must name fields of the token that are strings, numbers or booleans${wrong ? `, and '${wrong}' is not one` : ''}.`,
    );
  const key =
    options.idempotencyKey ??
    createHash('sha256')
      .update(JSON.stringify([input, where]))
      .digest('base64url');
  // Only a repeat can have been answered already.
  const put = () =>
    client.put(input, [token], { key }, options.traceparent).catch((error) => {
      if (!isPetrimeshError(error, 'conflict') || options.idempotencyKey !== undefined) throw error;
      throw new PetrimeshError(
        'conflict',
        `A different request has had the same ${quoted(options.on)}. Give each request values of its own there.`,
      );
    });
  const { tokens } = await pageWhenAny(client, options.reply, { where, limit: 1 }, wait, put);
  return tokens[0]?.value;
}

export function noReply(ms: number): PetrimeshError {
  return new PetrimeshError(
    'unavailable',
    `The request is stored, and no reply came within ${ms} ms. Make it again to wait longer.`,
  );
}
