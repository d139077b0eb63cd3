/** `npm run bench:crawler`: the resident memory of the real command, on SQLite, behind proxies that answer for every host. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { site } from '../support/applications/web.js';
import { Command } from '../support/command.js';
import { range, scratch, scratchFile } from '../support/scratch.js';

const LONG = { timeout: 1_200_000 };

/** Crawls until the marking is as wanted, and gives the most megabytes that were seen. */
async function crawlUntil(wanted, { urls, hosts, answer }, ...flags) {
  const proxies = await Promise.all(range(64).map(() => site(answer)));
  const seeds = range(urls).map((i) => `http://www.host${i % hosts}.test/articles/2020/${i}.html`);
  const lists = ['--seeds', scratchFile('s', seeds.join('\n')), '--proxies', scratchFile('p', proxies.join('\n'))];
  const command = new Command(['crawl', ...lists, '--data', scratch(), '--port', 0, ...flags]);
  const api = new Api(await command.url(), 'crawl');
  for (let most = 0; ; await sleep(1000)) {
    most = Math.max(most, execFileSync('ps', ['-o', 'rss=', '-p', String(command.child.pid)]) * 1024e-6);
    const { places, seconds } = await api.get('/marking');
    if (places && wanted(places)) return { megabytes: Math.round(most), seconds, stored: places.stored };
  }
}

test('a million URLs over 100,000 hosts, each asked once in 30 s', LONG, async () => {
  const last = new Map();
  let leastGap = Infinity;
  const answer = ({ headers: { host } }, response) => {
    leastGap = Math.min(leastGap, performance.now() - (last.get(host) ?? -Infinity));
    last.set(host, performance.now());
    response.end();
  };
  const allWait = ({ seen, robots, candidates, stored }) =>
    seen === 1e6 && robots === 1e5 && candidates === 0 && stored >= 1e4;
  console.log(await crawlUntil(allWait, { urls: 1e6, hosts: 1e5, answer }, '--delay', '30s'), { leastGap });
  expect(leastGap).toBeGreaterThanOrEqual(30_000);
});

test.each([10, 50_000])('18,000 stored pages with %i bytes of data each', LONG, async (bytes) => {
  const page = `<p>${'x'.repeat(bytes)}`;
  const answer = ({ url }, response) => response.end(url.endsWith('.html') ? page : '');
  const web = { urls: 25_000, hosts: 100, answer };
  console.log(bytes, await crawlUntil(({ stored }) => stored >= 18_000, web, '--delay', 0, '--field', 'text=p'));
});
