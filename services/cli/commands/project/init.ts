/** `init`: copies the starter project. It checks everything before it writes anything. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { quoted } from '../../../../libs/net/checks.js';
import { messageOf, PetrimeshError } from '../../../../libs/net/errors.js';
import { jsonOrText } from '../../../../libs/net/tokens/json.js';

const HOME = dirname(createRequire(import.meta.url).resolve('petrimesh/package.json'));
const STARTER = join(HOME, 'deploy/starter');
/** If the folder has one of these already, it is kept. */
const OPTIONAL = ['tsconfig.json', '.gitignore'];

const Table = z.record(z.string(), z.string()).default({});
const Manifest = z.looseObject({ scripts: Table, dependencies: Table, devDependencies: Table });

export function init(folder = '.'): void {
  // Some end in .template, since under their real names npm and test runners would act on them in this package.
  const files = readdirSync(STARTER).map((source) => ({ source, name: source.replace(/\.template$/, '') }));
  const taken = files.map(({ name }) => name).filter((name) => existsSync(join(folder, name)));
  const clashes = taken.filter((name) => !OPTIONAL.includes(name));
  if (clashes.length > 0)
    throw new PetrimeshError(
      'input',
      `${resolve(folder)} has ${quoted(clashes)} already. Nothing was changed. Give another folder.`,
    );
  const manifest = manifestFor(join(folder, 'package.json'));
  const fresh = files.filter(({ name }) => !taken.includes(name));
  try {
    mkdirSync(folder, { recursive: true });
    for (const { source, name } of fresh) writeFileSync(join(folder, name), readFileSync(join(STARTER, source)));
    writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  } catch (error) {
    throw new PetrimeshError('input', `Cannot write to ${resolve(folder)} (${messageOf(error)}). Give another folder.`);
  }
  console.log(`Wrote ${fresh.map(({ name }) => name).join(', ')} and package.json in ${resolve(folder)}. Next, there:

  npm install && npm test
  npx petrimesh verify net.ts
  npx petrimesh run net.ts --partitions 2

AGENTS.md is a one-page guide to writing nets.`);
}

/** Adds what is missing to the project's own, if it has one. */
function manifestFor(file: string): object {
  const read = (path: string) => Manifest.safeParse(jsonOrText(readFileSync(path, 'utf8').trim())).data;
  const theirs = existsSync(file) ? read(file) : Manifest.parse({ private: true });
  if (!theirs)
    throw new PetrimeshError('input', `${file} is not a package.json in JSON. Nothing was changed. Correct it.`);
  const own = read(join(HOME, 'package.json')) as z.infer<typeof Manifest>;
  const versions: Record<string, string> = { ...own.dependencies, ...own.devDependencies, petrimesh: `file:${HOME}` };
  const lacking = (...names: string[]) =>
    Object.fromEntries(
      names
        .filter((name) => !(theirs.dependencies[name] ?? theirs.devDependencies[name]))
        .map((name) => [name, versions[name]]),
    );
  // The placeholder that `npm init` writes is replaced.
  if (theirs.scripts.test?.includes('no test specified')) delete theirs.scripts.test;
  return {
    ...theirs,
    type: theirs.type ?? 'module',
    scripts: { start: 'petrimesh run net.ts --history 7d', test: 'tsc && vitest run', ...theirs.scripts },
    dependencies: { ...lacking('petrimesh', 'zod'), ...theirs.dependencies },
    devDependencies: { ...lacking('@types/node', 'typescript', 'vitest'), ...theirs.devDependencies },
  };
}
