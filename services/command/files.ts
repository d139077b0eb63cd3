/** Files that a command is told to read or write. */
import { accessSync, constants, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isSameFile } from '../../libs/files/paths.js';
import { messageOf, PetrimeshError } from '../../libs/net/errors.js';

const MAX_BYTES = 256 * 2 ** 20;

export function readInput(file: string): Buffer {
  return attempt('read', file, () => {
    if (statSync(file).size > MAX_BYTES) throw new Error(`it is larger than the limit of ${MAX_BYTES} bytes`);
    return readFileSync(file);
  });
}

/** Checks at once that it can be written, since the work before that may be long. Returns how to write it. */
export function outputTo(file: string, source: string): (text: string) => void {
  attempt('write', file, () => {
    const existing = statSync(file, { throwIfNoEntry: false });
    if (existing?.isDirectory()) throw new Error('it is a folder');
    if (isSameFile(file, source)) throw new Error("it is the net's own file");
    accessSync(existing ? file : dirname(resolve(file)), constants.W_OK);
  });
  return (text) => attempt('write', file, () => writeFileSync(file, text));
}

function attempt<T>(verb: string, file: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    throw new PetrimeshError('input', `Cannot ${verb} ${file} (${messageOf(error)}). Give another path.`);
  }
}
