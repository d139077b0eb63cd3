/** The files that hold local copies, and the thread that writes to one while the partition goes on firing. */

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { DatabaseSync } from '@photostructure/sqlite';
import { Code, codeOf } from '../../libs/backends/sqlite/sqlite.js';
import { SqliteOrderedStore, writeFailure } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { type ErrorCode, PetrimeshError } from '../../libs/net/errors.js';
import { encode } from '../../libs/partition/stored/codec.js';
import { CopyDamaged } from '../../libs/partition/stored/manifest.js';
import type { Write } from '../../libs/runtime/disk/copy-writer.js';
import type { CopyStore } from '../../libs/runtime/disk/local-copy.js';

/** Its garbage dies young, and a small young generation keeps the process small. */
const THREAD_LIMITS = { maxYoungGenerationSizeMb: 12 };
const MAX_WRITE_MS = 60_000;

export interface CopyThreadData {
  readonly file: string;
  /** Its one cell is 1 while a write is under way. */
  readonly writing: Int32Array;
}

/** Nothing if the write has succeeded. Without a code, the copy is damaged. */
export type CopyThreadAnswer = { readonly code?: ErrorCode; readonly message: string } | undefined;

/** Opens the partition's copy in the folder. Several processes may share that: each takes the first file that is free. */
export function openCopy(folder: string, partition: string, withThread: boolean): CopyStore {
  for (let slot = 1; ; slot++) {
    const file = join(folder, `${partition}-${slot}.db`);
    const unlock = lock(folder, file);
    if (!unlock) continue;
    try {
      return Object.assign(new (withThread ? ThreadedFile : CopyFile)(file), { unlock });
    } catch (error) {
      unlock();
      throw error;
    }
  }
}

/** Returns how to unlock it, or nothing if it is in use. The operating system drops the lock with the process. */
function lock(folder: string, file: string): (() => void) | undefined {
  let close = () => {};
  try {
    // Tokens may hold secrets.
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const db = new DatabaseSync(`${file}.lock`);
    close = () => db.close();
    db.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    return close;
  } catch (error) {
    close();
    if (codeOf(error) === Code.Busy) return undefined;
    throw writeFailure(file, error);
  }
}

class CopyFile extends SqliteOrderedStore {
  unlock = () => {};

  override close(discard: boolean): void {
    super.close(discard);
    this.unlock();
  }
}

class ThreadedFile extends CopyFile implements CopyStore {
  private thread: { readonly worker: Worker; readonly writing: Int32Array } | undefined;

  async writeInThread(write: Write): Promise<void> {
    this.thread ??= startThread(this.file);
    const { thread } = this;
    const { worker, writing } = thread;
    const answer = await new Promise<CopyThreadAnswer>((resolve) => {
      worker.removeAllListeners().on('message', resolve).on('error', resolve);
      worker.on('exit', () => resolve({ message: 'its thread has ended' }));
      Atomics.store(writing, 0, 1);
      worker.ref();
      worker.postMessage(encode(write));
    });
    worker.unref();
    Atomics.store(writing, 0, 0);
    if (thread !== this.thread) throw new CopyDamaged('The local copy has been closed.');
    if (answer?.code && !(answer instanceof Error)) throw new PetrimeshError(answer.code, answer.message);
    if (answer) throw this.damaged(answer.message);
  }

  /** It waits for the thread, since whoever opens the file next must be its only writer. */
  protected override disconnect(discard: boolean): void {
    if (this.thread) Atomics.wait(this.thread.writing, 0, 1, MAX_WRITE_MS);
    void this.thread?.worker.terminate();
    this.thread = undefined;
    super.disconnect(discard);
  }
}

function startThread(file: string) {
  const workerData: CopyThreadData = {
    file,
    writing: new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)),
  };
  const worker = new Worker(new URL('copy-thread.js', import.meta.url), { workerData, resourceLimits: THREAD_LIMITS });
  return { worker, writing: workerData.writing };
}
