/** What the `petrimesh` command mounts of the crawler. */

import { type Command, Option } from 'commander';
import type { Application } from '../command/applications.js';
import { addCommand, flag, flags, wholeNumber } from '../command/flags.js';
import { crawlFlags, extractFlags } from './commands/flags.js';

export const crawlerApplication: Application = {
  name: 'crawler',
  netFile: new URL('index.js', import.meta.url),
  addCommands,
};

function addCommands(root: Command): void {
  addCommand(root, 'crawl [urls...]', "crawl the seeds' sites to the end", [
    ...crawlFlags(),
    ...flags.session(),
  ]).action(async (urls, given) => (await import('./commands/crawl.js')).crawlCommand(urls, given));

  addCommand(root, 'extract <archives...>', 'extract data from the pages in WARC files, with no request', [
    ...extractFlags(),
    ...flags.common(),
    flags.json(),
  ]).action(async (files, given) => (await import('./commands/extract.js')).extract(files, given));

  addCommand(root, 'demo', 'crawl a small bundled web on three partitions', flags.session()).action(async (given) =>
    (await import('./commands/demo.js')).demo(given),
  );
  addCommand(
    root,
    'demo-web',
    "serve the demo's web, and give its seeds and proxies to a crawler that runs elsewhere",
    [
      flag('--host <address>', 'the address to listen on').default('127.0.0.1'),
      new Option('--name <host>', 'by which the workers reach it').default('127.0.0.1'),
      flag('--port <number>', 'the first of its 18 ports', wholeNumber(1, 65_000)).default(8100),
      ...flags.gateway(),
      ...flags.common(),
    ],
  ).action(async (given) => (await import('./commands/demo-web.js')).demoWeb(given));
}
