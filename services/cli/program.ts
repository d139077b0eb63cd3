/** The commands and their flags. Each command's code is loaded only when it runs, to keep start-up short. */
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { MAX_PARTITIONS } from '../../libs/partition/routing/changes.js';
import { crawlFlags } from './crawl-flags.js';
import { addDatabuildCommands } from './databuild-program.js';
import { addCommand, duration, flag, flags, repeatable, size, wholeNumber } from './flags.js';
import { addOperatingCommands } from './operate-program.js';

export function program(): Command {
  const { version, description } = createRequire(import.meta.url)('petrimesh/package.json');
  const root = new Command('petrimesh').description(description).version(version).exitOverride();
  const command = (usage: string, summary: string, options: Option[], parent = root) =>
    addCommand(parent, usage, summary, options);

  command('init [folder]', 'start a project: a net, a scenario, a test, a Dockerfile and a guide', []).action(
    async (folder) => (await import('./init.js')).init(folder),
  );

  command('run <file>', 'run a net and its HTTP API: on SQLite, or with --partitions over NATS', [
    ...flags.net(),
    flag('--until-finished', 'stop with a summary once the net is finished or stuck'),
    ...flags.session(),
  ]).action(async (file, given) => (await import('./run.js')).run(file, given));

  command('worker <file>', 'own one partition of a net, or stand by for it', [
    flag('--partition <name>', 'the partition to own').makeOptionMandatory(),
    ...flags.nats(true),
    flags.natsWait(),
    flag('--partitions <a,b,c>', 'the first routing table, if the net has none yet; a new name joins the table'),
    flag('--dedicated', 'join as a partition that owns only the keys pinned to it'),
    ...flags.net(),
    flags.replicas(),
    flag('--lease <duration>', 'how long a standby waits for a silent owner (default: 10s)', duration),
    flags.grace(),
    flag('--health-port <number>', 'serve /healthz and /readyz there', wholeNumber(1, 65_535)),
    flag('--host <address>', 'the address for that').default('127.0.0.1'),
    ...flags.common(),
  ]).action(async (file, given) => (await import('./worker.js')).worker(file, given));

  command('gateway', 'serve the HTTP API for every net on a NATS', [
    ...flags.nats(true),
    flags.natsWait(),
    ...flags.listen(),
    ...flags.common(),
  ]).action(async (given) => (await import('./gateway.js')).gateway(given));

  command('scale <file>', "bring a net's partitions and pins on a NATS to what is given, and wait for the moves", [
    new Option('--partitions <n>', 'so many share the keys: p1, p2 and so on')
      .argParser(wholeNumber(1, MAX_PARTITIONS))
      .makeOptionMandatory(),
    new Option('--dedicated <json>', 'dedicated partitions and their keys: {"vip": ["example.com"]}'),
    new Option('--only-remove', 'only drain and remove the others, before their workers go'),
    ...flags.nats(true),
    flags.natsWait(),
    ...flags.net(),
    ...flags.common(),
  ]).action(async (file, given) => (await import('./scale.js')).scale(file, given));

  addOperatingCommands(root);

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

  command('check <file>', "show what a net's arcs prove for any data: invariants, leaks and joins", [
    ...flags.net(),
    new Option('--strict', 'exit with status 1 if there is a warning'),
    flags.json(),
  ]).action(async (file, given) => (await import('./check.js')).check(file, given));

  command('verify <file>', 'search every state of a scenario, or of a PNML net, for failures', [
    ...flags.net(),
    new Option('--max-states <n>', 'give up after so many (default: 2000000; for PNML 10000000)').argParser(
      wholeNumber(1),
    ),
    new Option('--max-memory <size>', 'give up at this much memory (default: 2GiB)').argParser(size),
    new Option('--no-liveness', 'keep no edges: less memory, and no check for loops without an end'),
    new Option('--first', 'stop at the first failure'),
    new Option('-o, --out <file>', 'save the report as JSON, for simulate --replay'),
    flags.limit(),
    flags.json(),
  ]).action(async (file, given) => (await import('./verify.js')).verify(file, given));

  command('simulate <file>', 'run a scenario in virtual time; give --set several values to compare them', [
    ...flags.net(),
    new Option('--seed <n>', 'the same seed gives the same run (default: 1)').argParser(wholeNumber(0, 2 ** 30)),
    new Option('--seeds <n>', 'how many runs of each setting to compare (default: 5)').argParser(wholeNumber(1, 1000)),
    new Option('--for <duration>', 'virtual time (default: until the net comes to rest)').argParser(duration),
    new Option('--partitions <n>', 'run it in the cluster simulator').argParser(wholeNumber(1, MAX_PARTITIONS)),
    new Option('--faults', 'with crashes, freezes and a failing store, on 3 partitions or --partitions'),
    new Option('--max-firings <n>', 'give up after so many (default: 10000000)').argParser(wholeNumber(1)),
    new Option('--from <url>', "start from a running net's marking, with its measured effect times and failures"),
    repeatable('--keep <name>', "with --from, a place's tokens or a transition's mock from the scenario"),
    flags.token(),
    new Option('--replay <report>', 'take the traces that verify has saved again').conflicts([
      ...['seed', 'seeds', 'for', 'partitions', 'faults', 'maxFirings', 'out', 'from'],
    ]),
    new Option('-o, --out <file>', 'write an HTML report with plots'),
    flags.limit(),
    flags.json(),
  ]).action(async (file, given) => (await import('./simulate.js')).simulate(file, given));

  command('draw <file>', 'draw a net as SVG, DOT or Mermaid', [
    ...flags.net(),
    new Option('-o, --out <file>', 'write it there and not to stdout; its ending picks the format'),
    new Option('--format <format>', '(default: svg)').choices(['svg', 'dot', 'mermaid']),
  ]).action(async (file, given) => (await import('./draw.js')).draw(file, given));

  command('crawl [urls...]', "crawl the seeds' sites to the end", [...crawlFlags(), ...flags.session()]).action(
    async (urls, given) => (await import('./crawl.js')).crawlCommand(urls, given),
  );

  addDatabuildCommands(root);

  command('demo', 'crawl a small bundled web on three partitions', flags.session()).action(async (given) =>
    (await import('./demo.js')).demo(given),
  );
  command('demo-web', "serve the demo's web, and give its seeds and proxies to a crawler that runs elsewhere", [
    flag('--host <address>', 'the address to listen on').default('127.0.0.1'),
    new Option('--name <host>', 'by which the workers reach it').default('127.0.0.1'),
    flag('--port <number>', 'the first of its 18 ports', wholeNumber(1, 65_000)).default(8100),
    ...flags.gateway(),
    ...flags.common(),
  ]).action(async (given) => (await import('./demo-web.js')).demoWeb(given));
  return root;
}
