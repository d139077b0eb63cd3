/** Holds the source to the map in docs/architecture.md. */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { expect, test } from 'vitest';
import { ROOT } from './support/command.js';

/** Each may import only from itself and from those after it. */
const LAYERS = [
  ...['cli', 'scraper', 'databuild', 'command', 'gateway', 'client', 'worker'].map((name) => `services/${name}`),
  ...['parts', 'files', 'verify', 'draw', 'sim', 'admin', 'backends', 'runtime', 'partition', 'engine', 'net'].map(
    (name) => `libs/${name}`,
  ),
];
/** The same within libs/partition. The files at its top put the parts together, and come first. */
const PARTITION_FOLDERS = [
  '',
  'requests',
  'moves',
  'firing',
  'loans',
  'startup',
  'messaging',
  'state',
  'upgrade',
  'routing',
  'stored',
];
const MAX_FILES_IN_FOLDER = 20;

const layerOf = (path) => path.split('/').slice(0, 2).join('/');
const filesIn = (...tops) =>
  tops
    .flatMap((top) => readdirSync(ROOT + top, { recursive: true }).map((path) => `${top}/${path}`))
    .filter((path) => /\.[jt]s$/.test(path) && !path.includes('node_modules'));

const sources = filesIn('libs', 'services').map((path) => {
  const text = readFileSync(ROOT + path, 'utf8');
  const specifiers = Array.from(text.matchAll(/(?:from |import\(|import )'([^'$]+)'/g), (match) => match[1]);
  const local = specifiers
    .filter((name) => name.startsWith('.'))
    .map((name) => join(dirname(path), name).replace(/js$/, 'ts'));
  return { path, text, layer: layerOf(path), local, packages: specifiers.filter((name) => !name.startsWith('.')) };
});
const imports = sources.flatMap(({ path, local }) => local.map((target) => [path, target]));
const within = (layer) => imports.filter((pair) => pair.every((path) => layerOf(path) === layer));

test('every source file is in a layer, and every layer has some', () => {
  expect(new Set(sources.map(({ layer }) => layer))).toEqual(new Set(LAYERS));
});

test('imports point down, never up', () => {
  const depth = (path) => LAYERS.indexOf(layerOf(path));
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(([path, target]) => depth(target) < depth(path))).toEqual([]);
});

test("so do those between the partition's folders, and so no part can be given the whole", () => {
  const depth = (path) => PARTITION_FOLDERS.indexOf(dirname(path).split('/')[2] ?? '');
  expect(within('libs/partition').filter(([path, target]) => depth(path) < 0 || depth(target) < depth(path))).toEqual(
    [],
  );
});

test.each(['libs/partition', 'libs/runtime', 'libs/backends', 'libs/admin'])(
  '%s has no import cycle, not even of types',
  (layer) => {
    // Imports of files that import nothing more are taken away until only cycles are left.
    let left = within(layer);
    expect(left.length).toBeGreaterThan(10);
    for (let before = Infinity; left.length < before; ) {
      before = left.length;
      const importers = new Set(left.map(([path]) => path));
      left = left.filter(([, target]) => importers.has(target));
    }
    expect(left).toEqual([]);
  },
);

test('only the services choose a backend; the simulator builds on the one in memory', () => {
  const users = imports.filter(
    ([path, target]) => /^libs\/(?!backends)/.test(path) && layerOf(target) === 'libs/backends',
  );
  expect(new Set(users.map(([path, target]) => `${layerOf(path)} ${dirname(target)}`))).toEqual(
    new Set(['libs/sim libs/backends/memory']),
  );
});

test("the applications' nets and effects use only the public API, and the readers of files", () => {
  const isCore = (path) => /^services\/(scraper|databuild)\/(?!commands\/|routes\/|application)/.test(path);
  const used = imports.filter(([path, target]) => isCore(path) && !isCore(target));
  expect(new Set(used.map(([, target]) => layerOf(target)))).toEqual(new Set(['libs/files']));
});

test('so do the parts', () => {
  const parts = sources.filter(({ layer }) => layer === 'libs/parts');
  expect(new Set(parts.flatMap(({ local, packages }) => [...local.map(layerOf), ...packages]))).toEqual(
    new Set(['libs/parts', 'petrimesh', 'zod', 'croner']),
  );
});

test('only the list of commands knows of the applications', () => {
  const isApplication = (path) => /scraper|databuild/.test(layerOf(path));
  expect(imports.filter(([path, target]) => isApplication(target) && layerOf(path) !== layerOf(target))).toEqual([
    ['services/cli/program.ts', 'services/databuild/application.ts'],
    ['services/cli/program.ts', 'services/scraper/application.ts'],
  ]);
});

test('all that the simulator runs touches no clock, socket, file or random source', () => {
  const core = sources.filter(({ path }) =>
    /^libs\/(net|engine|partition|runtime|backends\/memory|admin|sim)\//.test(path),
  );
  const impure =
    /Date\.now|new Date\(\)|performance\.now|Math\.random|random(Bytes|UUID)|set(Timeout|Interval|Immediate)\(/;
  expect(core.filter(({ text }) => impure.test(text)).map(({ path }) => path)).toEqual([]);
  expect(new Set(core.flatMap((source) => source.packages))).toEqual(
    new Set([
      '@standard-schema/spec',
      'zod/v4/core',
      'msgpackr',
      'node:module',
      'node:crypto',
      'node:util',
      'node:zlib',
    ]),
  );
});

test('every switch on a kind has a default that compiles only if each kind has a case', () => {
  const count = (text, pattern) => text.match(pattern)?.length ?? 0;
  // The names of XML elements are no closed set.
  const unchecked = sources.filter(
    ({ text }) =>
      count(text, /\bswitch \((?!element\.name)/g) >
      count(text, /default:\s+(\/\/.*\s+)*.*(unhandled\(|satisfies never)/g),
  );
  expect(unchecked.map(({ path }) => path)).toEqual([]);
});

test(`no folder has more than ${MAX_FILES_IN_FOLDER} files`, () => {
  const folders = filesIn('libs', 'services', 'test').map((path) => dirname(path));
  expect(
    [...new Set(folders)].filter((folder) => folders.filter((each) => each === folder).length > MAX_FILES_IN_FOLDER),
  ).toEqual([]);
});
