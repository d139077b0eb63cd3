/** `check`, `verify`, `simulate` and `draw` as commands. */

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { hasBrowser, openPage } from '../support/browser.js';
import { Command, netFile, petrimesh } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const [SCHEDULER, FEDERATION] = [netFile('scheduler'), netFile('federation')];
const AWKWARD = '<img src=x onerror=alert(1)> & "\\N" `[a|b]` {#1;} %%';
const awkwardNet = () =>
  scratchFile(
    'awkward.ts',
    `import { after, net, place, scenario, tokens, transition } from 'petrimesh';
    import { z } from 'zod';
    const name = ${JSON.stringify(AWKWARD)};
    const [from, to] = [name, '__proto__'].map((each) => place(each, z.object({ [name]: z.number() }), { key: name }));
    const go = transition(name).take('x', from).guard(name, () => true).branch({ [name]: { to }, other: {} }, ({ x }, context) => context.to[name]({ to: x }));
    export const run = scenario({ ms: 5 }, ({ ms }) => ({
      net: net(name, { transitions: [go] }), marking: [tokens(from, [after(ms, { [name]: 1 })])], invariants: { [name]: () => false },
    }));`,
  );

test('verify prints the fields that scripts rely on, and its traces replay until the net is mended', async () => {
  const fields = {
    complete: true,
    states: 5425,
    edges: 42_620,
    deadMarkings: 1,
    deadlock: false,
    live: false,
    violations: [],
  };
  expect(await petrimesh(['verify', SCHEDULER, '--scenario', 'crawl', '--json'])).toMatchObject({
    status: 0,
    json: fields,
  });

  const report = join(scratch(), 'report.json');
  const reversed = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).reverse()) : value;
  const failed = await petrimesh(['verify', FEDERATION, '--set', 'units=1', '-o', report]);
  expect(failed).toMatchObject({ status: 1, stdout: expect.stringMatching(/^Failed[\s\S]*4\. deliver fires/) });
  writeFileSync(
    report,
    `\ufeff${JSON.stringify(JSON.parse(readFileSync(report, 'utf8')), reversed, 2).replaceAll('\n', '\r\n')}`,
  );
  const replay = (...flags) => petrimesh(['simulate', FEDERATION, '--replay', report, '--json', ...flags]);
  expect(await replay()).toMatchObject({
    status: 1,
    json: { violations: [{ name: 'deadlock', trace: { length: 4 } }] },
  });
  expect(await replay('--set', 'units=2')).toMatchObject({ status: 0, json: { violations: [] } });
});

test('at a limit, or at Ctrl-C, verify shows its progress and says that it is incomplete', FULL, async () => {
  const large = ['verify', SCHEDULER, '--set', 'targets=12'];
  const { status, stdout } = await petrimesh([...large, '--max-states', 1000]);
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/^Incomplete: .*at least[\s\S]*limit of 1,000 states.*Random walks/),
  ]);
  expect(stdout).not.toMatch(/passed/i);
  const command = new Command([...large, '--max-states', 1e9, '--json']);
  await command.says(/[\d,]+ states, [\d,]+ to look at/);
  expect(await command.interrupt()).toMatchObject({
    status: 130,
    json: { complete: false, limit: 'It was interrupted.' },
  });
});

test.each([
  ['a token that grows', "take('x', p).put({ p }, ({ x }) => ({ p: { ...x, text: x.text + 'x'.repeat(2000) } }))", 1],
  ['a large batch', "take('x', q, { count: { max: 500, wait: 0 } }).put({}, () => ({}))", 500],
  ['a large join', "take('x', p).take('y', q, { on: { text: 'x.text' } }).put({}, () => ({}))", 10_000],
])('%s meets a limit, and not the end of a small heap', FULL, async (_, arcs, count) => {
  const file = scratchFile(
    'large.ts',
    `import { net, place, tokens, transition } from 'petrimesh';
    import { z } from 'zod';
    const [p, q] = ['p', 'q'].map((name) => place(name, z.object({ text: z.string() })));
    const all = Array.from({ length: ${count} }, (_, i) => ({ text: String(i) }));
    export default net('n', { transitions: [transition('t').${arcs}], initial: [tokens(p, all), tokens(q, all)] });`,
  );
  const env = { NODE_OPTIONS: '--max-old-space-size=300' };
  expect(await petrimesh(['verify', file, '--json'], { env })).toMatchObject({ status: 1, json: { complete: false } });
});

