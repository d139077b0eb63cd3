import { onTestFinished } from 'vitest';
import { Nats } from '../../libs/backends/jetstream/connection.js';
import { JetStreamBackend } from '../../libs/backends/jetstream/jetstream-backend.js';
import { MemoryBackend } from '../../libs/backends/memory/memory-backend.js';
import { PostgresBackend } from '../../libs/backends/postgres/postgres-backend.js';
import { SqliteBackend } from '../../libs/backends/sqlite/sqlite-backend.js';
import { limitsWith } from '../../libs/net/limits.js';
import { newId } from '../../services/worker/hosting.js';
import { scratch } from './scratch.js';

/** Every backend, for tests that must hold for all. A new one needs only its line here. */
export const backendsOn = (server, postgres) => ({
  memory: async () => new MemoryBackend({ newId }),
  async SQLite() {
    const backend = SqliteBackend.open(scratch());
    onTestFinished(() => backend.close());
    return backend;
  },
  async JetStream() {
    const nats = await Nats.connect(server.url, 'test');
    onTestFinished(() => nats.close());
    return new JetStreamBackend(nats, limitsWith({ inboxBytes: 4e6 }));
  },
  async PostgreSQL() {
    const backend = await PostgresBackend.connect({ postgres: postgres.url }, 'test', limitsWith({ inboxBytes: 4e6 }));
    onTestFinished(() => backend.close());
    return backend;
  },
});

/** A net with a name of its own, since tests share a server. */
export async function deployedOn(backend) {
  const net = `a net ${newId()}`;
  const { table } = await backend.registry.create(net, [backend.registry.newMember('p1', false)], []);
  return { backend, net, table, member: table.partitions[0] };
}

export async function readAll(stream, from = 1, topic = undefined) {
  const found = [];
  for (let page = await stream.read(from, topic); page.length > 0; page = await stream.read(found.at(-1)[0] + 1, topic))
    found.push(...page.map(({ sequence, record }) => [sequence, Buffer.from(record).toString()]));
  return found;
}
