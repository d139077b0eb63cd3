/** A command's large output. */
import { createWriteStream } from 'node:fs';
import { access, constants, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';

/** So that a wrong path is found before the work, not after it. */
export async function checkOutput(out: string): Promise<void> {
  if (out === '-') return;
  const isFolder = (await stat(out).catch(() => undefined))?.isDirectory();
  const writable = await access(dirname(out), constants.W_OK).then(
    () => true,
    () => false,
  );
  if (isFolder || !writable)
    throw new PetrimeshError('input', `Cannot write ${out}. Name a file in a folder that you may write to.`);
}

/** A file is made whole and then renamed, so no crash can tear a line. */
export async function writeOutput(
  out: string,
  content: AsyncIterable<string | Uint8Array>,
  mode = 0o666,
): Promise<void> {
  if (out === '-') await pipeline(content, process.stdout, { end: false });
  // A pipe or a device, such as /dev/null, must be written to and not replaced.
  else if ((await stat(out).catch(() => undefined))?.isFile() === false)
    await pipeline(content, createWriteStream(out));
  else await replace(await realpath(out).catch(() => out), content, mode);
}

async function replace(file: string, lines: AsyncIterable<string | Uint8Array>, mode: number): Promise<void> {
  const partial = `${file}.partial`;
  try {
    await pipeline(lines, createWriteStream(partial, { flush: true, mode }));
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true });
    if (isPetrimeshError(error)) throw error;
    throw new PetrimeshError('input', `Cannot write ${file} (${messageOf(error)}). Choose another.`);
  }
}
