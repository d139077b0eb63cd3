/**
 * Each command in docs/gallery.md prints what the page shows and fails. With the page's mend, it passes.
 *
 * @module-tag full
 */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Command, ROOT } from '../support/command.js';
import { project } from '../support/project.js';

const page = readFileSync(`${ROOT}docs/gallery.md`, 'utf8');
const bugs = Array.from(
  page.matchAll(/```console\n\$ (.*?(docs\/\S+).*)\n([^`]*(?:`[^`]+)*?)```\n\n```diff\n([\s\S]*?)```/g),
  (match) => {
    const [, command, file, output, diff] = match;
    return { command, file, output, mends: Array.from(diff.matchAll(/^-(.*)\n\+(.*)$/gm)) };
  },
);

const timeless = (text) => text.replace(/\([\d.]+ s\)/, '');

test('every net of the gallery is on the page', () => {
  expect(bugs.map(({ file }) => file).sort()).toEqual(
    readdirSync(`${ROOT}docs/gallery`).map((name) => `docs/gallery/${name}`),
  );
});

test.each(bugs)('$file', async ({ command, file, output, mends }) => {
  const cwd = project();
  mkdirSync(join(cwd, 'docs/gallery'), { recursive: true });
  const run = (source) => {
    writeFileSync(join(cwd, file), source);
    return new Command(['-c', command], { program: ['sh'], cwd }).ended;
  };
  const source = readFileSync(ROOT + file, 'utf8');
  const { status, stdout } = await run(source);
  expect(timeless(stdout).slice(0, timeless(output).length)).toBe(timeless(output));
  expect(status).toBeGreaterThan(0);
  expect(await run(mends.reduce((text, [, from, to]) => text.replace(from, to), source))).toMatchObject({ status: 0 });
});
