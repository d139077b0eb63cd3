import { Api } from './api.js';
import { Command } from './command.js';

/** A worker process as it is deployed: on its own, told of nothing but NATS. */
export function startWorker(file, nats, partition, flags = [], options = {}) {
  return new Command(['worker', file, '--partition', partition, ...flags], {
    ...options,
    env: { ...options.env, PETRIMESH_NATS: nats },
  });
}

export async function startWorkers(file, nats, names, flags = [], options = {}) {
  const workers = names.map((name) =>
    startWorker(file, nats, name, ['--partitions', names.join(','), ...flags], options),
  );
  await Promise.all(workers.map((worker) => worker.says(/Owning partition/)));
  return workers;
}

/** Returns how to reach a net through it. */
export async function startGateway(nats, flags = [], options = {}) {
  const url = await new Command(['gateway', '--nats', nats, '--port', 0, ...flags], options).url();
  return (net) => new Api(url, net);
}
