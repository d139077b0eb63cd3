/** The thread that writes to a local copy. See `copy-files.ts`. */

import { existsSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { SqliteOrderedStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { isPetrimeshError, messageOf } from '../../libs/net/errors.js';
import { decode } from '../../libs/partition/stored/codec.js';
import { carryOut, type Write } from '../../libs/runtime/disk/copy-writer.js';
import type { CopyThreadAnswer, CopyThreadData } from './copy-files.js';

/** Only the main thread erases the file, since that is reading it. */
class WrittenFile extends SqliteOrderedStore {
  override damaged(what: string): Error {
    return new Error(what);
  }
}

const { file, writing } = workerData as CopyThreadData;
let store: WrittenFile | undefined;

parentPort?.on('message', (write: Uint8Array) => {
  let answer: CopyThreadAnswer;
  try {
    if (!store && !existsSync(file)) throw new Error('it has been deleted');
    store ??= new WrittenFile(file);
    carryOut(store, decode<Write>(write));
  } catch (error) {
    answer = { message: messageOf(error), ...(isPetrimeshError(error) && { code: error.code }) };
  }
  Atomics.store(writing, 0, 0);
  Atomics.notify(writing, 0);
  parentPort?.postMessage(answer);
});
