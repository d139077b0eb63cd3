/** The same scheduling in each system. The clock runs from when the inputs are stored until the last result is. */
import assert from 'node:assert/strict';
import { Nats } from '../../../dist/libs/backends/jetstream/connection.js';
import { JetStreamBackend } from '../../../dist/libs/backends/jetstream/jetstream-backend.js';
import { DEFAULT_LIMITS } from '../../../dist/libs/net/limits.js';
import { host, hostInWorkers, putAll, STORES } from '../support/hosts.js';
import { cleanUp, startPostgres, startRedis } from '../support/servers.js';
import { rateOf, secondsOf } from '../support/statistics.js';
import { inputsOf, LARGE, Referee, range, SMALL, TENFOLD, USUAL } from '../support/workload.js';

const WARM_UP_SECONDS = 3.5;
const BYTES_A_DECISION = 120;

async function decide(scheduler, size, newStore, manner) {
  const inputs = inputsOf(size);
  const referee = new Referee(inputs.targets);
  const { default: open } = await import(`../schedulers/${scheduler}.js`);
  const { work, stored, close } = await open(
    inputs,
    { fetch: referee[manner], finished: referee.finished },
    await newStore(),
  );
  // Ages the inputs, so that nobody pays for loading. A full collection would also throw compiled code away.
  for (const _ of range(2)) globalThis.gc({ type: 'minor' });
  const seconds = await secondsOf(work);
  referee.check(await stored());
  await close?.();
  await cleanUp();
  return { count: referee.decisions, seconds };
}

/** The first run is checked for overlaps. Then come runs for the JIT compiler, and then those that count. */
const trial =
  (scheduler, size, newStore = STORES.memory) =>
  async () => {
    await decide(scheduler, SMALL, newStore, 'watchful');
    await rateOf(() => decide(scheduler, SMALL, newStore, 'instant'), WARM_UP_SECONDS);
    return { rate: await rateOf(() => decide(scheduler, size, newStore, 'instant')) };
  };

/** All that the heap keeps for targets that wait because there is no proxy, their domains' tokens included. */
const footprint = (size) => async () => {
  const used = () => {
    globalThis.gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  };
  const { scheduler } = await import('../schedulers/petrimesh.js');
  const { client, rest } = await host(
    scheduler(() => {}),
    STORES.memory(),
  );
  const before = used();
  for (const place of ['domains', 'targets']) await putAll(client, place, inputsOf(size)[place]);
  const { places } = await rest();
  return { bytes: (used() - before) / places.targets };
};

/** What no engine could beat on JetStream: one fenced append after another, each as large as the facts of 64 decisions. */
async function bareAppends() {
  const nats = await Nats.connect((await STORES.JetStream()).url, 'bench');
  const backend = new JetStreamBackend(nats, DEFAULT_LIMITS);
  const member = backend.registry.newMember('p1', false);
  await backend.registry.create('bare', [member], []);
  const { log } = backend.streams(member);
  const [record, appends] = [new Uint8Array(USUAL.proxies * BYTES_A_DECISION), 2000];
  let last = await log.last();
  const once = async () => ({
    count: appends * USUAL.proxies,
    seconds: await secondsOf(async () => {
      for (const _ of range(appends)) assert.ok(await log.append('batch', record, last++));
    }),
  });
  await once();
  return { rate: await rateOf(once) };
}

/** The real `worker` command, from a cold start. */
async function throughCommand() {
  const { client, rest, stop } = await hostInWorkers(new URL('instant-scheduler.ts', import.meta.url), 'scheduler', 1);
  const inputs = inputsOf({ ...LARGE, domains: TENFOLD.domains });
  for (const place of ['domains', 'targets', 'proxies']) await putAll(client, place, inputs[place]);
  const { firings, seconds } = await rest();
  assert.equal(firings.decide, new Referee(inputs.targets).expected.decisions);
  await stop();
  return { rate: firings.decide / seconds };
}

const withHistory = (newStore) => async () => ({ ...(await newStore()), historyMs: 86_400_000 });

export const trials = {
  'hand-written': trial('hand-written', USUAL),
  memory: trial('petrimesh', USUAL),
  'memory, 10,000 targets': trial('petrimesh', SMALL),
  'libpetri, 10,000 targets': trial('libpetri', SMALL),
  SQLite: trial('petrimesh', USUAL, STORES.SQLite),
  JetStream: trial('petrimesh', USUAL, STORES.JetStream),
  'SQLite, with history': trial('petrimesh', USUAL, withHistory(STORES.SQLite)),
  'JetStream, with history': trial('petrimesh', USUAL, withHistory(STORES.JetStream)),
  'JetStream, 3 replicas': trial('petrimesh', USUAL, STORES['JetStream, 3 replicas']),
  'the net on PostgreSQL': trial('petrimesh', USUAL, STORES.PostgreSQL),
  PostgreSQL: trial('postgres', USUAL, startPostgres),
  'Graphile Worker': trial('graphile', USUAL, startPostgres),
  'bare appends': bareAppends,
  'the command, a million targets': throughCommand,
  BullMQ: trial('bullmq', USUAL, startRedis),
  'hand-written, tenfold': trial('hand-written', TENFOLD),
  'memory, tenfold': trial('petrimesh', TENFOLD),
  'SQLite, tenfold': trial('petrimesh', TENFOLD, STORES.SQLite),
  'JetStream, tenfold': trial('petrimesh', TENFOLD, STORES.JetStream),
  'a waiting target': footprint(USUAL),
  'a waiting target, tenfold': footprint(TENFOLD),
};

export function goals(figures) {
  const ratio = (a, b, figure = 'rate') => ({ what: `${a} ÷ ${b}`, is: figures[a]?.[figure] / figures[b]?.[figure] });
  return [
    ...['SQLite', 'JetStream'].flatMap((store) => [
      { ...ratio(store, 'PostgreSQL'), least: 4.5 },
      { ...ratio(store, 'BullMQ'), least: 5 },
      { ...ratio(`${store}, with history`, store), least: 0.75 },
    ]),
    { ...ratio('the net on PostgreSQL', 'PostgreSQL'), least: 3 },
    { ...ratio('memory, 10,000 targets', 'libpetri, 10,000 targets'), least: 10 },
    { ...ratio('memory', 'hand-written'), least: 0.33 },
    { ...ratio('JetStream', 'bare appends'), least: 0.8 },
    { ...ratio('the command, a million targets', 'PostgreSQL'), least: 3 },
    ...['memory', 'SQLite', 'JetStream'].map((store) => ({ ...ratio(`${store}, tenfold`, store), least: 0.7 })),
    { ...ratio('a waiting target, tenfold', 'a waiting target', 'bytes'), most: 1 },
  ];
}
