/** What an operator asks of a net on three partitions: by route, by command and through the typed client. */
import { expect, test } from 'vitest';
import { connect } from '../../services/client/index.js';
import { ANSWERS } from '../../services/gateway/answers.js';
import { METRICS } from '../../services/gateway/metrics.js';
import yard, { dropped, holds, lift, lifted, loads } from '../nets/yard.js';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh, signal } from '../support/command.js';
import { served } from '../support/gateway.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';

const KEYS = ['a.b', '*', '>', '__proto__', '', '😀', '1', 1, true, '..'];

async function start(...flags) {
  const command = new Command(['run', netFile('yard'), '--port', 0, '--data', scratch(), ...flags]);
  const url = await command.url();
  const say = async (...args) => {
    const ended = await petrimesh([...args, '--url', url]);
    expect(ended).toMatchObject({ status: 0 });
    return ended.stdout;
  };
  return { command, url, say, api: new Api(url, 'yard'), client: connect(yard, { url }) };
}

test('why names the arc and its holder, the guard, the test, the pause, the full place, the wake time and who is down', async () => {
  const { api, client, say, url, command } = await start('--partitions', 3, '--log-level', 'debug');
  const why = async (key) => ANSWERS.Why.parse(await client.why(lift, { key }));
  expect(await why('none')).toMatchObject({
    enabled: false,
    reasons: [{ is: 'arc', name: 'load', text: /key = "none". Present: none/ }],
  });

  await client.put(loads, [{ key: 'first', tons: 1, hang: true }]);
  const firing = await eventually('it ran', async () => ANSWERS.Firings.parse(await client.firings()).firings[0]);
  expect(firing).toMatchObject({ transition: 'lift', key: 'first', binding: { crane: { most: 10 } } });
  await client.put(
    loads,
    KEYS.map((key) => ({ key, tons: 11 })),
  );
  const answers = await Promise.all(KEYS.map(why));
  const holders = [{ is: 'firing', id: firing.id, transition: 'lift', partition: firing.partition }];
  expect(answers).toMatchObject(
    KEYS.map((key) => ({ key, binding: { load: { key } }, reasons: [{ name: 'crane', holders }] })),
  );
  expect(new Set(answers.map(({ partition }) => partition)).size).toBe(3);
  expect(await say('why', 'lift', '--key', '*')).toContain(
    `Present: 1 locked.\n    Held by firing ${firing.id} of 'lift'`,
  );

  await say('firings', 'cancel', firing.id);
  expect(await client.values(dropped, { where: { why: 'cancelled' } })).toMatchObject([{ key: 'first' }]);
  await expect(client.cancel(firing.id)).rejects.toMatchObject({ code: 'not-found' });
  await command.says(
    new RegExp(`"net":"yard","partition":"${firing.partition}","firing":"${firing.id}".*The effect of 'lift' failed`),
  );
  await api.rest();
  for (const key of KEYS)
    expect((await why(key)).reasons).toMatchObject([{ is: 'guard', name: 'the crane can bear it' }]);

  await client.put(holds, [{ key: '😀' }]);
  expect((await why('😀')).reasons).toMatchObject([{ is: 'unless', place: 'holds' }]);
  expect(await say('pause', '--transition', 'lift', '--key', '"1"')).toMatch(/transition 'lift' for key "1"/);
  await client.put(loads, [{ key: '1', tons: 1 }]);
  expect((await why('1')).reasons).toMatchObject([{ is: 'pause' }]);
  await client.resume({ transition: lift, key: '1' });

  await client.put(
    loads,
    range(101).map(() => ({ key: 'many', tons: 1 })),
  );
  await api.until('a place was full', ({ status }) => status === 'stuck');
  expect((await why('many')).reasons).toMatchObject([{ is: 'full', place: 'lifted' }]);
  await (await client.claim(lifted, { key: 'many', count: 100 })).confirm();
  await client.put(loads, [{ key: 'many', tons: 1, restMs: 3_600_000 }]);
  const { wakesAt } = await eventually('the crane rested', async () => (await why('*')).wakesAt && why('*'));
  expect(Date.parse(wakesAt) - Date.now()).toBeGreaterThan(3_400_000);

  const metrics = await (await fetch(`${url}/metrics`)).text();
  const total = (pattern) =>
    [...metrics.matchAll(new RegExp(`^petrimesh_${pattern}\\S*} (\\S+)$`, 'gm'))].reduce(
      (sum, [, n]) => sum + Number(n),
      0,
    );
  const names = [
    'firings_total.*"up',
    'firings_total.*"down',
    'effect_duration_seconds_count.*"cancelled',
    'tokens.*"loads',
    'partition_up',
  ];
  expect(names.map(total)).toEqual([103, 1, 1, KEYS.length, 3]);
  for (const name of ['oldest_token_age_seconds.*"loads', 'commit_duration_seconds_sum'])
    expect(total(name)).toBeGreaterThan(0);
  expect(
    Object.keys(METRICS).filter(
      (name) => !/resident|disk|sql|_part_|history/.test(name) && !new RegExp(`^${name}(_sum)?{`, 'm').test(metrics),
    ),
  ).toEqual([]);
  expect(metrics).not.toMatch(/many|first/);

  const { partition } = await why('*');
  signal(
    ANSWERS.Partitions.parse(await api.get('/partitions')).partitions.find(({ name }) => name === partition).pid,
    'SIGSTOP',
  );
  const [silent, after] = await Promise.all([why('*'), fetch(`${url}/metrics`).then((answer) => answer.text())]);
  expect(silent.reasons).toMatchObject([{ is: 'down' }]);
  expect(after).toContain(`petrimesh_partition_up{net="yard",partition="${partition}"} 0`);
});

