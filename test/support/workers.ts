import { Api } from './api.js';
import { Command } from './command.js';

export const kindOf = (url) => (url.startsWith('postgres') ? 'postgres' : 'nats');

/** A worker process as it is deployed: on its own, told of nothing but the URL of its store. */
export function startWorker(file, store, partition, flags = [], options = {}) {
  return new Command(['worker', file, '--partition', partition, ...flags], {
    ...options,
    env: { ...options.env, [`PETRIMESH_${kindOf(store).toUpperCase()}`]: store },
  });
}

export async function startWorkers(file, store, names, flags = [], options = {}) {
  const workers = names.map((name) =>
    startWorker(file, store, name, ['--partitions', names.join(','), ...flags], options),
  );
  await Promise.all(workers.map((worker) => worker.says(/Owning partition/)));
  return workers;
}

/** Returns how to reach a net through it. */
export async function startGateway(store, flags = [], options = {}) {
  const url = await new Command(['gateway', `--${kindOf(store)}`, store, '--port', 0, ...flags], options).url();
  return (net) => new Api(url, net);
}
