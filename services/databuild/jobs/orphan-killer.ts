/**
 * A small process that kills a worker's commands once the worker has died, however it died. It sees that as the end of
 * its stdin, where the worker writes `+ run group` when a run starts and `- run` when it ends. Its argument is the
 * folder of the runs' files, which it removes.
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
