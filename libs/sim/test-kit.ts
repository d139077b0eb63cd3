/** A net for a test to feed and to read: the production workers in virtual time, with mocks for effects. */

import { NetClient } from '../admin/client/net-client.js';
import { MAX_PER_PAGE } from '../admin/client/pages.js';
import { type TypedNet, typedNet } from '../admin/client/typed-net.js';
import { checkCount } from '../net/checks.js';
import { type Duration, milliseconds } from '../net/duration.js';
import { PetrimeshError } from '../net/errors.js';
import { type Limits, limitsWith } from '../net/limits.js';
import type { Frozen, Place } from '../net/place.js';
import type { BuiltScenario } from '../net/scenarios/build.js';
import { mockOf } from '../net/scenarios/mocks.js';
import type { Mock } from '../net/scenarios/scenario.js';
import type { TokenView } from '../partition/requests/requests.js';
import { mockedEffects } from '../runtime/effects/effects.js';
import { SimCluster } from './cluster.js';
import { Random } from './random.js';

export interface TestOptions {
  /** When it starts. By default 2030-01-01T00:00:00Z. */
  at?: Date | string;
  /** They go before a scenario's own. */
  mocks?: readonly Mock[];
  partitions?: number;
  seed?: number;
  /** For how long to keep history. By default it keeps none. */
  history?: Duration;
  limits?: Partial<Limits>;
}

export interface TestNet extends TypedNet {
  /** A place's first 1,000 tokens, with the ids that `why` takes. */
  tokens<T>(place: Place<T>): Promise<readonly TokenView<Frozen<T>>[]>;
  readonly now: Date;
  /** Lets time pass, and with it every delay, time-out and mocked effect that ends in that time. */
  advance(time: Duration): Promise<void>;
  /** Kills every worker, and starts them again after `down`. */
  restart(options?: { down?: Duration }): Promise<void>;
}

/** Nothing is lost here that a poll would have to make up for. */
const RARE_POLL_MS = 3_600_000;
/** The workers are at rest once they have nothing to do for so long. */
const REST_MS = 0.5;
const CALL_MS = 60_000;
const MAX_EVENTS = 2_000_000;

export async function startTest(scenario: BuiltScenario, options: TestOptions): Promise<TestNet> {
  const { at = '2030-01-01T00:00:00Z', partitions = 1, seed = 1 } = options;
  const { model } = scenario;
  const mocks = [...(options.mocks ?? []), ...scenario.mocks];
  const start = new Date(at).getTime();
  if (!(start >= 0))
    throw new PetrimeshError('input', "at must be a date from 1970 on, such as '2030-03-31T00:00:00Z'.");
  checkCount('testNet()', 'partitions', partitions);
  for (const transition of model.transitions) if (transition.effect) mockOf(mocks, transition);
  const random = new Random(seed);
  const cluster = new SimCluster({
    ...{
      random,
      limits: limitsWith({ historyMs: milliseconds(options.history ?? 0), ...options.limits }),
      latencyMs: 0,
      restartMs: 0,
      skewMs: 0,
    },
    ...{ stepBudget: 256, recordBytes: 2 ** 20, inboxEnvelopes: 10_000, observe() {}, committed() {} },
    timing: { tablePollMs: RARE_POLL_MS, inboxPollMs: RARE_POLL_MS, leaseMs: 5 * RARE_POLL_MS },
    effects: (_, clock) => mockedEffects(model, mocks, clock, random.next),
  });
  const { time } = cluster;
  time.now = start;
  const runUntil = async (done: () => boolean, ms: number, events: number) => {
    const isDone = await time.runUntil(() => done() || cluster.failure !== undefined, ms, events);
    if (cluster.failure) throw cluster.failure;
    if (!isDone)
      throw new PetrimeshError('unavailable', 'The net fires without end, and no time passes. Give its loop a delay.');
  };
  const rest = () => runUntil(() => time.nextEvent > time.now + REST_MS, Infinity, MAX_EVENTS);
  let last: Promise<unknown> = Promise.resolve();
  /** Calls take turns, since each makes time pass. */
  const drive = <T>(call: Promise<T>, ms = CALL_MS, events = MAX_EVENTS): Promise<T> => {
    let ended = false;
    const end = () => {
      ended = true;
    };
    call.then(end, end);
    const driven = last.then(() => runUntil(() => ended, ms, events)).then(rest);
    last = driven.catch(() => {});
    return driven.then(() => call);
  };
  const client = new NetClient(cluster.backend, model.name);
  const awaitWorkers = async () => {
    while ((await drive(client.marking())).missing.length > 0) await drive(time.sleep(1));
  };
  const advance = async (span: Duration) => drive(time.sleep(milliseconds(span)), Infinity, Infinity);

  cluster.deploy(model, partitions);
  await awaitWorkers();
  return {
    ...typedNet(client, model, drive),
    tokens: async <T>(place: Place<T>) =>
      (await drive(client.page(model.placeOf(place).name, { limit: MAX_PER_PAGE }))).tokens as TokenView<Frozen<T>>[],
    get now() {
      return new Date(time.now);
    },
    advance,
    async restart({ down = 0 } = {}) {
      for (const member of cluster.members) cluster.crash(member, milliseconds(down));
      await advance(down);
      await awaitWorkers();
    },
  };
}
