/** What `run` and `crawl` share: the net, embedded or as a cluster on this machine, behind a gateway. */

import { fork } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import type { Logger } from 'pino';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { findNatsServer } from '../../libs/backends/jetstream/server/find.js';
import { PetrimeshError, unlessDown } from '../../libs/net/errors.js';
import { holdersOf } from '../../libs/partition/stored/routing-table.js';
import type { Backend } from '../../libs/runtime/backend.js';
import { deploymentOf } from '../../libs/runtime/deployment.js';
import { type Started, startEmbedded } from '../worker/embedded.js';
import { DISK_FOLDER, type Hosting } from '../worker/hosting.js';
import { defaultMemoryBytes, hostLimits } from '../worker/memory-limit.js';
import { namesStore, type StoreOptions } from '../worker/shared-store.js';
import { startTracing } from '../worker/tracing.js';
import { whenAborted } from './exit.js';
import { limitChanges, type NetFlags, type SessionFlags } from './flags.js';
import { limitHeapGrowthFor } from './heap.js';
import { listen } from './listen.js';
import { type LoadedNet, pathOf } from './load-net.js';
import { forwardLine } from './logger.js';
import { startWatchdog } from './watchdog.js';

export const NATS_FOLDER = 'nats';
const MAX_INCIDENTS_SHOWN = 10;

