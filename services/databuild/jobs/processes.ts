/** Ending a run's processes, also those of a worker that is dead or frozen. */
import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

export const RUN_VARIABLE = 'DATABUILD_RUN';
const POLL_MS = 10;

/** A negative id is a process group's. One that has gone already is no error. */
export function send(id: number, signal: NodeJS.Signals): void {
  try {
    process.kill(id, signal);
  } catch {}
}

/**
 * Finds the processes by a variable in their environment, which only Linux shows. A stored process id might have been
 * reused.
 */
export async function killProcessesOf(runs: readonly string[]): Promise<void> {
  const marks = new Set(runs.map((run) => `${RUN_VARIABLE}=${run}`));
  for (; marks.size > 0; await sleep(POLL_MS)) {
    let found = false;
    for (const pid of await readdir('/proc').catch(() => [])) {
      const variables = /^\d+$/.test(pid) ? await readFile(`/proc/${pid}/environ`, 'latin1').catch(() => '') : '';
      if (!variables.split('\0').some((each) => marks.has(each))) continue;
      found = true;
      // The group too, if it leads one: a child may have dropped its variables.
      for (const id of [-pid, +pid]) send(id, 'SIGKILL');
    }
    if (!found) return;
  }
}
