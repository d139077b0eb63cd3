/** A command's large output. */
import { createWriteStream } from 'node:fs';
import { access, constants, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isPipeOrDevice, isWithin } from '../../libs/files/paths.js';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../libs/net/errors.js';

/** The files and folders that a command reads, by what a message calls them. */
export type Inputs = Readonly<Record<string, string | readonly string[] | undefined>>;

type PathFlag = 'data' | 'tlsCert' | 'tlsKey' | 'natsCreds' | 'natsCa' | 'natsCert' | 'natsKey';

/** Those that the flags for a store and for listening name. */
export function inputsOf(flags: { readonly [name in PathFlag]?: string | undefined }): Inputs {
  const { data, tlsCert, tlsKey, natsCreds, natsCa, natsCert, natsKey } = flags;
  const credentials = [tlsCert, tlsKey, natsCreds, natsCa, natsCert, natsKey].flatMap((file) => file ?? []);
  return { 'the data folder': data, 'the credentials file': credentials };
}

/** So that a wrong path is found before the work, not after it. */
export async function checkOutput(out: string, inputs: Inputs = {}): Promise<void> {
  if (out === '-') return;
  for (const [name, paths] of isPipeOrDevice(out) ? [] : Object.entries(inputs)) {
    const path = [paths ?? []].flat().find((each) => isWithin(out, each) || isWithin(partialOf(out), each));
    if (path !== undefined)
      throw new PetrimeshError('input', `Writing ${out} would change ${name} ${path}. Write to another path.`);
  }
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

function partialOf(file: string): string {
  return `${file}.partial`;
}

async function replace(file: string, lines: AsyncIterable<string | Uint8Array>, mode: number): Promise<void> {
  const partial = partialOf(file);
  try {
    await pipeline(lines, createWriteStream(partial, { flush: true, mode }));
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true });
    if (isPetrimeshError(error)) throw error;
    throw new PetrimeshError('input', `Cannot write ${file} (${messageOf(error)}). Choose another.`);
  }
}
