/**
 * `npm run bench:crawler`: the resident memory of the real command, on SQLite, behind proxies that answer for every host.
 * `URLS` sets the size of the large crawl, which has a host for every ten.
 */
import { execFileSync } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { site } from '../support/applications/web.js';
import { Command } from '../support/command.js';
import { eventually, range, scratch, scratchFile } from '../support/scratch.js';

const HOURS = { timeout: 6 * 3_600_000 };
/** A list is taken on in turn with the fetching, so with instant pages most of it would be crawled before all was in. */
const PAGE_MS = 1000;
const URLS = Number(process.env.URLS ?? 10_000_000);
const LINES_AT_ONCE = 5000;

async function argumentsFor({ urls, hosts, answer }, ...flags) {
  const proxies = await Promise.all(range(64).map(() => site(answer)));
  const seeds = scratchFile('seeds.txt', '');
  // A host's URLs are together, as in a list that was exported site by site. The hosts are in no order.
  const hostOf = (i) => (Math.floor((i * hosts) / urls) * 611_953) % hosts;
  const lineOf = (i) => `http://www.host${hostOf(i)}.test/articles/2020/${i}.html\n`;
  for (let from = 0; from < urls; from += LINES_AT_ONCE)
    appendFileSync(
      seeds,
      range(LINES_AT_ONCE)
        .map((i) => lineOf(from + i))
        .join(''),
    );
  return [
    'crawl',
    '--seeds',
    seeds,
    '--proxies',
    scratchFile('p', proxies.join('\n')),
    '--data',
    scratch(),
    '--port',
    0,
    ...flags,
  ];
}

/** Crawls until the marking is as wanted, kills the command, and gives the most megabytes that were seen. */
async function crawlUntil(wanted, args) {
  const command = new Command(args);
  const api = new Api(await command.url(), 'crawl');
  for (let most = 0, looks = 1; ; looks++, await sleep(1000)) {
    most = Math.max(most, execFileSync('ps', ['-o', 'rss=', '-p', String(command.child.pid)]) * 1024e-6);
    const { places, seconds } = await api.get('/marking');
    const figures = {
      megabytes: Math.round(most),
      seconds,
      seen: places?.seen,
      hosts: places?.robots,
      stored: places?.stored,
    };
    if (looks % 60 === 0) console.log(JSON.stringify(figures));
    if (!places || !wanted(places)) continue;
    command.killAll();
    await command.ended;
    return figures;
  }
}

test(`${URLS} URLs, with each host asked once in 30 s, and then a restart`, HOURS, async () => {
  const last = new Map();
  let [leastGap, requests] = [Infinity, 0];
  const answer = ({ url, headers: { host } }, response) => {
    leastGap = Math.min(leastGap, performance.now() - (last.get(host) ?? -Infinity));
    last.set(host, performance.now());
    requests++;
    if (url.endsWith('/robots.txt')) response.end();
    else setTimeout(() => response.end(), PAGE_MS);
  };
  const args = await argumentsFor({ urls: URLS, hosts: URLS / 10, answer }, '--delay', '30s');
  const allAreIn = ({ seen, robots, candidates }) => seen === URLS && robots === URLS / 10 && candidates === 0;
  const figures = await crawlUntil(allAreIn, args);
  const [began, before] = [performance.now(), requests];
  new Command(args);
  await eventually('a request', () => requests > before, 600_000);
  console.log(figures, { leastGap, secondsToResume: (performance.now() - began) / 1000 });
  expect(leastGap).toBeGreaterThanOrEqual(30_000);
});

test.each([10, 50_000])('18,000 stored pages with %i bytes of data each', HOURS, async (bytes) => {
  const page = `<p>${'x'.repeat(bytes)}`;
  const answer = ({ url }, response) => response.end(url.endsWith('.html') ? page : '');
  const args = await argumentsFor({ urls: 25_000, hosts: 100, answer }, '--delay', 0, '--field', 'text=p');
  console.log(bytes, await crawlUntil(({ stored }) => stored >= 18_000, args));
});
