/**
 * HTML that nobody here wrote: the PostgreSQL 15 manual, from Debian's postgresql-doc-15, which `.ci/run` provides.
 *
 * @module-tag full
 */
import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { site } from '../support/applications/web.js';
import { petrimesh, readLines } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const MANUAL = process.env.POSTGRESQL_MANUAL ?? '/usr/share/doc/postgresql-doc-15/html';
const TYPES = { '.html': 'text/html', '.css': 'text/css', '.svg': 'image/svg+xml' };

test.runIf(process.env.CI || existsSync(MANUAL))(
  'crawl finds the same pages as wget -r, embedded and on three partitions',
  async () => {
    let pages = [];
    const origin = await site(({ url }, response) => {
      const file = join(MANUAL, url);
      if (!existsSync(file) || !TYPES[extname(file)]) return response.writeHead(404).end();
      if (url.endsWith('.html')) pages.push(origin + url);
      return response.writeHead(200, { 'content-type': TYPES[extname(file)] }).end(readFileSync(file));
    });
    const seed = `${origin}/index.html`;
    // wget exits 8 over the manual's one dead link.
    await promisify(execFile)('wget', ['-q', '-r', '--no-proxy', seed], { cwd: scratch() }).catch(({ code }) =>
      expect(code).toBe(8),
    );
    const expected = pages.sort();
    expect(expected.length).toBeGreaterThan(1000);

    for (const flags of [[], ['--partitions', 3]]) {
      pages = [];
      const out = join(scratch(), 'manual.jsonl');
      expect(
        await petrimesh(['crawl', seed, '--delay', 0, '--allow-private', '--out', out, '--port', 0, ...flags]),
      ).toMatchObject({ status: 0 });
      const lines = readLines(out).filter(({ status }) => status === 200);
      expect(lines.map(({ url }) => url).sort()).toEqual(expected);
      expect(pages.sort()).toEqual(expected);
      expect(lines.find(({ url }) => url.endsWith('/sql-select.html')).title).toBe('SELECT');
    }
  },
);
