/** One command, as a process group of its own. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { send } from './processes.js';

/** Only so much of the end of stdout and stderr together is kept. */
const MAX_OUTPUT_BYTES = 64 * 1024;
/** From SIGTERM to SIGKILL. */
const GRACE_MS = 2000;
/** A process that has left the group may hold the pipes open for ever. */
const PIPES_MS = 200;

export interface Exit {
  /** A number, or the name of the signal that ended it. */
  readonly exitStatus: number | string | null;
  readonly text: string;
}

export class Command {
  readonly group: number | undefined;
  readonly exited: Promise<Exit>;
  private output = Buffer.alloc(0);
  private truncated = false;
  private running = true;

  constructor([program = '', ...args]: readonly string[], cwd: string, env: NodeJS.ProcessEnv) {
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    this.group = child.pid;
    // Without file descriptors to spare there are no pipes, and an error follows.
    const pipes = [child.stdout, child.stderr].filter(Boolean);
    for (const pipe of pipes) pipe.on('data', (bytes) => this.appendOutput(bytes));
    const closed = new Promise((resolve) => child.on('close', resolve));
    this.exited = once(child, 'exit').then(async ([status, signal]) => {
      // What it left running in the background would go on beside the next run.
      this.signal('SIGKILL');
      this.running = false;
      await Promise.race([closed, sleep(PIPES_MS)]);
      for (const pipe of pipes) pipe.destroy();
      return { exitStatus: status ?? signal, text: `${this.truncated ? '…' : ''}${this.output.toString()}` };
    });
  }

  stop(): void {
    this.signal('SIGTERM');
    setTimeout(() => this.signal('SIGKILL'), GRACE_MS).unref();
  }

  private signal(name: NodeJS.Signals): void {
    if (this.running && this.group !== undefined) send(-this.group, name);
  }

  private appendOutput(bytes: Buffer): void {
    const all = Buffer.concat([this.output, bytes]);
    this.truncated ||= all.length > MAX_OUTPUT_BYTES;
    this.output = all.subarray(-MAX_OUTPUT_BYTES);
  }
}
