/** `petrimesh/run`: runs a net inside your own program. */

import type { MarkingSummary } from '../../libs/admin/client/marking-view.js';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { checkOptions } from '../../libs/net/checks.js';
import { type Duration, milliseconds } from '../../libs/net/duration.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import { modelOf, type Net } from '../../libs/net/net.js';
import type { Accepted, Frozen, Place, Scalar, Timed } from '../../libs/net/place.js';
import type { TokenView } from '../../libs/partition/requests/requests.js';
import type { IncidentView } from '../../libs/partition/state/incidents.js';
import { DEFAULT_GRACE_MS, type Log } from '../../libs/runtime/environment.js';
import { startEmbedded } from './embedded.js';
import { hostLimits } from './memory-limit.js';
import { untilIdle } from './until-idle.js';

export type { IncidentView, Limits, Log, MarkingSummary, TokenView };

export interface RunOptions {
  /** The folder for its SQLite store. Without one the net runs in memory, and nothing outlives the process. */
  data?: string;
  limits?: Partial<Limits>;
  /** Where incidents and warnings go; a pino logger fits. By default, the console. */
  log?: Log;
}

export interface RunningNet {
  /** Puts to one of the net's `inputs`: all or none. Resolves once they are durable. */
  put<T, Input = unknown>(
    place: Place<T, Input>,
    tokens: Iterable<NoInfer<Accepted<T, Input> | Timed<Accepted<T, Input>>>>,
    options?: { idempotencyKey?: string },
  ): Promise<void>;
  /** The values present in a place or archive, in order of arrival. */
  values<T>(place: Place<T>, options?: { key?: Scalar }): Promise<Frozen<T>[]>;
  /** The same tokens with their ids and states, read a page at a time. */
  tokens<T>(place: Place<T>, options?: { key?: Scalar }): AsyncIterable<TokenView<Frozen<T>>>;
  marking(): Promise<MarkingSummary>;
  /** Waits until the net's status is `finished` or `stuck`. */
  settled(): Promise<MarkingSummary>;
  /** The oldest 1,000. */
  incidents(): Promise<IncidentView[]>;
  /** Lets an incident's tokens be tried again, but for those whose ids are in `discard`. */
  release(incident: string, options?: { discard?: readonly string[] }): Promise<void>;
  /** Gives running effects `grace` to end, interrupts the rest, and closes the store. */
  stop(options?: { grace?: Duration }): Promise<void>;
}

const consoleLog: Log = {
  info() {},
  warn: (_, message) => console.warn(`petrimesh: ${message}`),
  error: (_, message) => console.error(`petrimesh: ${message}`),
};

export async function run(net: Net, options: RunOptions = {}): Promise<RunningNet> {
  checkOptions('run()', options, ['data', 'limits', 'log']);
  const { data, limits, log = consoleLog } = options;
  const model = modelOf(net);
  const started = await startEmbedded({ model, limits: hostLimits(limits), log }, data);
  const client = new NetClient(started.backend, model.name);
  void started.ended.then((error) => error && log.error({}, `Net '${model.name}' has stopped: ${error.message}`));

  const tokens = <T>(place: Place<T>, { key }: { key?: Scalar } = {}) =>
    client.tokens(model.placeOf(place).name, key) as AsyncIterable<TokenView<Frozen<T>>>;
  return {
    async put(place, puts, { idempotencyKey: key } = {}) {
      if (typeof puts?.[Symbol.iterator] !== 'function')
        throw new PetrimeshError('input', 'put() needs a list of tokens.');
      await client.put(model.placeOf(place).name, Array.from(puts), key === undefined ? undefined : { key });
    },
    async values(place, options) {
      const values = [];
      for await (const token of tokens(place, options)) values.push(token.value);
      return values;
    },
    tokens,
    marking: () => client.marking(),
    settled: () => untilIdle(client, started),
    incidents: async () => (await client.incidents(1000)).incidents,
    release: (incident, { discard } = {}) => client.release(incident, discard),
    stop: async ({ grace = DEFAULT_GRACE_MS } = {}) => started.stop(milliseconds(grace)),
  };
}
