/** Runs the manual's examples. A comment before a block says how: `file: NAME`, `serves`, or `runs[: expected output]`. */

import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../libs/net/limits.js';
import { METRICS } from '../services/gateway/metrics.js';
import { Api } from './support/api.js';
import { Command, ROOT } from './support/command.js';
import { project } from './support/project.js';
import { FULL } from './support/tiers.js';

const pages = ['README.md', ...readdirSync(`${ROOT}docs`).map((name) => `docs/${name}`)].filter((page) =>
  page.endsWith('.md'),
);
const textOf = (page) => readFileSync(ROOT + page, 'utf8');

/** The tutorial has a test of its own. */
const reference = pages.filter((page) => page !== 'docs/tutorial.md');
const examples = reference.flatMap((page) =>
  Array.from(textOf(page).matchAll(/<!-- (.*) -->\n```\w+\n([\s\S]*?)```/g), ([, marks, code]) => ({
    code,
    ...Object.fromEntries(marks.split('; ').map((mark) => [mark.split(':')[0], mark.replace(/^\w+(: )?/, '')])),
  })),
);

test('every example compiles and runs, in a project that has the package installed', {
  ...FULL,
  timeout: 400_000,
}, async () => {
  const cwd = project();
  const env = { PETRIMESH_PORT: '0' };
  const shell = (code) => new Command(['-ec', code], { program: ['sh'], cwd, env });
  const files = examples.filter(({ file }) => file);
  for (const { file, code } of files) writeFileSync(join(cwd, file), code);
  const tsc = `${ROOT}node_modules/.bin/tsc --strict --module nodenext --skipLibCheck --types node --rootDir . --outDir out *.ts`;
  expect(await shell(tsc).ended).toMatchObject({ status: 0, stdout: '' });
  expect(files.filter(({ file }) => file.endsWith('.ts'))).toHaveLength(
    reference.map(textOf).join('').split('```ts').length - 1,
  );

  const gateway = await shell(examples.find((example) => 'serves' in example).code).url();
  env.PETRIMESH_URL = gateway;
  for (const { file, code, runs } of examples.filter((example) => 'runs' in example)) {
    const command = file ? `node out/${file.replace('.ts', '.js')}` : code.replaceAll('localhost:7400', gateway);
    expect(await shell(command).ended).toMatchObject({ status: 0, stdout: expect.stringContaining(runs) });
  }
  expect((await new Api(gateway, 'mailer').rest()).places).toEqual({ outbox: 0, relays: 2, sent: 4 });
});

test('every link and path leads to a file', () => {
  const links = pages.flatMap((page) =>
    Array.from(textOf(page).matchAll(/\]\(([^):#]+)[#)]/g), ([, target]) => join(ROOT, dirname(page), target)),
  );
  const paths = pages.flatMap((page) =>
    Array.from(textOf(page).matchAll(/`((?:libs|services|test)\/[^`]+)`/g), ([, path]) => ROOT + path),
  );
  expect(links.length).toBeGreaterThan(10);
  expect([...links, ...paths].filter((path) => !existsSync(path))).toEqual([]);
});

test('every link to a heading leads to one', () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const anchorsOf = (page) => Array.from(textOf(page).matchAll(/^#+ (.*)$/gm), ([, heading]) => anchorOf(heading));
  const broken = pages.flatMap((page) =>
    Array.from(textOf(page).matchAll(/\]\(([\w./-]+\.md)?#([^)]+)\)/g)).flatMap(([link, file, anchor]) =>
      anchorsOf(file ? join(dirname(page), file) : page).includes(anchor) ? [] : `${page}: ${link}`,
    ),
  );
  expect(broken).toEqual([]);
});

test('every limit and metric is listed', () => {
  const listed = Array.from(textOf('docs/operations.md').matchAll(/^\| `([a-z]\w+)` \|/gm), ([, name]) => name);
  expect(listed.sort()).toEqual(Object.keys({ ...DEFAULT_LIMITS, ...METRICS }).sort());
});