test('simulate prints the fields that scripts rely on, and compares several values', async () => {
  const { status, json } = await petrimesh([
    'simulate',
    SCHEDULER,
    '--scenario',
    'crawl',
    '--seed',
    7,
    '--for',
    '24h',
    '--json',
  ]);
  expect([status, json.violations, json.places.fetched + json.firings.give_up, json.virtualSeconds > 0]).toEqual([
    0,
    [],
    4,
    true,
  ]);
  const { stdout } = await petrimesh([
    'simulate',
    SCHEDULER,
    '--set',
    'proxies=1,2',
    '--set',
    'gapMs=5',
    '--set',
    'gapMs=9',
  ]);
  expect(stdout).toMatch(
    /proxies=1 gapMs=5 +proxies=1 gapMs=9 +proxies=2 gapMs=5 +proxies=2 gapMs=9\nVirtual time .* ± /,
  );
});

test('draw shows keys, guards and arcs across partitions, in each format', async () => {
  const cwd = scratch();
  for (const name of ['net.svg', 'net.DOT', 'net.mmd']) await petrimesh(['draw', netFile('bank'), '-o', name], { cwd });
  const [svg, dot, mermaid] = ['net.svg', 'net.DOT', 'net.mmd'].map((name) => readFileSync(join(cwd, name), 'utf8'));
  for (const text of [svg, dot, mermaid]) expect(text).toMatch(/key: order\.from[\s\S]*funds cover it/);
  expect(svg).toMatch(/^<svg[\s\S]*stroke-dasharray/);
  expect(dot.match(/.*style=dashed/g)).toEqual([
    expect.stringContaining('id = order.to'),
    expect.stringContaining('payee'),
  ]);
  expect(mermaid).toMatch(/-\.->\|"payee<br\/>id = order\.to"/);
});

describe.runIf(hasBrowser)('in a browser', FULL, () => {
  test.each([
    ['a report', ['simulate'], 'report.html'],
    ['a comparison', ['simulate', '--set', 'ms=5,10'], 'report.html'],
    ['a drawing', ['draw'], 'net.svg'],
  ])('%s loads nothing, and shows names as text', async (_, [command, ...flags], name) => {
    const out = join(scratch(), name);
    await petrimesh([command, awkwardNet(), '-o', out, ...flags]);
    const { page, requests, errors } = await openPage(pathToFileURL(out).href);
    const texts = await page.evaluate(() =>
      Array.from(document.querySelectorAll('text, td, figcaption'), (each) => each.textContent),
    );
    expect(texts).toEqual(expect.arrayContaining([AWKWARD, `[${AWKWARD}]`, '__proto__']));
    expect(texts.join()).not.toMatch(/NaN|undefined/);
    expect([await page.locator('img, script, parsererror').count(), requests.length, errors]).toEqual([0, 1, []]);
    expect((await page.locator('figure path[stroke-width]').count()) > 0).toBe(command === 'simulate');
  });
});

test.each([
  [['verify', 'none.pnml'], /Cannot read none.pnml/],
  [['verify', () => scratchFile('bad.pnml', '<pnml>\n<net>')], /bad.pnml: Line 2: the XML is broken/],
  [['verify', 'x.pnml', '--set', 'a=1'], /has no scenarios/],
  [['verify', SCHEDULER, '--net', 'default'], /no mock for the effect of 'scrape_target'/],
  [['verify', SCHEDULER, '--max-memory', '12'], /Give a size such as/],
  [['verify', SCHEDULER, '-o', 'no/folder.json'], /Cannot write no\/folder.json/],
  [['check', () => scratchFile('net.pnml', '')], /PNML, which only verify reads/],
  [['simulate', SCHEDULER, '--set', 'proxies=1,two'], /'proxies' must be a number/],
  [
    ['simulate', SCHEDULER, '--replay', () => scratchFile('r.json', '{"format": 2}')],
    /no report of verify \(format: this release reads format 1/,
  ],
  [['simulate', FEDERATION, '--net', 'shop'], /imports from 'warehouse'.*compose/],
  [['draw', SCHEDULER, '-o', 'net.png'], /names no format/],
])('%j is refused', async (args, message) => {
  const cwd = scratch();
  const { status, stdout, stderr } = await petrimesh(
    args.map((arg) => (typeof arg === 'function' ? arg() : arg)),
    { cwd },
  );
  expect([status, stdout, stderr]).toEqual([2, '', expect.stringMatching(message)]);
  expect(existsSync(join(cwd, 'net.png'))).toBe(false);
});
