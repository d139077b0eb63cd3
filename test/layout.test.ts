import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { expect, test } from 'vitest';
import { ROOT } from './support/command.js';

const LAYERS = [
  ...[
    'services/cli',
    'services/gateway',
    'services/scraper',
    'services/databuild',
    'services/client',
    'services/worker',
  ],
  ...[
    'libs/files',
    'libs/verify',
    'libs/draw',
    'libs/sim',
    'libs/jetstream',
    'libs/sqlite',
    'libs/partition',
    'libs/engine',
    'libs/net',
  ],
];

const layerOf = (path) => path.split('/').slice(0, 2).join('/');

const sources = ['libs', 'services']
  .flatMap((top) => readdirSync(ROOT + top, { recursive: true }).map((path) => `${top}/${path}`))
  .filter((path) => path.endsWith('.ts'))
  .map((path) => {
    const text = readFileSync(ROOT + path, 'utf8');
    const specifiers = Array.from(text.matchAll(/(?:from |import\(|import )'([^'$]+)'/g), (match) => match[1]);
    const local = specifiers.filter((name) => name.startsWith('.')).map((name) => join(dirname(path), name));
    return { path, text, layer: layerOf(path), local, packages: specifiers.filter((name) => !name.startsWith('.')) };
  });

test('every source file is in a layer, and every layer has some', () => {
  expect(new Set(sources.map(({ layer }) => layer))).toEqual(new Set(LAYERS));
});

test('imports point down, never up', () => {
  const imports = sources.flatMap(({ path, local }) => local.map((target) => [path, target]));
  const depth = (path) => LAYERS.indexOf(layerOf(path));
  expect(imports.length).toBeGreaterThan(100);
  expect(imports.filter(([path, target]) => depth(target) < depth(path))).toEqual([]);
});

test('the applications use only the public API, and the readers of files', () => {
  const imports = sources
    .filter(({ layer }) => /scraper|databuild/.test(layer))
    .flatMap(({ layer, local }) => local.map(layerOf).filter((other) => other !== layer));
  expect(new Set(imports)).toEqual(new Set(['libs/files']));
});

test('the core and the simulator touch no clock, socket, file or random source', () => {
  const core = sources.filter(({ layer }) => /^libs\/(net|engine|partition|sim)$/.test(layer));
  const impure =
    /Date\.now|new Date\(\)|performance\.now|Math\.random|random(Bytes|UUID)|set(Timeout|Interval|Immediate)\(/;
  expect(core.filter(({ text }) => impure.test(text)).map(({ path }) => path)).toEqual([]);
  const packages = new Set(core.flatMap((source) => source.packages));
  expect(packages).toEqual(
    new Set([
      ...['@standard-schema/spec', 'zod/v4/core', 'msgpackr', 'node:module'],
      ...['node:crypto', 'node:util', 'node:zlib'],
    ]),
  );
});
