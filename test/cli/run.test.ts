import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { describe, expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { ownNats, relayTo, takenPort, useNats } from '../support/nats.js';
import { scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const nats = useNats();
const FINISH = ['--until-finished', '--json', '--port', 0];

const COUNTER = `
  import { configurable, net, place, tokens, transition } from 'petrimesh';
  import { z } from 'zod';
  const left = place('left', z.object({ n: z.number(), label: z.string() }), { key: 'n' });
  const count = transition('count').take('x', left).guard('more', ({ x }) => x.n > 0)
    .put({ x: left }, ({ x }) => ({ x: { ...x, n: x.n === 13 ? Number.NaN : x.n - 1 } }));
  export default configurable(z.object({ from: z.number(), label: z.string().default('') }), ({ from, label }) =>
    net('counter', { transitions: [count], initial: [tokens(left, [{ n: from as number, label }])] }));
  export const idle = net('idle', { transitions: [] });`;

function expectRefusal({ status, stdout, stderr }, expected, message) {
  expect({ status, stdout, stderr }).toEqual({ status: expected, stdout: '', stderr: expect.stringMatching(message) });
  expect(stderr).not.toMatch(/^\s+at /m);
}

describe.each([
  ['on SQLite', () => []],
  ['on three partitions', () => ['--partitions', 3]],
])('%s', (_, flags) => {
  test('scheduler.ts runs as written', FULL, async () => {
    const sizes = ['domains=12', 'targets=120', 'gapMs=5', 'fetchMs=2'].flatMap((size) => ['--set', size]);
    const { status, json } = await petrimesh([
      'run',
      netFile('scheduler'),
      '--scenario',
      'crawl',
      ...sizes,
      ...FINISH,
      ...flags(),
    ]);
    const { firings, places } = json;
    expect([status, json.status, json.seconds > 0]).toEqual([0, 'finished', true]);
    expect(places).toMatchObject({
      prioritized_targets: 0,
      domains: 12,
      available_proxies: 2,
      fetched: 120 - firings.give_up,
    });
    expect(places.fetched + places.failed_log).toBe(firings.scrape_target + firings.give_up);
  });

  test('a file outside any project runs with its settings; a stuck net exits 1, and stays so', FULL, async () => {
    const file = scratchFile('counter.ts', `\ufeff${COUNTER.replaceAll('\n', '\r\n')}`);
    const run = (from, cwd = scratch()) =>
      petrimesh(['run', file, '--set', `from=${from}`, '--set', 'label=7', ...FINISH, ...flags()], { cwd });
    expect(await run(12)).toMatchObject({
      status: 0,
      json: { status: 'finished', firings: { count: 12 }, places: { left: 1 } },
    });
    const cwd = scratch();
    const stuck = { status: 1, json: { status: 'stuck', firings: { count: 2 } } };
    expect(await run(15, cwd)).toMatchObject({
      ...stuck,
      stderr: expect.stringMatching(/Incident in 'count'.*field 'n'/),
    });
    expect(await run(12, cwd)).toMatchObject(stuck);
  });

  test('a port or data folder in use is refused, and the first run loses nothing', FULL, async () => {
    const args = ['run', netFile('desk'), '--data', scratch(), ...flags()];
    const { port } = await takenPort();
    expectRefusal(await petrimesh([...args, '--port', port]), 2, /Port \d+ on 127.0.0.1 is in use.*--port/);
    const first = new Command([...args, '--port', 0]);
    const api = new Api(await first.url(), 'front desk/1');
    expectRefusal(await petrimesh([...args, '--port', 0]), 2, /data folder .* is in use by another run/);
    await api.put('notes', [{ key: 'a', n: 1 }]);
    first.child.kill('SIGTERM');
    expect(await first.ended).toMatchObject({ status: 0 });
    expect((await petrimesh([...args, ...FINISH])).json.places.notes).toBe(1);
  });

  test(
    "a rejection that an effect forgot to await is logged, and an effect's error is not hidden by its outputs",
    FULL,
    async () => {
      const careless = COUNTER.replace(
        '.put({ x: left }, ({ x }) =>',
        `.effect(async () => { Promise.reject(new Error('stray')); throw new Error('boom'); })
       .put({ x: left }, ({ x }, { result }) => result.value.x &&`,
      );
      const ended = await petrimesh([
        'run',
        scratchFile('careless.ts', careless),
        '--set',
        'from=1',
        ...FINISH,
        ...flags(),
      ]);
      expect(ended).toMatchObject({ status: 1, json: { status: 'stuck' } });
      expect(ended.stderr).toMatch(/nothing awaited it.*\nError: stray/);
      expect(ended.stderr).toMatch(/Incident in 'count'.*the effect's error: boom/);
    },
  );

  test('code that does not fit the store is refused', FULL, async () => {
    const run = (text) =>
      petrimesh(['run', scratchFile('counter.ts', text), '--set', 'from=3', '--data', data, ...FINISH, ...flags()]);
    const data = scratch();
    await run(COUNTER);
    expectRefusal(
      await run(COUNTER.replace("'left'", "'renamed'")),
      2,
      /place 'left' holds 1 token\(s\), and is no longer/,
    );
    expect((await run(COUNTER)).json.places).toEqual({ left: 1 });
  });
});

test('it runs over a NATS that is named, with flags from the environment', async () => {
  const env = {
    PETRIMESH_NATS: nats.url,
    PETRIMESH_PARTITIONS: '2',
    PETRIMESH_SET: 'from=9\nlabel=x',
    PETRIMESH_UNTIL_FINISHED: '1',
  };
  const { stdout } = await petrimesh(['run', scratchFile('counter.ts', COUNTER), '--port', 0], {
    env: { ...env, PETRIMESH_JSON: 'false' },
  });
  expect(stdout).toMatch(/^Finished after [\d.]+ s.\nFirings\n {2}count {2}9\n/);
});

describe('wrong input exits 2, with the cause and the remedy', () => {
  const counter = (...flags) => [scratchFile('counter.ts', COUNTER), ...flags];
  const changed = (from, to) => [scratchFile('counter.ts', COUNTER.replace(from, to)), '--set', 'from=1'];
  test.each([
    ['a missing file', () => ['nowhere.ts'], /There is no file .*nowhere.ts/],
    ['a syntax error', () => changed('const count =', 'const count'), /Cannot load .*counter.ts.*5:/],
    [
      'a throw at load',
      () => changed('const count', 'missing(); const count'),
      /counter.ts, line 5: missing is not defined/,
    ],
    ['a missing import', () => changed("'zod'", "'no-such-package'"), /Cannot find module 'no-such-package'/],
    [
      'a broken rule',
      () => changed("{ key: 'n' }", '{ archive: true }'),
      /Transition 'count', arc take\('x', left\).*S11/,
    ],
    [
      'a wrong initial token',
      () => changed('n: from as number', "n: 'x'"),
      /initial marking .* Token 1 of 1.*field 'n'/,
    ],
    [
      'a wrong initial token, on partitions',
      () => [...changed('n: from as number', "n: 'x'"), '--partitions', 2],
      /initial marking/,
    ],
    [
      'no default export',
      () => changed('export default', 'const hidden ='),
      /default export is missing. Choose with --net among: 'idle'/,
    ],
    ['a missing setting', () => counter(), /setting 'from' is wrong.*--set from=value/],
    ['an unknown setting', () => counter('--set', 'from=1', '--set', 'form=2'), /no setting 'form'/],
    ['a setting for a plain net', () => counter('--net', 'idle', '--set', 'a=1'), /has no settings/],
    ['an unknown scenario', () => [netFile('scheduler'), '--scenario', 'x'], /Choose with --scenario among: 'crawl'/],
    [
      'a parameter of the wrong type',
      () => [netFile('scheduler'), '--scenario', 'crawl', '--set', 'targets=many'],
      /'targets' must be a number/,
    ],
    ['an unknown limit', () => counter('--net', 'idle', '--limit', 'size=1MiB'), /no limit 'size'/],
    ['a wrong limit', () => counter('--net', 'idle', '--limit', 'tokenBytes=big'), /tokenBytes=big is no amount/],
    ['an unknown flag', () => counter('--partition', '2'), /unknown option '--partition'/],
    ['no partitions', () => counter('--partitions', '0'), /whole number, from 1 to 256/],
    [
      'a data folder that is a file',
      () => counter('--net', 'idle', '--data', scratchFile('x', '')),
      /Cannot use .*Check that it is a folder/,
    ],
  ])('%s', async (_, args, message) => {
    expectRefusal(await petrimesh(['run', ...args(), ...FINISH]), 2, message);
  });
});

describe('a damaged SQLite store is refused, and left as it was', FULL, () => {
  const change = (sql) => (file) => {
    const db = new DatabaseSync(file);
    db.exec(sql);
    db.close();
  };
  test.each([
    [
      'a flipped record',
      change("UPDATE log SET record = record || x'00' WHERE sequence = 2"),
      /Record 2 of the log in .*petrimesh.db/,
    ],
    ['a lost last record', change('DELETE FROM log WHERE sequence = 2'), /Record 2 of the log in .* is missing/],
    ['a cut file', (file) => writeFileSync(file, readFileSync(file).subarray(0, 5000)), /is damaged.*backup/],
    ['an emptied file', (file) => writeFileSync(file, ''), /is empty.*backup/],
    ['another kind of file', (file) => writeFileSync(file, 'x'.repeat(5000)), /is damaged/],
  ])('%s', async (_, harm, message) => {
    const data = scratch();
    const file = join(data, 'petrimesh.db');
    const args = ['run', scratchFile('counter.ts', COUNTER), '--set', 'from=3', '--data', data, ...FINISH];
    await petrimesh(args);
    harm(file);
    const { length } = readFileSync(file);
    for (const _ of [1, 2]) expectRefusal(await petrimesh(args), 1, message);
    expect(readFileSync(file)).toHaveLength(length);
  });
});

describe('a NATS that cannot serve gets a clear message', () => {
  const gateway = (url) => petrimesh(['gateway', '--nats', url, '--port', 0]);

  test('unreachable, with no password shown', async () => {
    const { port, release } = await takenPort();
    await release();
    const ended = await gateway(`nats://me:hunter2@127.0.0.1:${port}`);
    expectRefusal(ended, 1, /Cannot connect to NATS at nats:\/\/127.0.0.1:\d+ .*nats-server -js/);
    expect(ended.stderr).not.toContain('hunter2');
  });

  test('without JetStream', async () => {
    expectRefusal(
      await gateway((await ownNats({ jetstream: false })).url),
      2,
      /runs without JetStream. Start it with -js/,
    );
  });

  test('too old', async () => {
    const server = await ownNats();
    const relay = await relayTo(server.port, (text) => text.replace(/"version":"[^"]*"/, '"version":"2.9.10"'));
    expectRefusal(await gateway(relay.url), 2, /is version 2.9.10.*2.10.23.*Upgrade it/);
  });

  test('with a password', async () => {
    const { port } = await ownNats({ authorization: { user: 'me', password: 'p@ss' } });
    expectRefusal(await gateway(`nats://me:wrong@127.0.0.1:${port}`), 1, /Give the right credentials/);
    const args = [
      'run',
      scratchFile('counter.ts', COUNTER),
      '--set',
      'from=2',
      '--nats',
      `nats://me:p%40ss@127.0.0.1:${port}`,
    ];
    expect(await petrimesh([...args, ...FINISH])).toMatchObject({
      status: 0,
      stderr: expect.not.stringContaining('p%40ss'),
    });
  });
});
