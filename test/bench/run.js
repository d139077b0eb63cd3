/** `npm run bench`: decisions/s of test/nets/scheduler.ts. Contenders take turns, each in a new process. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { FAILURE_RATE, LARGE, MAX_ATTEMPTS, USUAL } from './workload.js';

const REPEATS = Number(process.env.REPEATS ?? 5);
const CONTENDER = fileURLToPath(new URL('contender.js', import.meta.url));

const runs = [
  ['hand-written', USUAL],
  ['memory', USUAL],
  ['SQLite', USUAL],
  ['JetStream', USUAL],
  ['hand-written', LARGE],
  ['memory', LARGE],
].map(([name, size]) => ({ name, size, rates: [] }));

function contend(name, size) {
  const options = { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] };
  return JSON.parse(execFileSync(process.execPath, ['--expose-gc', CONTENDER, name, JSON.stringify(size)], options));
}

/** Every target was fetched or given up on, and every failure was logged. */
function checkWork({ decisions, fetched, logged }, { targets }) {
  assert.equal(logged, decisions - fetched + (targets - fetched));
  assert.ok(Math.abs((decisions - fetched) / decisions - FAILURE_RATE) < 0.01);
  assert.ok(targets - fetched < 2 * targets * FAILURE_RATE ** MAX_ATTEMPTS);
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const whole = (number) => Math.round(number).toLocaleString('en');

console.log(`Node ${process.versions.node}, ${cpus().length} x ${cpus()[0].model}, median of ${REPEATS}`);
for (let repeat = 1; repeat <= REPEATS; repeat++) {
  console.error(`round ${repeat} of ${REPEATS}`);
  for (const { name, size, rates } of runs) {
    const result = contend(name, size);
    checkWork(result, size);
    rates.push(result.decisions / result.seconds);
  }
}
console.table(
  runs.map(({ name, size, rates }) => ({
    scheduler: name,
    targets: whole(size.targets),
    domains: whole(size.domains),
    'decisions/s': whole(median(rates)),
    range: `${whole(Math.min(...rates))} to ${whole(Math.max(...rates))}`,
  })),
);

const [hand, memory, , , handLarge, large] = runs.map(({ rates }) => median(rates));
const [bytes, bytesLarge] = [USUAL, LARGE].map((size) => contend('footprint', size).bytes);
const percent = (share) => `${Math.round(share * 100)}%`;
const goal = (what, measured, target, met) => ({ what, measured, target, met });
console.table([
  goal('in memory, of hand-written', percent(memory / hand), '20% or more', memory / hand >= 0.2),
  goal('the same with 1,000,000 targets', percent(large / handLarge), '14% or more', large / handLarge >= 0.14),
  goal('1,000,000 targets, of the rate with 50,000', percent(large / memory), '70% or more', large / memory >= 0.7),
  goal('bytes a waiting target, of 50,000', whole(bytes), '500 or fewer', bytes <= 500),
  goal('bytes a waiting target, of 1,000,000', whole(bytesLarge), '500 or fewer', bytesLarge <= 500),
]);
