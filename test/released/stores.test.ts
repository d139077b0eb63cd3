import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { scratch } from '../support/scratch.js';
import { archiveOf, STORES, VERSION } from './stores.js';

const releases = readdirSync(new URL('.', import.meta.url)).filter((name) => /^\d/.test(name));

test('this release has stores: npm run release:stores writes them', () => {
  expect(Object.keys(STORES).filter((kind) => !existsSync(archiveOf(VERSION, kind)))).toEqual([]);
});

describe.each(releases)('what %s stored opens whole, and goes on', (release) => {
  const kinds = readdirSync(new URL(release, import.meta.url)).map((name) => name.replace('.tar.gz', ''));
  test.each(kinds)('%s', async (kind) => {
    const folder = scratch();
    execFileSync('tar', ['-xzf', archiveOf(release, kind), '-C', folder]);
    await STORES[kind].open(folder);
  });
});
