/** `petrimesh/run`: runs a net inside your own program. */

import { setMaxListeners } from 'node:events';
import type { MarkingSummary } from '../../libs/admin/client/marking-view.js';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { type HistoryFilter, type Replying, type TypedNet, typedNet } from '../../libs/admin/client/typed-net.js';
import { noReply, pageWhenAny, request } from '../../libs/admin/client/waiting.js';
import type { HistoryEntry } from '../../libs/admin/history/history.js';
import { checkOptions } from '../../libs/net/checks.js';
import { type Duration, milliseconds } from '../../libs/net/duration.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import { modelOf, type Net } from '../../libs/net/net.js';
import type { Accepted, Frozen, Place, Scalar } from '../../libs/net/place.js';
import type { TokenView } from '../../libs/partition/requests/requests.js';
import type { IncidentView } from '../../libs/partition/state/incidents.js';
import { DEFAULT_GRACE_MS, type Log } from '../../libs/runtime/environment.js';
import { systemClock } from './clock.js';
import { EMBEDDED_PARTITION, startEmbedded } from './embedded.js';
import { startWorker } from './in-process-worker.js';
import { hostLimits } from './memory-limit.js';
import { startTracing } from './tracing.js';
import { untilIdle } from './until-idle.js';

export type { HistoryEntry, HistoryFilter, IncidentView, Limits, Log, MarkingSummary, TokenView };

export interface RunOptions {
  /** The folder for its SQLite store. Without one the net runs in memory, and nothing outlives the process. */
  data?: string;
  /** The URL of a PostgreSQL to keep the net in. `data` then holds only the local copy of disk places. */
  postgres?: string;
  /** With `postgres`, if that is a pooler: the same database with none in between. */
  postgresListen?: string;
  /** With `postgres`: the partition to own, or to stand by for. By default `p1`. A new name joins the net. */
  partition?: string;
  /** For how long to keep history. By default it keeps none. */
  history?: Duration;
  limits?: Partial<Limits>;
  /** Where incidents and warnings go; a pino logger fits. By default, the console. */
  log?: Log;
}

export interface RunningNet extends TypedNet {
  /** The values present in a place or archive, in order of arrival. With `wait`, if there are none, the first to come in that time. */
  values<T>(place: Place<T>, options?: { key?: Scalar; wait?: Duration }): Promise<Frozen<T>[]>;
  /** The same tokens with their ids and states, read a page at a time. */
  tokens<T>(place: Place<T>, options?: { key?: Scalar }): AsyncIterable<TokenView<Frozen<T>>>;
  /** Puts a token to an input, and resolves to its reply. It throws an `unavailable` if none comes in time, and is safe to repeat. */
  request<T, Input, R>(
    input: Place<T, Input>,
    token: NoInfer<Accepted<T, Input>>,
    options: Replying<NoInfer<T>, R>,
  ): Promise<Frozen<R>>;
  /** Waits until the net's status is `finished` or `stuck`. */
  settled(): Promise<MarkingSummary>;
  /** Gives running effects `grace` to end, interrupts the rest, and closes the store. */
  stop(options?: { grace?: Duration }): Promise<void>;
}

const consoleLog: Log = {
  info() {},
  warn: (_, message) => console.warn(`petrimesh: ${message}`),
  error: (_, message) => console.error(`petrimesh: ${message}`),
};

export async function run(net: Net, options: RunOptions = {}): Promise<RunningNet> {
  checkOptions('run()', options, ['data', 'postgres', 'postgresListen', 'partition', 'history', 'limits', 'log']);
  const { data, postgres, postgresListen, partition, history, limits, log = consoleLog } = options;
  const model = modelOf(net);
  // An unset variable must not turn a durable net into one in memory.
  if (postgres === undefined && ('postgres' in options || (postgresListen ?? partition) !== undefined))
    throw new PetrimeshError(
      'input',
      'run(): postgres is undefined. Give a URL, or leave out the options for PostgreSQL.',
    );
  const tracing = await startTracing();
  const hosting = {
    model,
    limits: hostLimits({ ...limits, ...(history && { historyMs: Math.ceil(milliseconds(history)) }) }),
    log,
    tracing,
  };
  const started = await (postgres === undefined
    ? startEmbedded(hosting, data)
    : startWorker(hosting, { postgres, postgresListen }, partition ?? EMBEDDED_PARTITION, data));
  const client = new NetClient(started.backend, model.name, 'the program');
  void started.ended.then((error) => error && log.error({}, `Net '${model.name}' has stopped: ${error.message}`));

  const typed = typedNet(client, model, undefined, tracing?.activeTraceparent);
  const stopped = new AbortController();
  setMaxListeners(0, stopped.signal);
  void started.ended.then(() => stopped.abort());
  const waitFor = (time: Duration) => ({ clock: systemClock, ms: milliseconds(time), signal: stopped.signal });
  return {
    ...typed,
    async values<T>(place: Place<T>, { key, wait }: { key?: Scalar; wait?: Duration } = {}) {
      const page =
        wait === undefined ? undefined : await pageWhenAny(client, model.placeOf(place).name, { key }, waitFor(wait));
      return page?.next === null ? page.tokens.map(({ value }) => value as Frozen<T>) : typed.values(place, { key });
    },
    tokens: <T>(place: Place<T>, { key }: { key?: Scalar } = {}) =>
      client.tokens(model.placeOf(place).name, key) as AsyncIterable<TokenView<Frozen<T>>>,
    async request(input, token, options) {
      checkOptions('request()', options, ['reply', 'on', 'timeout', 'idempotencyKey']);
      const { reply, on = [], timeout = '1m', idempotencyKey } = options;
      const asked = {
        reply: model.placeOf(reply).name,
        on: [on].flat() as string[],
        idempotencyKey,
        traceparent: tracing?.activeTraceparent(),
      };
      const answer = await request(client, model.placeOf(input).name, token, asked, waitFor(timeout));
      if (answer) return answer as never;
      throw stopped.signal.aborted
        ? new PetrimeshError('unavailable', 'The net was stopped before it had replied.')
        : noReply(milliseconds(timeout));
    },
    settled: () => untilIdle(client, started),
    stop: async ({ grace = DEFAULT_GRACE_MS } = {}) => started.stop(milliseconds(grace)),
  };
}
