import { extname } from 'node:path';
import { drawModel, type Format } from '../../../../libs/draw/draw.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import { outputTo } from '../../../command/files.js';
import type { NetFlags } from '../../../command/flags.js';
import { NetFile } from '../../../command/load-net.js';

const BY_ENDING: Readonly<Record<string, Format | undefined>> = {
  '.svg': 'svg',
  '.dot': 'dot',
  '.gv': 'dot',
  '.mmd': 'mermaid',
  '.mermaid': 'mermaid',
};

export async function draw(
  file: string,
  flags: NetFlags & { readonly out?: string; readonly format?: Format; readonly open?: string[] },
) {
  const out = flags.out === '-' ? undefined : flags.out;
  const format = flags.format ?? (out === undefined ? 'svg' : BY_ENDING[extname(out).toLowerCase()]);
  if (!format) {
    throw new PetrimeshError(
      'input',
      `${out} names no format. End it in ${Object.keys(BY_ENDING).join(', ')}, or give --format.`,
    );
  }
  const write = out === undefined ? (text: string) => process.stdout.write(text) : outputTo(out, file);
  const source = await NetFile.open(file);
  write(await drawModel(source.build(source.choose(flags, false)).model, format, flags.open));
}
