/** The commands and their flags. Each command's code is loaded only when it runs, to keep start-up short. */
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { duration, flag, flags, wholeNumber } from './flags.js';

export function program(): Command {
  const { version, description } = createRequire(import.meta.url)('petrimesh/package.json');
  const root = new Command('petrimesh').description(description).version(version).exitOverride();
  const command = (usage: string, summary: string, options: Option[], parent = root) => {
    const added = parent.command(usage).description(summary);
    for (const option of options) added.addOption(option);
    // Commander takes any value of a switch's variable, `false` too, to mean that it is on.
    for (const { envVar = '' } of options.filter((option) => option.isBoolean())) {
      if (/^(|0|false|no|off)$/i.test(process.env[envVar] ?? 'unset')) delete process.env[envVar];
    }
    return added;
  };

  command('run <file>', 'run a net and its HTTP API: on SQLite, or with --partitions over NATS', [
    ...flags.net(),
    flag('--until-finished', 'stop with a summary once the net is finished or stuck'),
    ...flags.session(),
  ]).action(async (file, given) => (await import('./run.js')).run(file, given));

  command('worker <file>', 'own one partition of a net, or stand by for it', [
    flag('--partition <name>', 'the partition to own').makeOptionMandatory(),
    flags.nats().makeOptionMandatory(),
    flag('--partitions <a,b,c>', 'the first routing table, if the net has none yet; a new name joins the table'),
    flag('--dedicated', 'join as a partition that owns only the keys pinned to it'),
    ...flags.net(),
    flags.replicas(),
    flag('--lease <duration>', 'how long a standby waits for a silent owner (default: 10s)', duration),
    flags.grace(),
    ...flags.common(),
  ]).action(async (file, given) => (await import('./worker.js')).worker(file, given));

  command('gateway', 'serve the HTTP API for every net on a NATS', [
    flags.nats().makeOptionMandatory(),
    ...flags.listen(),
    ...flags.common(),
  ]).action(async (given) => (await import('./gateway.js')).gateway(given));

  const partitions = root.command('partitions').description("list, add, pin and remove a running net's partitions");
  const loaded = () => import('./partitions.js');
  const change = (usage: string, summary: string, ...more: Option[]) =>
    command(
      usage,
      summary,
      [...more, new Option('--no-wait', 'return once keys begin to move'), ...flags.remote()],
      partitions,
    );
  command('list', "show each partition's load and heaviest keys, and any move", flags.remote(), partitions).action(
    async (given) => (await loaded()).list(given),
  );
  change(
    'add <name>',
    'add a partition, which takes its share of the keys once it has a worker',
    new Option('--dedicated', 'it owns only the keys pinned to it'),
  ).action(async (name, given) => (await loaded()).add(name, given));
  change('remove <name>', 'move its keys to the others, even if its worker is gone').action(async (name, given) =>
    (await loaded()).remove(name, given),
  );
  change('pin <key> <name>', 'move a key to a partition, and keep it there').action(async (key, name, given) =>
    (await loaded()).pin(key, name, given),
  );
  change('unpin <key>', 'let a key go back to where its hash puts it').action(async (key, given) =>
    (await loaded()).unpin(key, given),
  );

  command('crawl [urls...]', "crawl the seeds' sites to the end", [
    new Option('--seeds <file>', 'more seeds, one a line'),
    new Option('--out <file>', 'write a JSON line for each URL; - for stdout').default('crawl.jsonl'),
    new Option('--delay <duration>', 'the gap between requests to one domain').argParser(duration).default(1000, '1s'),
    new Option('--proxies <file>', 'HTTP proxies, one a line; each carries one request at a time'),
    new Option('--max-pages <n>', 'take on no more URLs than this').argParser(wholeNumber(1)),
    new Option('--max-depth <n>', 'follow links no further than this from a seed').argParser(wholeNumber(0)),
    new Option('--attempts <n>', 'tries for each URL (default: 4)').argParser(wholeNumber(1, 20)),
    new Option('--backoff <duration>', 'the wait before a first retry, which doubles (default: 1s)').argParser(
      duration,
    ),
    new Option('--allow-private', 'also crawl loopback and private addresses'),
    ...flags.session(),
  ]).action(async (urls, given) => (await import('./crawl.js')).crawlCommand(urls, given));

  command('demo', 'crawl a small bundled web on three partitions', flags.session()).action(async (given) =>
    (await import('./demo.js')).demo(given),
  );
  return root;
}
