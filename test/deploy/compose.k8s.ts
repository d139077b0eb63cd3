/** docker-compose.yml as Compose itself reads it, with each service's own command as a local process. */
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, ROOT } from '../support/command.js';
import { Containers } from './support/containers.js';

test.each([
  ['nats', []],
  ['postgres', ['-f', 'docker-compose.yml', '-f', 'deploy/compose.postgres.yml']],
])('its services crawl the demo web to the end, on %s', async (store, flags) => {
  const config = [...flags, 'config', '--format', 'json'];
  const read = await new Command(config, { program: ['docker-compose'], cwd: ROOT }).ended;
  expect(read).toMatchObject({ status: 0, stderr: '' });
  const { services, configs } = read.json;
  expect(Object.keys(services).filter((name) => !services[name].build)).toEqual([store]);
  expect(services[store].ports, 'It asks for no password').toBeUndefined();
  const containers = new Containers();
  const resolve = (host) => (services[host] ? host : expect.fail(`No service is named ${host}`));
  const running = {};
  // NATS last, since `depends_on` waits only for a container to start. PostgreSQL first, since its stand-in
  // listens before it has the role.
  const turn = (name) => ({ postgres: -1, nats: 1 })[name] ?? 0;
  for (const name of Object.keys(services).sort((a, b) => turn(a) - turn(b))) {
    const {
      build,
      image = 'petrimesh:built',
      command,
      environment = {},
      volumes = [],
      configs: files = [],
    } = services[name];
    if (build) expect(existsSync(join(build.context, build.dockerfile))).toBe(true);
    const mounts = Object.fromEntries([
      ...volumes.map(({ target }) => [target, {}]),
      ...files.map(({ source, target }) => [dirname(target), { [basename(target)]: configs[source].content }]),
    ]);
    const args = (command ?? []).map((word, i) =>
      command[i - 1] === '--name' ? containers.addressOf(resolve(word)) : word,
    );
    running[name] = await containers.start({ name, image, args, env: environment, mounts, resolve });
  }
  const [, status, stored, all] = await running.web.says(/The crawl is (\w+): (\d+) of (\d+)/);
  expect([status, stored]).toEqual(['finished', all]);
  const api = new Api(`http://${containers.addressOf('gateway')}:${services.gateway.ports[0].target}`, 'crawl');
  const { partitions } = await api.get('/marking');
  expect(Object.keys(partitions).sort()).toEqual(['p1', 'p2', 'p3']);
  expect((await api.values('stored')).filter(({ status }) => status === 200).length).toBeGreaterThan(400);
  expect(Object.values(running).map(({ status }) => status)).toEqual(Object.values(running).map(() => undefined));
});
