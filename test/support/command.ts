import { execFileSync, spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { eventually, scratch } from './scratch.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PETRIMESH = [process.execPath, `${ROOT}dist/services/cli/main.js`];

export const netFile = (name) => `${ROOT}test/nets/${name}.ts`;

/** The built command, as a real process in a group of its own. Whatever is left of it is killed when the test ends. */
export class Command {
  stdout = '';
  stderr = '';
  status;
  readonly child;
  readonly ended;

  constructor(args, { env = {}, cwd = scratch(), program = PETRIMESH } = {}) {
    const [file, ...first] = program;
    // Reading those takes a tenth of the start-up, and here the command talks only to loopback.
    const inherited = program[1]?.endsWith('cli/main.js')
      ? { ...process.env, NODE_EXTRA_CA_CERTS: undefined }
      : process.env;
    this.child = spawn(file, [...first, ...args.map(String)], { cwd, detached: true, env: { ...inherited, ...env } });
    for (const stream of ['stdout', 'stderr']) {
      this.child[stream].setEncoding('utf8').on('data', (text) => {
        this[stream] += text;
      });
    }
    this.ended = new Promise((resolve) =>
      this.child.on('close', (code, signal) => {
        this.status = code ?? signal;
        resolve(this);
      }),
    );
    onTestFinished(async () => {
      if (this.status === undefined) this.killAll();
      await this.ended;
    });
  }

  get json() {
    return JSON.parse(this.stdout);
  }

  says(pattern) {
    const complaint = () => `the command said ${pattern}. It said:\n${this.stderr}`;
    return eventually(complaint, () => {
      const found = pattern.exec(this.stderr);
      if (!found && this.status !== undefined) throw new Error(`It ended before ${complaint()}`);
      return found;
    });
  }

  /** The address of its gateway. */
  async url() {
    return (await this.says(/(http:\/\/127\.0\.0\.1:\d+)\/v1\/nets/))[1];
  }

  /** Its living descendants, as { pid, command }. */
  descendants() {
    const rows = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,args='], { encoding: 'utf8' }).trim().split('\n');
    const all = rows
      .map((row) => /(\d+)\s+(\d+)\s(.*)/.exec(row))
      .map(([, pid, parent, command]) => ({ pid: +pid, parent: +parent, command }));
    const below = (pid) => all.filter(({ parent }) => parent === pid).flatMap((each) => [each, ...below(each.pid)]);
    return below(this.child.pid);
  }

  killAll() {
    for (const { pid } of [this.child, ...this.descendants()]) signal(pid, 'SIGKILL');
  }

  /** As a terminal does on Ctrl-C. */
  interrupt() {
    process.kill(-this.child.pid, 'SIGINT');
    return this.ended;
  }
}

export const petrimesh = (args, options = undefined) => new Command(args, options).ended;

export function signal(pid, name) {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}

export function isAlive(pid) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' })
      .trim()
      .startsWith('Z');
  } catch {
    return false;
  }
}

export function readLines(file) {
  return readFileSync(file, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}
