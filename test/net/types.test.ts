import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { netFile, ROOT } from '../support/command.js';
import { project } from '../support/project.js';

/** Compiles files in a project that has the package installed, and returns the lines that have errors. */
function compile(files) {
  const cwd = project();
  const compilerOptions = { strict: true, module: 'nodenext', noEmit: true, skipLibCheck: true, types: ['node'] };
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions, include: ['*.ts'] }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const { stdout, status } = spawnSync(`${ROOT}node_modules/.bin/tsc`, ['--pretty', 'false'], {
    cwd,
    encoding: 'utf8',
  });
  return {
    status,
    stdout,
    lines: [...new Set(Array.from(stdout.matchAll(/^\S+\((\d+),/gm), (match) => Number(match[1])))],
  };
}

const source = (name) => readFileSync(netFile(name), 'utf8');

test('the example nets compile against the built package', () => {
  const files = Object.fromEntries(
    ['scheduler', 'bank', 'federation', 'philosophers'].map((name) => [`${name}.ts`, source(name)]),
  );
  expect(compile(files)).toMatchObject({ status: 0, stdout: '' });
});

test('mistakes.ts fails to compile on each marked line, and on no other', () => {
  const marked = source('mistakes')
    .split('\n')
    .flatMap((line, i) => (line.includes('@ts-expect-error') ? i + 2 : []));
  expect(marked).toHaveLength(20);
  expect(compile({ 'mistakes.ts': source('mistakes').replaceAll('@ts-expect-error', '') }).lines).toEqual(marked);
});

test('put and query on a running net are typed by the place', () => {
  const lines = [
    "import { net, place } from 'petrimesh'; import { run } from 'petrimesh/run'; import { z } from 'zod';",
    "const jobs = place('jobs', z.object({ size: z.number() }));",
    "const running = await run(net('n', { transitions: [], inputs: [jobs] }));",
    'await running.put(jobs, [{ size: 1 }]); const size: number = (await running.values(jobs))[0].size;',
    "await running.put(jobs, [{ size: 'large' }]);",
    '(await running.values(jobs))[0].weight;',
    'for await (const token of running.tokens(jobs)) token.value.size = size;',
  ];
  expect(compile({ 'typed.ts': lines.join('\n') }).lines).toEqual([5, 6, 7]);
});

test("a scenario's parameters are typed in verify, simulate and compare", () => {
  const lines = [
    "import { compare, simulate, verify } from 'petrimesh/verify'; import net, { crawl } from './scheduler.js';",
    'await verify(net); await verify(crawl, { set: { targets: 2 } }); await compare(crawl, { proxies: [1, 2] });',
    'await verify(crawl, { set: { target: 2 } });',
    "await simulate(crawl, { set: { targets: 'two' } });",
    'await compare(crawl, { proxies: 2 });',
  ];
  expect(compile({ 'typed.ts': lines.join('\n'), 'scheduler.ts': source('scheduler') }).lines).toEqual([3, 4, 5]);
});

test('a put may leave out a field that has a default, and no other', () => {
  const lines = [
    "import { net, place } from 'petrimesh'; import { connect } from 'petrimesh/client'; import { run } from 'petrimesh/run';",
    "import { z } from 'zod'; const jobs = place('jobs', z.object({ id: z.number(), tries: z.number().default(0) }));",
    "const subject = net('n', { transitions: [], inputs: [jobs] });",
    'await connect(subject).put(jobs, [{ id: 1 }]); await (await run(subject)).put(jobs, [{ id: 1 }]);',
    'await connect(subject).put(jobs, [{ tries: 1 }]);',
    'await (await run(subject)).put(jobs, [{ tries: 1 }]);',
    'const tries: number = (await connect(subject).values(jobs))[0].tries;',
  ];
  expect(compile({ 'typed.ts': lines.join('\n') }).lines).toEqual([5, 6]);
});
