/** `npm run bench:verify`: the verifier beside Spin, and the simulator beside a real crawl. It needs `spin` and `gcc`. */
import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { demoWeb } from '../support/applications/web.js';
import { netFile, petrimesh } from '../support/command.js';
import { largeModels, modelFile } from '../support/contest.js';
import { range, scratch, scratchFile } from '../support/scratch.js';
import { withChannels, withCounters } from './promela.js';

const ROUNDS = 3;
const LONG = { timeout: 900_000 };

const sets = (values) => Object.entries(values).flatMap(([name, value]) => ['--set', `${name}=${value}`]);
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const spread = (numbers) =>
  `${Math.round(median(numbers))} (${numbers
    .map(Math.round)
    .sort((a, b) => a - b)
    .join(', ')})`;

test('Kanban-PT-00005, by Spin and by verify in turn', LONG, async () => {
  const [file, cwd] = [modelFile('Kanban-PT-00005'), scratch()];
  writeFileSync(join(cwd, 'net.pml'), withCounters(file, 5));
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

/** Spin with its partial-order reduction, which is its default, within 30 s and 2 GiB. Compiling is not timed. */
function reducedBySpin(promela) {
  const cwd = scratch();
  writeFileSync(join(cwd, 'net.pml'), promela);
  execFileSync('spin', ['-a', 'net.pml'], { cwd });
  const flags = ['-O2', '-w', '-DSAFETY', '-DNOFAIR', '-DMEMLIM=2048', '-DVECTORSZ=4096'];
  execFileSync('gcc', [...flags, '-o', 'pan', 'pan.c'], { cwd });
  // On SIGINT it prints its figures so far.
  const { stdout } = spawnSync('timeout', ['-s', 'INT', '30', './pan', '-m10000000', '-w24', '-n'], {
    cwd,
    encoding: 'utf8',
  });
  expect(stdout).toMatch(/\+ Partial Order Reduction/);
  const deadlock = /pan:1: invalid end state/.test(stdout);
  if (!deadlock) expect(stdout).toMatch(/errors: 0/);
  const decided = deadlock || !/Search not completed|max search depth too small/.test(stdout);
  const figure = (pattern) => Number(pattern.exec(stdout)[1]);
  return {
    deadlock: decided ? deadlock : 'undecided',
    states: figure(/([\d.e+]+) states, stored/),
    seconds: figure(/elapsed time ([\d.e+]+)/),
  };
}

async function reducedByVerify(file) {
  const { complete, deadlock, states, seconds } = (await petrimesh(['verify', file, '--reduce', '--json'])).json;
  return { deadlock: complete ? deadlock : 'undecided', states, seconds };
}

// The number is the most tokens in a place, which Spin must be told.
test.each([
  ['Kanban-PT-00005', 5],
  ['FMS-PT-00005', 5],
  ['CircularTrains-PT-024', 2],
  ['CircularTrains-PT-048', 2],
  ['Philosophers-PT-000100', 1],
])('%s, reduced by Spin and by verify', LONG, async (model, bound) => {
  const file = largeModels().find((large) => large.model === model)?.file ?? modelFile(model);
  const results = {
    'verify --reduce': await reducedByVerify(file),
    'Spin, counters': reducedBySpin(withCounters(file, bound)),
    'Spin, channels': reducedBySpin(withChannels(file, bound)),
  };
  console.table(results);
  for (const { deadlock } of Object.values(results)) {
    expect([results['verify --reduce'].deadlock, 'undecided']).toContain(deadlock);
  }
});

test('the large models, reduced by verify', LONG, async () => {
  const results = {};
  for (const { model, file, deadlock } of largeModels()) {
    results[model] = await reducedByVerify(file);
    expect(results[model].deadlock).toBe(deadlock);
  }
  console.table(results);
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
