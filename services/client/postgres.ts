/** `petrimesh/postgres`: joins a net's state to transactions on your own tables. It works with the client that you give it. */

import { checkOptions } from '../../libs/net/checks.js';
import { type Duration, milliseconds } from '../../libs/net/duration.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import { modelOf, type Net } from '../../libs/net/net.js';
import type { Accepted, Place } from '../../libs/net/place.js';
import { Colours, checkEach, isTimed } from '../../libs/net/tokens/colour.js';
import { checkSurvivesJson, toJson } from '../../libs/net/tokens/json.js';
import { revive } from '../../libs/net/tokens/plain.js';
import { decode, encode } from '../../libs/partition/stored/codec.js';

/** A client or a pool of node-postgres fits. For another driver, wrap its query function. */
export interface Queryable {
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
}

export interface PoolClient extends Queryable {
  release(broken?: boolean): void;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

export interface PutOptions {
  /** A second put with the same key puts nothing, for 7 days. */
  idempotencyKey?: string;
  delay?: Duration;
  /** The W3C trace context that the tokens are to carry. */
  traceparent?: string;
}

/**
 * Puts to one of the net's inputs, in the client's transaction if it is in one. The tokens land if and only if that commits.
 * Resolves to false if the idempotency key had been used. It throws, and sends nothing, if a token does not fit its colour.
 */
export async function put<T, Input = unknown>(
  client: Queryable,
  net: Net,
  place: Place<T, Input>,
  tokens: Iterable<NoInfer<Accepted<T, Input>>>,
  options: PutOptions = {},
): Promise<boolean> {
  checkOptions('put()', options, ['idempotencyKey', 'delay', 'traceparent']);
  if (typeof tokens?.[Symbol.iterator] !== 'function')
    throw new PetrimeshError('input', 'put() needs a list of tokens.');
  const model = modelOf(net);
  const input = model.placeOf(place);
  const list = Array.from(tokens);
  if (list.some(isTimed)) throw new PetrimeshError('input', 'This put() takes no after(). Use its option delay.');
  // The worker's own limits decide how large a token may be.
  const colours = new Colours({ ...DEFAULT_LIMITS, tokenBytes: Infinity });
  checkEach(list, (token) => colours.admit(input, token));
  checkSurvivesJson(list);
  const { rows } = await client.query(
    "select petrimesh.put($1, $2, $3::text, $4, $5::float8 * interval '1 ms', $6) as is_new",
    [
      model.name,
      input.name,
      toJson(list),
      options.idempotencyKey ?? null,
      milliseconds(options.delay ?? 0),
      options.traceparent ?? null,
    ],
  );
  return rows[0]?.is_new === true;
}

/**
 * Runs `change` in a transaction that also records `key`, unless an earlier call with that key has committed. Either way it
 * resolves to what the committed call returned, which must be plain data. Give it an effect's `idempotencyKey`, and the
 * firing changes your tables exactly once, however often its effect is run. A restore gives running firings new keys.
 */
export async function once<Client extends PoolClient, Result>(
  pool: { connect(): Promise<Client> } & Pick<Queryable, 'query'>,
  key: string,
  change: (client: Client) => Promise<Result>,
): Promise<Result> {
  if (typeof key !== 'string' || key === '')
    throw new PetrimeshError('input', "once() needs a key. Give it the effect's idempotencyKey.");
  const client = await pool.connect();
  // With no listener, a connection that breaks would end the process. The next query reports it.
  const ignore = () => {};
  client.on('error', ignore);
  try {
    // A process that freezes in here must not keep its locks from the one that takes its firing over.
    await client.query("begin; set local idle_in_transaction_session_timeout = '30s'");
    const result = await resultOf(client, key, change);
    await client.query('commit');
    client.off('error', ignore);
    client.release();
    return result;
  } catch (error) {
    // Closing the connection rolls back, whatever state it is in.
    client.release(true);
    throw error;
  }
}

async function resultOf<Client extends Queryable, Result>(
  client: Client,
  key: string,
  change: (client: Client) => Promise<Result>,
): Promise<Result> {
  // This waits for any other transaction that has inserted the key, and returns a result only if that has committed.
  const claim = `insert into petrimesh.applied as a (key) values ($1)
    on conflict (key) do update set key = a.key returning result`;
  const stored = (await client.query(claim, [key])).rows[0]?.result;
  if (stored) return revive(decode<Result>(stored as Uint8Array));
  const result = await change(client);
  // This also fails if `change` has caught an error of its own transaction, which `commit` would roll back in silence.
  await client.query('update petrimesh.applied set result = $2 where key = $1', [key, encode(result)]);
  return result;
}
