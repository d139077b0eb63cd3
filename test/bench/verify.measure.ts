/** `npm run bench:verify`: the verifier beside Spin, and the simulator beside a real crawl. It needs `spin` and `gcc`. */
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readPnml } from '../../libs/verify/pnml/read.js';
import { Unfolding } from '../../libs/verify/pnml/unfold.js';
import { demoWeb } from '../support/applications/web.js';
import { netFile, petrimesh } from '../support/command.js';
import { modelFile } from '../support/contest.js';
import { range, scratch, scratchFile } from '../support/scratch.js';

const ROUNDS = 3;
const LONG = { timeout: 900_000 };

const sets = (values) => Object.entries(values).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const spread = (numbers) =>
  `${Math.round(median(numbers))} (${numbers
    .map(Math.round)
    .sort((a, b) => a - b)
    .join(', ')})`;

/** Each place is a counter of three bits, and each transition one indivisible step. */
function promelaOf(file) {
  const { counters, steps, initial } = new Unfolding(readPnml(readFileSync(file)));
  const pairs = (list) => range(list.length / 2).map((i) => list.slice(2 * i, 2 * i + 2));
  const counts = new Map(pairs(initial));
  const options = steps.map(({ needs, changes }) => {
    const guard = pairs(needs).map(([p, n]) => `p${p} >= ${n}`);
    return `:: d_step { ${guard.join(' && ')} -> ${pairs(changes)
      .map(([p, n]) => `p${p} = p${p} + (${n})`)
      .join('; ')} }`;
  });
  const places = counters.map((_, p) => `unsigned p${p} : 3 = ${counts.get(p) ?? 0};`);
  return [...places, 'active proctype net() {', 'do', ...options, 'od }', ''].join('\n');
}

test('Kanban-PT-00005, by Spin and by verify in turn', LONG, async () => {
  const [file, cwd] = [modelFile('Kanban-PT-00005'), scratch()];
  writeFileSync(join(cwd, 'net.pml'), promelaOf(file));
  execFileSync('spin', ['-a', 'net.pml'], { cwd });
  execFileSync('gcc', ['-O2', '-w', '-DBFS', '-DSAFETY', '-DNOREDUCE', '-DNOFAIR', '-DNOCOMP', '-o', 'pan', 'pan.c'], {
    cwd,
  });
  const [spin, ours, withLiveness] = [[], [], []];
  const bytes = {};
  for (const _ of range(ROUNDS)) {
    const said = execFileSync('./pan', ['-w23'], { cwd, encoding: 'utf8' });
    const figure = (pattern) => Number(pattern.exec(said)[1]);
    const states = figure(/(\d+) states, stored/);
    spin.push(states / figure(/elapsed time ([\d.]+)/));
    bytes.Spin = (figure(/([\d.]+)\s+memory usage/) * 2 ** 20) / states;
    for (const [name, rates, flags] of [
      ['verify --no-liveness', ours, ['--no-liveness']],
      ['verify', withLiveness, []],
    ]) {
      const { json } = await petrimesh(['verify', file, '--json', ...flags]);
      expect(json).toMatchObject({ complete: true, states });
      rates.push(states / json.seconds);
      bytes[name] = json.bytes / states;
    }
  }
  console.table(
    Object.entries(bytes).map(([name, each], i) => ({
      name,
      'states/s': spread([spin, ours, withLiveness][i]),
      'bytes a state': Math.round(each),
    })),
  );
  console.log(`${Math.round((100 * median(ours)) / median(spin))}% of Spin's rate; the goal is 50%`);
});

test('scheduler.ts with 3 domains, 2 proxies and 7 targets', LONG, async () => {
  const runs = [];
  for (const _ of range(ROUNDS))
    runs.push((await petrimesh(['verify', netFile('scheduler'), '--json', ...sets({ domains: 3, targets: 7 })])).json);
  const [{ passed, states, edges }] = runs;
  console.table({ states, edges, 'states/s': spread(runs.map(({ seconds }) => states / seconds)) });
  expect(passed).toBe(true);
});

test("a day's crawl of a million fetches", LONG, async () => {
  const began = performance.now();
  const sizes = sets({ targets: 901_000, domains: 1000, proxies: 8, gapMs: 83_000 });
  const { json } = await petrimesh(['simulate', netFile('scheduler'), '--json', ...sizes]);
  const seconds = Math.round((performance.now() - began) / 100) / 10;
  console.table({ fetches: json.firings.scrape_target, 'virtual hours': json.virtualSeconds / 3600, seconds });
  expect(json).toMatchObject({ status: 'finished', violations: [] });
});

test.each([
  ['delay', { hosts: 12, pagesPerHost: 40, proxies: 6, latencyMs: 30 }, 200],
  ['proxies', { hosts: 12, pagesPerHost: 40, proxies: 4, latencyMs: 100 }, 100],
])('a crawl that its %s limits, predicted and real', LONG, async (_, web, delayMs) => {
  const { json: predicted } = await petrimesh([
    'simulate',
    'crawler',
    '--json',
    ...sets({ ...web, delayMs, odd: true, attempts: 4 }),
  ]);
  const { seeds, proxies, visits } = await demoWeb(web);
  const flags = [
    '--proxies',
    scratchFile('proxies.txt', proxies.join('\n')),
    '--delay',
    `${delayMs}ms`,
    '--backoff',
    '250ms',
  ];
  const { json: real } = await petrimesh(['crawl', ...seeds, ...flags, '--allow-private', '--json', '--port', 0]);
  const error = `${Math.round(1000 * (predicted.virtualSeconds / real.seconds - 1)) / 10}%`;
  console.table({
    predicted: predicted.virtualSeconds,
    real: real.seconds,
    error,
    bottleneck: predicted.bottleneck?.name,
  });
  expect([predicted.firings.fetch, predicted.places.stored]).toEqual([visits.length, real.pages]);
});
