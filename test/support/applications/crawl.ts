import { join } from 'node:path';
import { expect } from 'vitest';
import { petrimesh, readLines } from '../command.js';
import { scratch } from '../scratch.js';

/** Crawls to the end with no delay, and returns the lines. */
export async function crawl(...args) {
  const out = join(scratch(), 'out.jsonl');
  const ended = await petrimesh([
    'crawl',
    '--delay',
    0,
    '--backoff',
    '30ms',
    '--allow-private',
    '--port',
    0,
    '--out',
    out,
    ...args,
  ]);
  expect(ended).toMatchObject({ status: 0 });
  return Object.defineProperty(readLines(out), 'stderr', { value: ended.stderr });
}

export const links = (...hrefs) => hrefs.map((href) => `<a href="${href}">x</a>`).join('');
