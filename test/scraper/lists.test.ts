import { appendFileSync, linkSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Random } from '../../libs/sim/random.js';
import { checkOutputs } from '../../services/scraper/commands/formats.js';
import { HostCounts } from '../../services/scraper/commands/host-counts.js';
import { feedSeeds, seedsOf } from '../../services/scraper/commands/seeds.js';
import { parseSeed } from '../../services/scraper/reading/lists/addresses.js';
import { openSeeds, readProxies, siteOfSeed } from '../../services/scraper/reading/lists.js';
import { siteOf } from '../../services/scraper/reading/scope.js';
import { Sites } from '../../services/scraper/reading/sites.js';
import { range, scratch, scratchFile, silentLog } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

function readSeeds(content, name = 'seeds.txt') {
  const list = openSeeds(scratchFile(name, content));
  return { entries: [...list.read(parseSeed)].flatMap(({ entries }) => entries), complaints: list.complaints };
}

const clean = 'https://a.test/\nhttp://127.0.0.1:81/é\n';
test.each([
  ['with a BOM and CRLF', `\ufeff${clean.replaceAll('\n', '\r\n')}`],
  ['with CR alone', clean.replaceAll('\n', '\r')],
  ['as UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
  ['as Windows-1252', Buffer.from(clean, 'latin1')],
  ['with comments, blanks and no schemes', '# seeds\n\n  A.TEST  # ours, all\n127.0.0.1:81/é'],
  ['as a CSV with a url column', 'name,URL\n"Two\nlines, too",a.test\n# none\n,\nb,http://127.0.0.1:81/é'],
  ['as a CSV with semicolons and a title', 'Our sites;\n\n"Url";"name"\r\n"https://a.test/";a\r\n127.0.0.1:81/é;b'],
  ['as one column with a heading', `url\n${clean}`],
  ['from a spreadsheet', '"https://a.test/",,\n,,\nhttp://127.0.0.1:81/é;\n'],
  ['with the address first', 'Page,Label\nhttps://a.test/,Bakery\nhttp://127.0.0.1:81/é,Mill'],
  ['under any heading', 'Firma;Startseite;Mail\nSt.Mary;https://a.test/;a@a.test\nMill;http://127.0.0.1:81/é;'],
  ['beside a street address', 'Address,Homepage\n12 Mill Lane,a.test\n"3, High St",127.0.0.1:81/é'],
  ['in columns without headings', 'Bakery\thttps://a.test/\nMill\thttp://127.0.0.1:81/é'],
])('seeds are read %s', (_, content) => {
  expect(readSeeds(content)).toEqual({ entries: ['https://a.test/', 'http://127.0.0.1:81/%C3%A9'], complaints: [] });
});

test('a comma stays in the URL of a plain list, and a table that is in doubt is refused', () => {
  expect(readSeeds('https://a.test/1,2\nhttps://a.test/3,4').entries[1]).toBe('https://a.test/3,4');
  expect(() => readSeeds('https://a.test/,Bakery', 'seeds.csv')).toThrow(/Add headings, with 'url'/);
  expect(() => readSeeds('Old,New\nhttps://a.test/,https://b.test/')).toThrow(/columns 1 and 2 hold URLs/);
  expect(() => readSeeds('name,url\n"a,a.test')).toThrow(/never closed/);
});

test('rows keep their cells and numbers across blocks, and complaints are bounded', () => {
  const rows = range(20_000).map((i) => `"one\r\ntwo\r\nthree, ${i}",https://a.test/${i}`);
  const { entries, complaints } = readSeeds(['name,url', ...rows, ...Array(50).fill('x,y')].join('\r\n'));
  expect(entries).toEqual(range(20_000).map((i) => `https://a.test/${i}`));
  expect([complaints.length, complaints[0], complaints[20]]).toEqual([
    21,
    expect.stringMatching(/line 60002 /),
    expect.stringMatching(/30 more lines/),
  ]);
});

test('the quick way to a site agrees with the parser', () => {
  const lines = [
    'https://www.a.co.uk/x',
    'http://a.github.io',
    'https://co.uk/',
    'http://-a-.test/',
    'http://xn--a.test/',
  ];
  expect(lines.map(siteOfSeed)).toEqual(lines.map(parseSeed).map((seed) => seed && siteOf(seed)));
});

test.each([
  ['host,port\np.test,3128', 'http://p.test:3128/'],
  [
    'Port;IP Address;Password;Login;Protocol\n1080;192.0.2.1;p@s:s#;me;SOCKS5',
    'socks5://me:p%40s%3As%23@192.0.2.1:1080',
  ],
  ['p.test:3128:me:p@ss.wo:rd', 'http://me:p%40ss.wo%3Ard@p.test:3128/'],
  ['host,port\np.test,3128.0', 'http://p.test:3128/'],
  ['me:secret:p.test:3128', 'http://me:secret@p.test:3128/'],
  ['p.test\t3128\tme\tsecret', 'http://me:secret@p.test:3128/'],
  ['me:12:34@p.test:3128', 'http://me:12%3A34@p.test:3128/'],
  ['SOCKS5H://me:secret@P.test:80/', 'socks5h://me:secret@p.test:80'],
  ['socks4://[::1]', 'socks4://[::1]:1080'],
])('the proxy in %j is read', (content, url) => {
  expect(readProxies(scratchFile('proxies', content))).toEqual({ entries: [url], complaints: [] });
});

test('a bad proxy is named by its line and never quoted', () => {
  const { entries, complaints } = readProxies(scratchFile('p', 'word\np.test:3128\np.test:99999:me:hunter2\n'));
  expect([entries, complaints.map((text) => /line (\d)/.exec(text)[1])]).toEqual([['http://p.test:3128/'], ['1', '3']]);
  expect(complaints.join()).not.toMatch(/hunter2/);
  expect(() => readProxies('p.test:3128:me:hunter2')).toThrow(/^Cannot read p.test:3128:… \(/);
});

/** Returns the URLs that were put before the stand-in for the net broke off. */
async function feed(flags, { most = Infinity, seen = 1 } = {}) {
  const urls = [];
  const put = async (_, tokens) => {
    if (urls.length >= most) throw new Error('killed');
    urls.push(...tokens.map(({ url }) => url));
  };
  const { signal } = new AbortController();
  const client = { put, marking: async () => ({ places: { seen } }) };
  const seeds = await seedsOf([], flags, silentLog, signal);
  await feedSeeds({ client, signal }, seeds, flags.data).catch((error) => expect(error.message).toBe('killed'));
  return urls;
}

async function resumes(padding) {
  const all = range(6000).map((i) => `https://a.test/${i}`);
  const rows = all.map((url) => `${url},é${'x'.repeat(padding)}\r\n`);
  const flags = { seeds: scratchFile('seeds.csv', `url,text\r\n${rows.join('')}`), data: scratch() };
  const before = await feed(flags, { most: 3000 });
  expect(before.length).toBeLessThan(all.length);
  expect([...before, ...(await feed(flags))]).toEqual(all);
  expect(await feed(flags)).toEqual([]);
  expect(await feed(flags, { seen: 0 })).toEqual(all);
  appendFileSync(flags.seeds, 'https://b.test/,\n');
  expect(await feed(flags)).toEqual([...all, 'https://b.test/']);
}

test('feeding goes on where it was, unless the store is empty or the file has changed', () => resumes(200));
test('so it does in a file that is too large to hold', FULL, () => resumes(12_000));

test('no output replaces an input, by any path', async () => {
  const folder = scratch();
  const at = (name) => `${folder}/${name}`;
  mkdirSync(at('data'));
  for (const name of ['seeds', 'proxies', 'own.ts']) writeFileSync(at(name), '');
  symlinkSync(at('seeds'), at('soft'));
  symlinkSync(at('data'), at('folder'));
  linkSync(at('proxies'), at('hard'));
  const flags = { seeds: at('seeds'), proxies: at('proxies'), extractor: at('own.ts'), data: at('data') };
  const refusals = {
    soft: /seeds file/,
    hard: /proxies file/,
    'data/../own.ts': /extractor/,
    'folder/new': /data folder/,
  };
  for (const [name, message] of Object.entries(refusals)) {
    await expect(checkOutputs({ ...flags, out: at(name) })).rejects.toThrow(message);
    await expect(checkOutputs({ ...flags, out: '-', failures: at(name) })).rejects.toThrow(message);
  }
  await expect(checkOutputs({ out: at('data/a'), failures: at('folder/a') })).rejects.toThrow(/the same file/);
  await expect(checkOutputs({ ...flags, out: at('data.csv') })).resolves.toBeUndefined();
});

test('hosts are counted exactly, and a late one can still lead', () => {
  const counts = new HostCounts(2);
  for (const i of range(40_000)) counts.add(`h${i % 20_000}.test`, i === 39_000);
  expect(counts.size).toBe(20_000);
  expect(counts.leading).toMatchObject([
    { name: 'h19000.test', pages: 2, failed: 1 },
    { name: 'h0.test', pages: 2, failed: 0 },
  ]);
});

test('a set of sites has what it was given, and no part of a name or longer name', () => {
  const random = new Random(1);
  const name = () => range(random.integer(1, 4)).reduce((text) => text + random.pick([...'ab.:1']), '');
  for (const size of range(60)) {
    const given = new Set(range(size).map(name));
    const sites = Sites.of(given);
    const asked = [...given, ...range(40).map(name)];
    expect(asked.filter((each) => sites.has(each))).toEqual(asked.filter((each) => given.has(each)));
    expect(new Set(sites)).toEqual(given);
  }
});
