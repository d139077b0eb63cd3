/** `npm run bench [-- SUITE…]`, with a pattern in `TRIALS` for only some of them. Trials take turns, each in a new process, and one that did not do its work fails the run. */
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { natsProgram, program } from './support/servers.js';
import { median } from './support/statistics.js';

const SUITES = [
  'decisions',
  'postgres',
  'history',
  'chain',
  'parts',
  'partitions',
  'crawl',
  'restart',
  'takeover',
  'disk',
  'stores',
  'latency',
  'bank',
  'start-up',
  'traffic',
  'lines',
];
const REPEATS = Number(process.env.REPEATS ?? 3);
const TRIAL = fileURLToPath(new URL('support/trial.js', import.meta.url));
const TRIAL_MS = 6 * 3_600_000;

const chosen = process.argv.length > 2 ? process.argv.slice(2) : SUITES;
if (chosen.some((suite) => !SUITES.includes(suite)) || !(Number.isInteger(REPEATS) && REPEATS > 0)) {
  console.error(`Choose suites among: ${SUITES.join(', ')}. REPEATS must be a whole number above 0.`);
  process.exit(2);
}

const output = (file, ...args) =>
  execFileSync(file, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], timeout: TRIAL_MS });
const shown = (number) => number.toLocaleString('en', { maximumSignificantDigits: 3 });
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

function printTable(rows) {
  const columns = Object.keys(rows[0]);
  const lines = [columns, columns.map(() => '---'), ...rows.map(Object.values)];
  console.log(`\n${lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n')}`);
}

/** By trial and figure: a value for each round. */
function measure(suite, names, rounds) {
  const results = Object.fromEntries(names.map((name) => [name, {}]));
  for (let round = 1; round <= rounds; round++) {
    for (const name of names) {
      const figures = JSON.parse(output(process.execPath, '--expose-gc', TRIAL, suite, name));
      console.error(`${suite} ${round}/${rounds}: ${name}`, JSON.stringify(mapValues(figures, shown)));
      for (const [figure, value] of Object.entries(figures))
        results[name][figure] = [...(results[name][figure] ?? []), value];
    }
  }
  return results;
}

const servers = [
  await natsProgram(),
  ...(chosen.includes('decisions')
    ? ['postgres', 'redis-server']
    : chosen.some((suite) => ['bank', 'postgres', 'latency'].includes(suite))
      ? ['postgres']
      : []
  ).map(program),
];
console.log(`Node ${process.versions.node}, ${cpus().length} x ${cpus()[0].model}, medians of ${REPEATS}`);
for (const server of servers) console.log(output(server, '--version').trim());

const verdicts = [];
for (const suite of chosen) {
  const { trials, goals, rounds = REPEATS } = await import(`./suites/${suite}.js`);
  const names = Object.keys(trials).filter((name) => name.match(process.env.TRIALS ?? ''));
  const results = measure(suite, names, rounds);
  printTable(
    Object.entries(results).flatMap(([name, figures]) =>
      Object.entries(figures).map(([figure, values]) => ({
        [suite]: name,
        figure,
        median: shown(median(values)),
        range: `${shown(Math.min(...values))} to ${shown(Math.max(...values))}`,
      })),
    ),
  );
  for (const { what, is, least, most } of goals?.(mapValues(results, (figures) => mapValues(figures, median))) ?? []) {
    // `TRIALS` may have left out what the goal is about.
    if (!Number.isFinite(is)) continue;
    const [goal, met] = most === undefined ? [`≥ ${shown(least)}`, is >= least] : [`≤ ${shown(most)}`, is <= most];
    verdicts.push({ what, measured: shown(is), goal, met: met ? 'yes' : 'NO' });
  }
}
if (verdicts.length > 0) printTable(verdicts);