export interface SessionOptions {
  readonly loaded: LoadedNet;
  /** How a worker process loads the same net. */
  readonly source: NetFlags & { readonly file: string };
  readonly flags: SessionFlags;
  /** Where a store is named, it holds only the local copies of disk places. */
  readonly data: string;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

export interface Session {
  readonly client: NetClient;
  readonly ended: Started['ended'];
  /** Aborts when the user stops the command. */
  readonly signal: AbortSignal;
  /** From then on its workers start no firing, but still answer. Nothing of it is stored. */
  readonly stopFiring: () => void;
}

/** Starts everything, runs `use`, and stops everything, however that ends. */
export async function withSession<T>(options: SessionOptions, use: (session: Session) => Promise<T>): Promise<T> {
  const { loaded, flags, data, log } = options;
  const firing = new AbortController();
  const hosting = { ...loaded, limits: hostLimits(limitChanges(flags)), log, stopFiring: firing.signal };
  const { name } = loaded.model;
  let provide: (backend: Promise<Backend>) => void = () => {};
  const backend = new Promise<Backend>((resolve) => {
    provide = resolve;
  });
  backend.catch(() => {});
  const gateway = await listen(flags, {
    backend,
    limits: hosting.limits,
    log,
    checkReady: (ready) => checkStores(ready, name),
  });
  const starting = start(hosting, options);
  provide(starting.then((started) => started.backend));
  try {
    const started = await starting;
    const client = new NetClient(started.backend, name);
    const { length } = (await client.partitions.list()).partitions.filter(({ state }) => state !== 'draining');
    const where = namesStore(flags)
      ? `on ${flags.nats ? 'NATS' : 'PostgreSQL'}`
      : `${flags.partitions ? 'over NATS' : 'on SQLite'}, kept in ${data}`;
    log.info({}, `Net '${name}' runs as ${length} partition${length === 1 ? '' : 's'} ${where}`);
    log.info(
      {},
      `Watch it at ${gateway.url}/, or query it: curl ${gateway.url}/v1/nets/${encodeURIComponent(name)}/marking`,
    );
    return await use({ client, ended: started.ended, signal: options.signal, stopFiring: () => firing.abort() });
  } finally {
    await gateway.close();
    await (await starting.catch(() => {}))?.stop(flags.grace);
  }
}

/** `/readyz` of this gateway speaks for the whole net, so it fails while a partition cannot write to its store. */
async function checkStores(backend: Backend, net: string): Promise<void> {
  const { table } = await deploymentOf(backend, net);
  const presences = await Promise.all(holdersOf(table).map((member) => unlessDown(backend.requests.presence(member))));
  const trouble = presences.find((presence) => presence?.trouble)?.trouble;
  if (trouble) throw new PetrimeshError('unavailable', trouble);
}

/** Waits until the user stops the command. Throws if the net fails first. */
export async function serve({ ended, signal }: Session): Promise<undefined> {
  const error = await Promise.race([ended, whenAborted(signal)]);
  if (error) throw error;
}

/** For a net that is stuck, perhaps since an earlier run. */
export async function showIncidents({ client }: Session, log: Logger): Promise<void> {
  for (const { transition, message } of (await client.incidents(MAX_INCIDENTS_SHOWN)).incidents)
    log.error({}, `Incident in '${transition}': ${message}`);
}

async function start(hosting: Hosting & { stopFiring: AbortSignal }, options: SessionOptions): Promise<Started> {
  const { flags, data, log, signal } = options;
  const { partitions, replicas } = flags;
  const isNamed = namesStore(flags);
  if (!isNamed && partitions === undefined) {
    checkNotPartitioned(data);
    limitHeapGrowthFor(hosting.model);
    return startEmbedded({ ...hosting, watchdog: startWatchdog(flags, log), tracing: await startTracing() }, data);
  }
  const { startCluster } = await import('../worker/supervisor.js');
  const store = !isNamed
    ? {
        program: await findNatsServer({ say: (news) => log.info({}, news), signal }),
        data,
        folder: join(data, NATS_FOLDER),
      }
    : flags;
  log.info({}, `Starting ${isNamed ? '' : 'NATS and '}the workers`);
  const spawnWorker = (partition: string, reached: StoreOptions, count: number) => {
    const worker = forkWorker(options, partition, reached, count);
    void whenAborted(hosting.stopFiring).then(() => worker.send({ stopFiring: true }, () => {}));
    return worker;
  };
  return startCluster({ ...hosting, partitions, replicas, store, signal, spawnWorker });
}

/** Starting afresh on SQLite beside a NATS store would look just like having lost it. */
function checkNotPartitioned(data: string): void {
  if (!existsSync(join(data, NATS_FOLDER))) return;
  throw new PetrimeshError(
    'input',
    `The data folder ${data} holds partitions over NATS. Give --partitions, with 1 for a single one, or use another folder.`,
  );
}

function forkWorker(
  { source, flags, data }: SessionOptions,
  partition: string,
  store: StoreOptions,
  partitions: number,
) {
  const given = {
    POSTGRES: store.postgres,
    POSTGRES_LISTEN: store.postgresListen,
    NATS: store.nats,
    ...(flags.nats && {
      NATS_CREDS: flags.natsCreds,
      NATS_CA: flags.natsCa,
      NATS_CERT: flags.natsCert,
      NATS_KEY: flags.natsKey,
      NATS_DOMAIN: flags.natsDomain,
      NATS_MAX_PAYLOAD: flags.natsMaxPayload?.toString(),
    }),
    DISK_DIR: resolve(data, DISK_FOLDER),
    LOG_FORMAT: 'json',
    NET: source.net,
    SCENARIO: source.scenario,
    // The workers share this machine with each other and with this process. A later line overrides an earlier one.
    LIMIT: [`memoryBytes=${defaultMemoryBytes(partitions + 1)}`, ...(flags.limit ?? [])].join('\n'),
    // This process has made that check already.
    NATS_MONITOR: undefined,
    HISTORY: flags.history === undefined ? undefined : `${flags.history}ms`,
    GRACE: `${flags.grace}ms`,
    LOG_LEVEL: flags.logLevel === 'info' ? 'warn' : flags.logLevel,
    // Not inherited: this command's variable is a count, and a worker would read it as a list of names.
    PARTITIONS: undefined,
    DEDICATED: undefined,
    // Sent over IPC instead, since a variable has no room for a long list of sites.
    SET: undefined,
    SUPERVISED: '1',
  };
  // In the environment, since a command line can be read by every user of the machine.
  const variables = Object.entries(given).map(([name, value]) => [`PETRIMESH_${name}`, value]);
  const worker = fork(
    new URL('../cli/main.js', import.meta.url),
    ['worker', pathOf(source.file), `--partition=${partition}`],
    {
      env: { ...process.env, ...Object.fromEntries(variables) },
      stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
    },
  );
  createInterface({ input: worker.stderr as Readable }).on('line', forwardLine);
  worker.send({ set: source.set ?? [] }, () => {});
  return worker;
}
