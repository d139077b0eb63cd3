import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './command.js';
import { scratch } from './scratch.js';

/** A user's project that has the built package installed, with zod, pg, tsc and vitest. */
export function project() {
  const folder = scratch();
  const link = (target, name) => symlinkSync(ROOT + target, join(folder, 'node_modules', name));
  mkdirSync(join(folder, 'node_modules/.bin'), { recursive: true });
  link('', 'petrimesh');
  link('dist/services/cli/main.js', '.bin/petrimesh');
  for (const name of ['zod', 'pg', '@types', 'vitest', '.bin/tsc', '.bin/vitest']) link(`node_modules/${name}`, name);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  return folder;
}
