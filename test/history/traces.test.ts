/** Spans reach an OTLP receiver on a real socket, from OpenTelemetry's own exporter. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { validTraceparent } from '../../libs/partition/stored/origin.js';
import { Api } from '../support/api.js';
import { Command, netFile, petrimesh, ROOT } from '../support/command.js';
import { range, scratch, scratchFile } from '../support/scratch.js';

const traceId = (n) => String(n + 1).repeat(32);
const CALLER = 'c'.repeat(16);
const header = (n, flags = '01') => ({ traceparent: `00-${traceId(n)}-${CALLER}-${flags}` });

async function receiver() {
  const spans = [];
  const server = createServer(async (request, response) => {
    for (const { resource, scopeSpans } of (await json(request)).resourceSpans)
      spans.push(...scopeSpans.flatMap((scope) => scope.spans.map((span) => ({ ...span, resource }))));
    response.end('{}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = `http://127.0.0.1:${server.address().port}`;
  return { spans, env: { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json' } };
}

test('a traceparent follows its tokens through tries, partitions, a delay and a restart, and a join links the other', async () => {
  const { spans, env } = await receiver();
  const data = scratch();
  const start = async () => {
    const command = new Command(['run', netFile('traced'), '--data', data, '--partitions', 2, '--port', 0], { env });
    return Object.assign(new Api(await command.url(), 'traced'), { command });
  };
  const first = await start();
  for (const n of range(4))
    await first.post(
      '/places/jobs/tokens',
      { tokens: [{ id: `j${n}`, next: `k${n}` }] },
      header(n, n === 3 ? '00' : '01'),
    );
  await first.rest();
  await first.command.interrupt();
  const second = await start();
  await second.post('/places/replies/tokens', { tokens: range(4).map((n) => ({ next: `k${n}` })) }, header(8));
  await second.rest();
  await second.command.interrupt();

  for (const n of range(3)) {
    const named = (name) => spans.filter((span) => span.traceId === traceId(n) && span.name === name);
    const tries = named('fetch');
    expect(tries).toMatchObject([
      { parentSpanId: CALLER, status: { code: 2, message: 'It broke' }, links: [] },
      { parentSpanId: CALLER, status: { code: 0 }, links: [] },
    ]);
    expect(named('GET').map(({ parentSpanId }) => parentSpanId)).toEqual(tries.map(({ spanId }) => spanId));
    expect(named('join')).toMatchObject([
      { parentSpanId: tries[1].spanId, links: [{ traceId: traceId(8), spanId: CALLER }] },
    ]);
  }
  // The fourth was not sampled.
  expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set(range(3).map(traceId)));
  expect(JSON.stringify(spans[0].resource)).toMatch(/"service.name","value":\{"stringValue":"petrimesh"/);
});

test("run() uses the program's own SDK, and a put carries the caller's span", async () => {
  const { spans, env } = await receiver();
  const program = scratchFile(
    'program.ts',
    `import { trace } from '${ROOT}node_modules/@opentelemetry/api';
    import { NodeSDK } from '${ROOT}node_modules/@opentelemetry/sdk-node';
    import { run } from '${ROOT}dist/services/worker/index.js';
    import net, { jobs } from '${netFile('traced')}';
    new NodeSDK({ metricReaders: [], logRecordProcessors: [] }).start();
    const running = await run(net);
    await trace.getTracer('test').startActiveSpan('request', (span) => running.put(jobs, [{ id: 'a', next: 'b' }]).then(() => span.end()));
    await running.settled();
    await running.stop();`,
  );
  await new Command([program], { program: [process.execPath, `${ROOT}node_modules/.bin/jiti`], env }).ended;
  const request = spans.find(({ name }) => name === 'request');
  expect(spans.filter(({ name }) => name === 'fetch').map(({ parentSpanId }) => parentSpanId)).toEqual([
    request.spanId,
    request.spanId,
  ]);
});

test('unconfigured, nothing of OpenTelemetry is loaded', async () => {
  const loads = async (env) => {
    const args = ['run', netFile('bank'), '--scenario', 'ring', '--until-finished', '--port', 0];
    const { stderr, status } = await petrimesh(args, { env: { NODE_DEBUG: 'module', ...env } });
    return [status, stderr.includes('@opentelemetry')];
  };
  expect([await loads({}), await loads({ OTEL_TRACES_EXPORTER: 'console' })]).toEqual([
    [0, false],
    [0, true],
  ]);
});

test('a traceparent that is not valid is ignored', () => {
  const valid = header(0).traceparent;
  const wrong = [
    undefined,
    '',
    `${valid}-more`,
    valid.toUpperCase(),
    valid.replace('00', 'ff'),
    valid.replaceAll('c', '0'),
    `${valid} x`,
  ];
  expect(wrong.map(validTraceparent)).toEqual(wrong.map(() => undefined));
  expect([valid, `01${valid.slice(2)}-more`].map(validTraceparent)).toEqual([valid, valid]);
});
