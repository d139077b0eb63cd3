/** The two examples of docs/examples. */
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { mock } from 'petrimesh';
import { run } from 'petrimesh/run';
import { check, simulate, testNet, verify } from 'petrimesh/verify';
import { expect, onTestFinished, test, vi } from 'vitest';
import llm, { answers, asks, call, cancels } from '../../docs/examples/llm-gateway.js';
import shop, { approvals, charge, orders, refund, results, stock, webhooks } from '../../docs/examples/order-saga.js';
import { gateway, saga } from '../../docs/examples/scenarios.js';
import { ROOT } from '../support/command.js';
import { project } from '../support/project.js';
import { range } from '../support/scratch.js';

/** Runs a net whose effects call a real server, which `answer` plays. */
async function withService(net, variable, answer) {
  const calls = [];
  const server = createServer(async (request, response) => {
    calls.push({ ...(await json(request)), headers: request.headers });
    const [status, body = {}, headers = {}] = answer(calls.at(-1), calls.length);
    response.writeHead(status, headers).end(JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  vi.stubEnv(variable, `http://127.0.0.1:${server.address().port}`);
  const running = await run(net);
  onTestFinished(() => running.stop().then(() => server.close().closeAllConnections()));
  return { running, calls };
}

test.each([
  ['llm-gateway', 45],
  ['order-saga', 60],
])('%s has at most %i lines beside its imports', (name, most) => {
  const lines = readFileSync(`${ROOT}docs/examples/${name}.ts`, 'utf8').trim().split('\n');
  expect(lines.filter((line) => !/^(import|\/\/)/.test(line)).length).toBeLessThanOrEqual(most);
});

test('they compile against the package', () => {
  const cwd = project();
  cpSync(`${ROOT}docs/examples`, cwd, { recursive: true });
  const flags = '--strict --module nodenext --skipLibCheck --types node --noEmit scenarios.ts order-table.ts'.split(
    ' ',
  );
  expect(spawnSync(`${ROOT}node_modules/.bin/tsc`, flags, { cwd, encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});

test('the gateway rests a key after a 429, falls back, and answers the caller', async () => {
  vi.stubEnv('FIRST_KEY', 'one').stubEnv('SECOND_KEY', 'two');
  const { running, calls } = await withService(llm, 'LLM_URL', ({ model }, n) =>
    model === 'fallback' ? [200, { text: 'Hi', tokens: 5 }] : n === 1 ? [429, {}, { 'retry-after': '1' }] : [503],
  );
  const ask = { id: 'a', tenant: 't', prompt: 'Hello', maxTokens: 10 };
  expect(await running.request(asks, ask, { reply: answers, on: 'id' })).toEqual({ id: 'a', text: 'Hi' });
  expect(calls.map(({ model }) => model)).toEqual(['large', 'large', 'fallback']);
});

test('the gateway shares its keys by weight, cancels, and refuses what is over budget', async () => {
  const running = await testNet(llm, {
    partitions: 3,
    mocks: [mock(call, () => [{ value: { text: 'Hi', unused: 0 }, takes: '1s' }])],
  });
  const asksOf = (tenant, count, maxTokens) =>
    range(count).map((i) => ({ id: `${tenant} ${i}`, tenant, prompt: '', maxTokens }));
  await running.put(asks, [...asksOf('free', 400, 10), ...asksOf('pro-1', 600, 10)]);
  await running.put(cancels, [{ id: 'free 399' }]);
  await running.advance('290s');
  const served = (await running.values(answers)).filter(({ text }) => text);
  expect(served).toHaveLength(600);
  expect(served.filter(({ id }) => id.startsWith('pro')).length / 450).toBeCloseTo(1, 0.7);
  await running.put(asks, asksOf('big', 12, 90_000));
  await running.advance('1h');
  expect((await running.values(answers)).flatMap(({ error }) => error ?? []).sort()).toEqual([
    'cancelled',
    'over budget',
  ]);
});

test('the saga charges under one idempotency key, and ends with its webhook', async () => {
  const { running, calls } = await withService(shop, 'PAYMENTS_URL', (_, n) => [n === 1 ? 503 : 200]);
  await running.put(stock, [{ sku: 'nut', count: 3 }]);
  await running.put(webhooks, [{ id: 'a', ok: true }]);
  const order = { id: 'a', lines: { nut: 2 }, cents: 5 };
  expect(await running.request(orders, order, { reply: results, on: 'id' })).toMatchObject({ status: 'paid' });
  expect([calls.length, new Set(calls.map(({ headers }) => headers['idempotency-key'])).size]).toEqual([2, 1]);
});

test('the saga undoes what is not approved, and what has no webhook after 30 minutes', async () => {
  const running = await testNet(shop, {
    partitions: 3,
    mocks: [charge, refund].map((each) => mock(each, () => [{ value: undefined }])),
  });
  const statuses = async () =>
    Object.fromEntries((await running.values(results)).map(({ id, status }) => [id, status]));
  await running.put(
    stock,
    ['nut', 'bolt'].map((sku) => ({ sku, count: 2 })),
  );
  await running.put(
    orders,
    [
      ['silent', 1, 5],
      ['large', 1, 1e6],
      ['greedy', 3, 5],
    ].map(([id, bolt, cents]) => ({ id, lines: { nut: 1, bolt }, cents })),
  );
  await running.put(approvals, [{ id: 'large', ok: false }]);
  await running.advance('29m');
  expect(await statuses()).toEqual({ large: 'not approved' });
  await running.advance('32m');
  expect(await statuses()).toEqual({ large: 'not approved', silent: 'refunded', greedy: 'sold out' });
  expect((await running.values(stock)).map(({ count }) => count)).toEqual([2, 2]);
});

test.each([
  ['gateway', gateway, { size: 60, tenants: 3 }],
  ['saga', saga, { size: 30, count: 20 }],
])('the %s is checked, verified, and simulated with faults', async (_, subject, set) => {
  expect(check(subject).warnings).toEqual([]);
  expect(await verify(subject)).toMatchObject({ complete: true, violations: [] });
  for (const options of [{}, { partitions: 3, faults: true }])
    expect(await simulate(subject, { set, ...options })).toMatchObject({ status: 'finished', violations: [] });
});