test('a claim hides its tokens, also across a restart, and loses none', async () => {
  const data = scratch();
  const first = await start('--data', data);
  await first.client.put(
    loads,
    range(5).map((n) => ({ key: 'a', tons: n + 1 })),
  );
  await first.api.rest();
  const claim = async ({ api }, body) => ANSWERS.Claim.parse((await api.post('/places/lifted/claims', body)).body);
  const [kept, given] = [await claim(first, { count: 2, for: '1h' }), await claim(first, { count: 2, for: '1h' })];
  const lapsed = await claim(first, { for: '1ms' });
  first.command.killAll();
  await first.command.ended;

  const second = await start('--data', data);
  const settle = async ({ id }, how) => (await second.api.post(`/places/lifted/claims/${id}/${how}`)).status;
  const again = await claim(second, { count: 9, for: '1h' });
  expect([kept, given, lapsed, again].map(({ tokens }) => tokens.map(({ tons }) => tons))).toEqual([
    [1, 2],
    [3, 4],
    [5],
    [5],
  ]);
  expect(await claim(second, {})).toMatchObject({ id: null, tokens: [] });
  const statuses = [];
  for (const [one, how] of [
    [kept, 'confirm'],
    [kept, 'confirm'],
    [kept, 'release'],
    [given, 'release'],
    [given, 'confirm'],
    [lapsed, 'confirm'],
    [again, 'confirm'],
  ])
    statuses.push(await settle(one, how));
  expect(statuses).toEqual([200, 200, 422, 200, 422, 422, 200]);
  expect((await second.client.values(lifted)).map(({ tons }) => tons)).toEqual([3, 4]);
  expect((await second.api.post('/places/loads/claims', {})).status).toBe(403);
});

test('put, tokens, export, marking and incidents, by command', async () => {
  const { url, api } = await served(yard);
  const run = (...args) => petrimesh([...args, '--url', url]);
  const csv = '\ufeffKey;Tons;note\r\n\r\nx;20;007\r\n"y;z";30;\r\nbad;-1;\u001b[2J\r\n';
  expect(await run('put', 'loads', scratchFile('loads.csv', csv))).toMatchObject({
    status: 0,
    stdout: 'Put 3 tokens.\n',
  });
  expect(await run('put', 'loads', scratchFile('l.jsonl', '{"key":1,"tons":40}\n\n{"key":2}'))).toMatchObject({
    status: 2,
    stderr: /l.jsonl, line 3: .*field 'tons'/,
  });
  await api.rest();
  const [marking, tokens, exported, incidents] = await Promise.all([
    run('marking'),
    run('tokens', 'loads', '--where', 'tons=30'),
    run('export', 'loads', '--key', 'x'),
    run('incidents'),
  ]);
  expect(marking.stdout).toMatch(/is stuck: .* 1 incident\.\n[\s\S]* loads +3\n/);
  expect(tokens.stdout).toMatch(/^Token.*\n\S+ +available +p1 +{"key":"y;z","tons":30}\n$/);
  expect(exported.stdout).toBe('{"key":"x","tons":20,"note":"007"}\n');
  const [, incident, token] = /^(\S+), in 'lift' on 'p1'.*\n.*cannot float: {2}\[2J.*\n {2}(\S+) in 'loads'/.exec(
    incidents.stdout,
  );
  expect(await run('incidents', 'release', incident, '--discard', token)).toMatchObject({ status: 0 });
  expect(await api.rest()).toMatchObject({ status: 'finished', places: { loads: 2 } });
});

test("simulate --from takes a net's marking, and its measured times and failures", async () => {
  const { url, api } = await served(yard);
  await api.put(
    'loads',
    range(40).map((i) => ({ key: i, tons: i % 4 === 0 ? 0 : 1 })),
  );
  await api.rest();
  await api.send('PUT', '/pauses');
  await api.put(
    'loads',
    range(80).map((i) => ({ key: i, tons: 1, restMs: 1000 })),
  );
  const predict = async (...more) =>
    (await petrimesh(['simulate', netFile('yard'), '--from', url, '--json', ...more])).json;
  const [now, later] = await Promise.all([
    predict('--keep', 'lifted'),
    predict('--keep', 'lifted', '--keep', 'cranes', '--set', 'cranes=4'),
  ]);
  // The scenario's own mock never fails, and takes an hour.
  expect([now.firings.lift, now.places.dropped > 8 && now.places.dropped < 35]).toEqual([80, true]);
  expect(now.virtualSeconds / later.virtualSeconds).toBeCloseTo(4, 0);
  expect(now.virtualSeconds).toBeLessThan(3600);
});
