/** Runs a job's command, and reads what it reports. It retries and queues nothing: those are the net's to decide. */
import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Frozen } from 'petrimesh';
import { readText } from '../../../libs/files/text.js';
import type { Ending, Run } from '../net/colours.js';
import { Command, type Exit } from './command.js';
import type { Jobs } from './jobs.js';
import { killProcessesOf, RUN_VARIABLE } from './processes.js';
import { expand } from './refs.js';

const ORPHAN_KILLER = fileURLToPath(new URL('orphan-killer.js', import.meta.url));

export class Runner {
  /** By run. One that was cut short stays until it is reaped. */
  private readonly commands = new Map<string, Command>();
  private orphanKiller: { readonly child: ChildProcess; readonly folder: string } | undefined;

  constructor(private readonly jobs: Jobs) {}

  async run({ run, job: name, refs }: Frozen<Run>, signal: AbortSignal): Promise<Ending & Exit> {
    const job = this.jobs.named(name);
    if (!job) throw new Error('it has left the jobs file');
    const { child, folder } = this.ensureOrphanKiller();
    const files = { DATABUILD_MISSING: join(folder, `${run}.missing`), DATABUILD_READ: join(folder, `${run}.read`) };
    // Made again each time, since the system may clean up a temporary folder that is idle.
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const file of Object.values(files)) writeFileSync(file, '');
    // The worker's own settings may hold a password for its store.
    const inherited = Object.entries(process.env).filter(([variable]) => !variable.startsWith('PETRIMESH_'));
    const env = { ...Object.fromEntries(inherited), ...files, [RUN_VARIABLE]: run };
    const command = new Command([...job.command, ...refs], this.jobs.folder, env);
    this.commands.set(run, command);
    child.stdin?.write(`+ ${run} ${command.group}\n`);
    signal.addEventListener('abort', () => command.stop());
    try {
      const exit = await command.exited.catch((error) => {
        // The program was found when the worker started, so ENOENT most likely means a script's interpreter.
        throw error.code === 'ENOENT'
          ? new Error(`${error.message}. If it is a script, check its #! line and its line endings`)
          : error;
      });
      const ending = endingOf(name, exit, files.DATABUILD_MISSING, files.DATABUILD_READ);
      // A process that has left the group would go on beside a retry. Searching for those is too slow to do after every
      // run.
      if (ending.outcome === 'failed' && !signal.aborted) await killProcessesOf([run]);
      return { ...exit, ...ending };
    } finally {
      child.stdin?.write(`- ${run}\n`);
      if (!signal.aborted) this.commands.delete(run);
      for (const file of Object.values(files)) rmSync(file, { recursive: true, force: true });
    }
  }

  /** Resolves once nothing of the run is left on this machine. */
  async reap(run: string): Promise<Exit> {
    const exit = await this.commands.get(run)?.exited.catch(() => undefined);
    await killProcessesOf([run]);
    this.commands.delete(run);
    return exit ?? { exitStatus: null, text: '' };
  }

  async close(): Promise<void> {
    const runs = [...this.commands.keys()];
    await Promise.allSettled(Array.from(this.commands.values(), ({ exited }) => exited));
    await killProcessesOf(runs);
    this.orphanKiller?.child.stdin?.end();
  }

  private ensureOrphanKiller(): { child: ChildProcess; folder: string } {
    if (this.orphanKiller) return this.orphanKiller;
    const folder = mkdtempSync(join(tmpdir(), 'petrimesh-runs-'));
    const child = spawn(process.execPath, [ORPHAN_KILLER, folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const forget = () => {
      this.orphanKiller = undefined;
    };
    child.on('error', forget).on('exit', forget).unref();
    child.stdin?.on('error', () => {});
    this.orphanKiller = { child, folder };
    return this.orphanKiller;
  }
}

function endingOf(job: string, { exitStatus }: Exit, missingFile: string, readFile: string): Ending {
  const plain = { exitStatus, reason: null, missed: [], read: [] };
  const killed = typeof exitStatus === 'string';
  const variable = exitStatus === 0 ? 'DATABUILD_READ' : 'DATABUILD_MISSING';
  const file = exitStatus === 0 ? readFile : missingFile;
  let refs: string[];
  try {
    // A list that a signal has cut short is not to be believed.
    refs = killed ? [] : expand(linesOf(file));
  } catch (error) {
    return {
      ...plain,
      outcome: 'failed',
      reason: `Job '${job}' wrote a wrong ${variable}: ${(error as Error).message}`,
    };
  }
  const namedMissingRefs = exitStatus === 0 && (statSync(missingFile, { throwIfNoEntry: false })?.size ?? 0) > 0;
  if (exitStatus === 0)
    return {
      ...plain,
      outcome: 'built',
      read: refs,
      reason: namedMissingRefs ? 'It named missing refs, but exited with 0' : null,
    };
  if (refs.length > 0) return { ...plain, outcome: 'missed', missed: refs };
  return {
    ...plain,
    outcome: 'failed',
    reason: `Job '${job}' ${killed ? 'was killed by' : 'exited with'} ${exitStatus}`,
  };
}

function linesOf(file: string): string[] {
  const lines = existsSync(file) ? readText(file).split('\n') : [];
  return lines.map((line) => line.trim()).filter(Boolean);
}
