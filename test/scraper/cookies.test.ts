import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CookieStore } from '../../services/scraper/fetching/cookie-store.js';
import { crawl, links } from '../support/applications/crawl.js';
import { fetcher, textOf } from '../support/applications/fetcher.js';
import { loggedSite, site } from '../support/applications/web.js';
import { range, scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

/** Sets the cookies in its query, and answers with those that it got. As a proxy, it stands for every host. */
async function visitor(settings) {
  const address = await site(({ url, headers }, response) =>
    response.writeHead(200, { 'set-cookie': new URL(url).searchParams.getAll('set') }).end(headers.cookie),
  );
  const fetch = fetcher(settings, { address });
  return {
    set: async (url, ...cookies) =>
      (await fetch(`http://${url}?${new URLSearchParams(cookies.map((each) => ['set', each]))}`)).answer.gotCookie,
    sent: async (url) => textOf(await fetch(`http://${url}`)),
  };
}

test('cookies stay within their site, host and path', async () => {
  const { set, sent } = await visitor();
  await set(
    'www.a.com/',
    'host=1',
    'site=1; Domain=a.com',
    'path=1; Path=/p',
    'all=1; Domain=com',
    'b=1; Domain=b.com',
  );
  await set('127.0.0.1:81/', 'port=81');
  const urls = ['www.a.com/p/q', 'shop.a.com/', 'b.com/', '127.0.0.1:81/', '127.0.0.1:82/'];
  expect(await Promise.all(urls.map(sent))).toEqual(['path=1; host=1; site=1', 'site=1', '', 'port=81', '']);
});

test('an answer says whether it changed a cookie, and a cookie in use expires', async () => {
  const { set, sent } = await visitor();
  const got = [];
  for (const cookie of ['a=1', 'a=1; Max-Age=99', 'a=2; Max-Age=60', 'b=1; Max-Age=0', 'c=1; Domain=b.com'])
    got.push(await set('a.com/', cookie));
  expect(got).toEqual([true, undefined, true, undefined, undefined]);
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 40_000 });
  onTestFinished(() => vi.useRealTimers());
  expect(await sent('a.com/')).toBe('a=2');
  vi.setSystemTime(Date.now() + 40_000);
  expect(await sent('a.com/')).toBe('');
});

test("the user's own cookie is sent too, and alone if cookies are off", async () => {
  for (const cookies of [true, false]) {
    const { set, sent } = await visitor({ cookies, headers: ['Cookie: own=1'] });
    await set('a.com/', 'own=2', 'new=1');
    expect(await sent('a.com/')).toBe(cookies ? 'own=1; new=1' : 'own=1');
  }
});

test("a site's cookies and the whole store are bounded", async () => {
  const { set, sent } = await visitor();
  for (const from of [0, 60]) await set('a.com/', ...range(60).map((i) => `c${from + i}=1`), `big=${'x'.repeat(4096)}`);
  expect((await sent('a.com/')).split('; ')).toEqual(range(100).map((i) => `c${20 + i}=1`));
  const store = new CookieStore(undefined, 200_000);
  for (const i of range(200)) store.update(`s${i}`, () => 'x'.repeat(4000));
  expect([store.get('s0'), store.get('s199')?.length]).toEqual([undefined, 4000]);
  store.close();
});

test('workers share a private file, which the first cookie creates', async () => {
  const cookiesFile = join(scratch(), 'cookies.db');
  const [one, other] = [await visitor({ cookiesFile }), await visitor({ cookiesFile })];
  expect([await other.sent('a.com/'), existsSync(cookiesFile)]).toEqual(['', false]);
  await one.set('a.com/', 'a=1');
  await expect.poll(() => other.sent('a.com/'), { timeout: 60_000 }).toBe('a=1');
  await other.set('a.com/', 'b=1');
  expect(await one.sent('a.com/')).toBe('a=1; b=1');
  expect(['', '-wal'].map((end) => statSync(cookiesFile + end).mode & 0o777)).toEqual([0o600, 0o600]);
  writeFileSync(`${cookiesFile}2`, 'not a database');
  expect(await (await visitor({ cookiesFile: `${cookiesFile}2` })).sent('a.com/')).toMatch(/cookies.db2.*delete it/);
});

test('cookies survive a restart, and are in no other file', FULL, async () => {
  const web = await loggedSite(() => ({ '/': [200, { 'set-cookie': 'id=hunter2' }, links('/a')], '/a': '', '/b': '' }));
  const data = scratch();
  const first = await crawl(web.origin, '--data', data);
  const second = await crawl(`${web.origin}/b`, '--data', data);
  expect(web.visits.slice(-2).map(({ path, headers }) => `${path} ${headers.cookie}`)).toEqual([
    '/a id=hunter2',
    '/b id=hunter2',
  ]);
  const store = readFileSync(join(data, 'petrimesh.db'), 'latin1');
  expect(JSON.stringify(second) + first.stderr + second.stderr + store).not.toContain('hunter2');
  const { answer } = await fetcher({ keepBodies: true })(`${web.origin}/`);
  expect(JSON.stringify(answer.headers)).not.toContain('hunter2');
});
