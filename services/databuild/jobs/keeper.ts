/**
 * A process that outlives its worker by a moment, to end the worker's commands however that has died. It reads lines
 * `+ run group` and `- run`, and its argument is the folder for the runs' files.
 */
import { rmSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { killProcessesOf, send } from './processes.js';

const groups = new Map<string, number>();
for await (const line of createInterface({ input: process.stdin })) {
  const [sign, run = '', group] = line.split(' ');
  if (sign === '+') groups.set(run, Number(group));
  else groups.delete(run);
}
for (const group of groups.values()) send(-group, 'SIGKILL');
await killProcessesOf([...groups.keys()]);
rmSync(process.argv[2] as string, { recursive: true, force: true, maxRetries: 3 });
