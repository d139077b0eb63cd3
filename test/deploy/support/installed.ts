/** What a newcomer does with the package, in an empty folder outside the checkout. */
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { startWeb } from '../../../services/scraper/demo/web.js';
import { Api } from '../../support/api.js';
import { Command, ROOT, readLines } from '../../support/command.js';
import { scratch } from '../../support/scratch.js';

/** Runs a line of shell that must succeed, with none of the variables by which npm and vitest describe this checkout. */
export function shellIn(cwd, path = process.env.PATH) {
  const inherited = Object.keys(process.env).filter((name) =>
    /^(npm_(package|lifecycle|config_local)|VITEST|NODE_ENV)/.test(name),
  );
  const PATH = path
    .split(':')
    .filter((folder) => !folder.startsWith(ROOT))
    .join(':');
  const env = {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    PATH,
    npm_config_audit: 'false',
    npm_config_prefer_offline: 'true',
  };
  const start = (line) => new Command(['-ec', line], { program: ['sh'], cwd, env });
  const run = async (line) => {
    const { status, stdout, stderr } = await start(line).ended;
    expect(status, `${line}\n${stdout}\n${stderr}`).toBe(0);
    return stdout;
  };
  return { start, run };
}

export async function packed() {
  const folder = scratch();
  // From a copy, since packing builds anew, and other tests are using dist.
  await shellIn(ROOT).run(`cp -R README.md package.json deploy dist docs libs services test ${folder}`);
  await shellIn(folder).run('npm pkg delete scripts.prepare && npm pack');
  return join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.tgz')),
  );
}

export async function tryInstalled(source, path = undefined) {
  const folder = scratch();
  const { start, run } = shellIn(folder, path);
  writeFileSync(join(folder, 'package.json'), '{}');
  await run(`npm install ${source} && npx --no petrimesh init && npm install`);
  const files = readdirSync(join(folder, 'node_modules/petrimesh'), { recursive: true }).filter(
    (file) => !file.startsWith('node_modules'),
  );
  expect(files).toEqual(expect.arrayContaining(['docs/LICENSE', 'deploy/chart/Chart.yaml']));
  expect(files.filter((file) => /^(test|libs|services)\b|\.test\.[jt]s$/.test(file))).toEqual([]);

  const entries = ['', '/run', '/verify', '/client', '/crawler', '/databuild'];
  writeFileSync(
    join(folder, 'entries.ts'),
    entries.map((entry, i) => `export * as e${i} from 'petrimesh${entry}';`).join('\n'),
  );
  writeFileSync(
    join(folder, 'wrong.ts'),
    "import { tokens } from 'petrimesh';\nimport { jobs } from './net.js';\n// @ts-expect-error\ntokens(jobs, [{ tenant: 1 }]);",
  );
  expect(await run('npm test')).toMatch(/3 passed/);
  expect(await run('npx --no petrimesh verify net.ts')).toMatch(/^Passed/);

  const running = start('npx --no petrimesh run net.ts --partitions 2 --port 0');
  const api = new Api(await running.url(), 'runner');
  await api.put('jobs', [
    { tenant: 'a', name: 'one' },
    { tenant: 'b', name: 'two' },
  ]);
  expect((await api.rest()).places).toMatchObject({ done: 2, machines: 2 });
  for (const path of ['/', '/dashboard/main.js', '/dashboard/style.css'])
    expect((await fetch(api.gateway + path)).status).toBe(200);
  await running.interrupt();

  const web = await startWeb({ hosts: 1, pagesPerHost: 10, proxies: 0, latencyMs: 0 });
  await run(`npx --no petrimesh crawl ${web.seeds[0]} --allow-private --delay 0 --backoff 0 --port 0`).finally(
    web.close,
  );
  expect(
    readLines(join(folder, 'crawl.jsonl'))
      .map(({ url }) => url)
      .sort(),
  ).toEqual(web.urls.toSorted());
}
