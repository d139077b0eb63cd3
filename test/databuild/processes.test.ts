/** Processes that leave a run's group, as everything under GNU `timeout` does. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Jobs } from '../../services/databuild/jobs/jobs.js';
import { isAlive, ROOT, signal } from '../support/command.js';
import { eventually, scratch } from '../support/scratch.js';

// The orphan killer is a program beside it, and so has to be the built one.
const { Runner } = await import(`${ROOT}dist/services/databuild/jobs/runner.js`);

async function strayOf(ending) {
  const [folder, controller] = [scratch(), new AbortController()];
  const script = `setsid sh -c 'echo $$ > new; mv new pid; exec sleep 60' >/dev/null 2>&1 & until [ -e pid ]; do sleep 0.01; done; ${ending}`;
  const runner = new Runner(new Jobs([{ name: 'a', command: ['sh', '-c', script] }], [], folder));
  const ended = runner.run({ run: crypto.randomUUID(), job: 'a', refs: ['a/1'] }, controller.signal);
  await eventually('it had left the group', () => existsSync(join(folder, 'pid')));
  const pid = Number(readFileSync(join(folder, 'pid'), 'utf8'));
  onTestFinished(() => {
    if (isAlive(pid)) signal(pid, 'SIGKILL');
    controller.abort();
    return runner.close();
  });
  return { runner, controller, ended, pid };
}

const onLinux = test.runIf(process.platform === 'linux');

onLinux('one is gone before its failed run is tried again', async () => {
  const { ended, pid } = await strayOf('exit 1');
  expect([(await ended).outcome, isAlive(pid)]).toEqual(['failed', false]);
});

onLinux('one is gone once its worker has stopped', async () => {
  const { runner, controller, pid } = await strayOf('sleep 60');
  controller.abort();
  await runner.close();
  expect(isAlive(pid)).toBe(false);
});

onLinux('the orphan killer kills one whose worker has died', async () => {
  const { runner, pid } = await strayOf('sleep 60');
  // All that the orphan killer sees of a death.
  runner.orphanKiller.child.stdin.end();
  await eventually('it was gone', () => !isAlive(pid), 10_000);
});
