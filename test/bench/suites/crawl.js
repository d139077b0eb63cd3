/** Each crawler is a new process. The site keeps the time, from the first request to the last, and counts every page. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { COMMAND } from '../support/hosts.js';
import { folder } from '../support/servers.js';
import { range } from '../support/workload.js';

const [HOSTS, PAGES, LINKS, PAGE_BYTES] = [50, 10_000, 10, 2048];

async function startSite() {
  const servers = range(HOSTS).map(() => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  const urlOf = (page) => `http://127.0.0.1:${ports[page % HOSTS]}/page/${page}`;
  // Two links make a tree that reaches every page, and the rest go anywhere.
  const linksOf = (page) =>
    range(LINKS).map((i) => (i < 2 ? 2 * page + 1 + i : (page * 7919 + i) * (i * 2 + 27)) % PAGES);
  const bodies = range(PAGES).map((page) => {
    const links = linksOf(page).map((to) => `<li><a href="${urlOf(to)}">Page ${to}</a></li>`);
    const html = `<!doctype html><html><head><title>Page ${page}</title></head><body><ul>${links.join('')}</ul><p>`;
    return Buffer.from(html.padEnd(PAGE_BYTES, 'Some words to read. '));
  });
  const site = { seeds: range(HOSTS).map(urlOf), asked: new Uint8Array(PAGES), first: undefined, last: 0 };
  const answer = ({ url }, response) => {
    site.last = performance.now();
    site.first ??= site.last;
    const page = url.slice('/page/'.length);
    if (!bodies[page]) return response.writeHead(404).end();
    site.asked[page]++;
    response
      .writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'content-length': PAGE_BYTES })
      .end(bodies[page]);
  };
  for (const server of servers) server.on('request', answer);
  return site;
}

const trial =
  (file, ...args) =>
  async () => {
    const site = await startSite();
    const { stdout } = await promisify(execFile)(process.execPath, [file, ...args, ...site.seeds], { cwd: folder() });
    assert.equal(JSON.parse(stdout).pages, PAGES);
    assert.equal(site.asked.filter((times) => times === 1).length, PAGES);
    return { rate: (PAGES / (site.last - site.first)) * 1000 };
  };

const peer = (name) => fileURLToPath(new URL(`../crawlers/${name}.js`, import.meta.url));

export const trials = {
  Petrimesh: trial(
    COMMAND,
    'crawl',
    '--data',
    'data',
    '--delay',
    '0',
    '--concurrency',
    '2',
    '--allow-private',
    '--json',
  ),
  Crawlee: trial(peer('crawlee')),
  'spider-rs': trial(peer('spider')),
};

export const goals = (figures) => [
  { what: 'crawl ÷ Crawlee', is: figures.Petrimesh.rate / figures.Crawlee.rate, least: 4 },
  { what: 'crawl ÷ spider-rs', is: figures.Petrimesh.rate / figures['spider-rs'].rate, least: 0.5 },
];
