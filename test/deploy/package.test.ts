/** @module-tag full */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { petrimesh } from '../support/command.js';
import { scratch } from '../support/scratch.js';
import { packed, tryInstalled } from './support/installed.js';

test('the packed package works in an empty folder', async () => tryInstalled(await packed()));

test('init keeps what a project has, and overwrites none of its files', async () => {
  const cwd = scratch();
  writeFileSync(join(cwd, 'package.json'), '{ oops');
  expect(await petrimesh(['init'], { cwd })).toMatchObject({ status: 2, stderr: /package\.json.*Nothing was changed/ });
  expect(readdirSync(cwd)).toEqual(['package.json']);

  writeFileSync(
    join(cwd, 'package.json'),
    '\uFEFF{"name": "mine",\r\n"scripts": {"test": "make"}, "devDependencies": {"zod": "4"}}',
  );
  writeFileSync(join(cwd, '.gitignore'), 'mine');
  expect((await petrimesh(['init'], { cwd })).status).toBe(0);
  const manifest = JSON.parse(readFileSync(join(cwd, 'package.json'), 'utf8'));
  expect(manifest).toMatchObject({ name: 'mine', scripts: { test: 'make' }, devDependencies: { zod: '4' } });
  expect([Object.keys(manifest.dependencies), readFileSync(join(cwd, '.gitignore'), 'utf8')]).toEqual([
    ['petrimesh'],
    'mine',
  ]);
  expect(await petrimesh(['init'], { cwd })).toMatchObject({ status: 2, stderr: /'net\.ts' already/ });
});
