/** Every route, with seeded requests that are near enough to right ones to get deep. Answers must fit the OpenAPI. */

import { compose } from 'petrimesh';
import { expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { Jobs } from '../../services/databuild/jobs/jobs.js';
import { databuildParts } from '../../services/databuild/net/net.js';
import yard from '../nets/yard.js';
import { served } from '../support/gateway.js';
import { ANSWERS, ROUTES } from '../support/routes.js';
import { range } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const REQUESTS = Number(process.env.REQUESTS ?? 2000);
const ODD = [
  ...[
    '',
    ' ',
    'a.b',
    '*',
    '>',
    '__proto__',
    'constructor',
    '😀',
    '\0',
    '\n',
    '%',
    '../x',
    '<b>',
    'x'.repeat(3000),
    '1e999',
    '-0',
    'null',
    '[]',
    '{"a":1}',
    'a=[',
    '9'.repeat(30),
  ],
  ...[
    0,
    -1,
    1.5,
    1e308,
    2 ** 53,
    null,
    true,
    [],
    {},
    [[[]]],
    { $bytes: '' },
    { length: 1e9 },
    ['\ud800'],
    JSON.parse('{"__proto__":{"a":1}}'),
  ],
];
const LIKELY = {
  name: ['loads', 'lifted', 'lifted', 'dropped', 'holds', 'cranes', 'p1', 'a/1'],
  key: ['a', 'b', 1],
  transition: ['lift', 'run', 'settle'],
  tokens: [
    [{ key: 'a', tons: 1 }],
    [{ key: 'b', tons: 0 }],
    [{ key: 1, tons: -1 }],
    [{ key: 'b', tons: 1, hang: true }],
    [{ most: 5 }],
  ],
  refs: [['a/1'], ['raw/1'], ['raw/2026-01-01..2026-01-09']],
  ...{
    where: ['tons=1'],
    limit: [1, 1000],
    count: [2],
    partition: ['p1'],
    for: ['1s'],
    ttl: ['1h'],
    sla: ['1s'],
    dataTime: ['2999-01-01'],
  },
  ...{
    cascade: [true],
    dryRun: [true],
    dedicated: [true],
    layout: [true],
    archives: [false],
    error: ['no'],
    status: ['active'],
    state: ['live'],
    prefix: ['a'],
    discard: [[]],
  },
};

test('no request gives a 500, a crash or a hang, and every answer is as described', FULL, async () => {
  const job = { name: 'a', match: /^a\//, command: ['true'], concurrency: 1, retries: 0, backoff: 0, timeout: 60_000 };
  const both = compose('both', [yard, databuildParts(new Jobs([job], [/^raw\//], '.')).net]);
  const { url, api, lines } = await served(both, { limits: { requestsPerSecond: 1e6 } });
  const random = new Random(Number(process.env.FIRST_SEED ?? 1));
  const [seen, succeeded] = [{ id: ['none'], cursor: ['none'] }, new Set()];
  const pick = (name) =>
    random.chance(0.12) ? random.pick(ODD) : random.pick(LIKELY[name] ?? seen[name]?.slice(-6) ?? ODD);
  const fields = (schema) =>
    [
      ...Object.keys(schema?.shape ?? {}).filter(() => random.chance(0.7)),
      ...(random.chance(0.04) ? ['other'] : []),
    ].map((name) => [name, pick(name)]);
  const text = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

  for (const _ of range(REQUESTS)) {
    const route = random.pick(ROUTES);
    const query = new URLSearchParams(fields(route.query).map(([name, value]) => [name, text(value)]));
    const path = `${route.path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(text(pick(name))))}?${query}`;
    const whole = JSON.stringify(random.chance(0.04) ? random.pick(ODD) : Object.fromEntries(fields(route.body)));
    const body = route.method === 'GET' ? undefined : random.chance(0.04) ? whole.slice(0, -1) : whole;
    const headers = {
      'content-type': 'application/json',
      ...(random.chance(0.2) && { 'idempotency-key': `k${random.integer(0, 9)}` }),
    };
    const response = await fetch(api.base + path, {
      method: route.method,
      headers,
      body,
      signal: AbortSignal.timeout(60_000),
    });
    const answer = await response.text();
    const asked = `${route.method} ${path.slice(0, 300)} ${body?.slice(0, 300)}: ${answer.slice(0, 300)}`;
    expect(response.status, asked).toBeLessThan(500);
    // A path with an empty part may be another route's.
    const shape = response.ok ? !/\/[/?]/.test(path) && ANSWERS[route.answers] : ANSWERS.Problem;
    if (shape) expect(shape.safeParse(JSON.parse(answer)).error, asked).toBeUndefined();
    if (response.ok) succeeded.add(route);
    if (response.ok && route.method === 'PUT' && route.path === '/pauses') await api.send('DELETE', path);
    seen.id.push(...Array.from(answer.matchAll(/"id":"([^"]+)"/g), ([, id]) => id).slice(0, 2));
    seen.cursor.push(...Array.from(answer.matchAll(/"next":"([^"]+)"/g), ([, cursor]) => cursor));
  }
  expect(lines.filter(({ err }) => err)).toEqual([]);
  // These need a cluster, or an id or a reply that chance seldom hits. Other tests have them.
  const failing = ROUTES.filter(
    (route) => !succeeded.has(route) && !/:id|pins|partitions\/|move|requests/.test(route.path),
  );
  expect(failing.map(({ path }) => path)).toEqual([]);

  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  const operations = Object.values(paths).flatMap((methods) => Object.values(methods));
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(ROUTES.length + 4);
});

test('a body that is too large or too deep is refused', async () => {
  const { api } = await served(yard, { limits: { requestBytes: 1_000_000 } });
  expect((await api.post('/places/loads/tokens', '['.repeat(900_000))).body).toMatchObject({
    status: 400,
    detail: /nested too deeply/,
  });
  expect((await api.put('loads', [{ key: 'a', tons: 1, note: '"[{\\'.repeat(1000) }])).status).toBe(200);
  expect((await api.put('loads', [{ key: 'x'.repeat(1_000_000) }])).status).toBe(413);
});

test('a number that would be rounded is refused, and the same digits in a string are not', async () => {
  const { api } = await served(yard);
  const put = (key) => api.post('/places/loads/tokens', `{"tokens": [{"key": ${key}, "tons": 0.30000000000000004}]}`);
  expect((await put('12345678901234567891')).body).toMatchObject({ status: 400, detail: /byte 20.*as a string/ });
  expect((await put(`"${'\\"'.repeat(1_000_000)}12345678901234567891"`)).status).toBe(200);
});
