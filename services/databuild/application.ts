/** What the `petrimesh` command and the gateway mount of the data build. */

import { type Command, Option } from 'commander';
import type { Application } from '../command/applications.js';
import { addCommand, flag, flags } from '../command/flags.js';

const terms = () => [
  new Option('--data-time <time>', 'what the TTL and SLA count from, such as 2026-01-31 (default: now)'),
  new Option('--ttl <duration>', 'the want expires after this long'),
  new Option('--sla <duration>', 'the want is late after this long'),
];

export const databuildApplication: Application = {
  name: 'databuild',
  netFile: new URL('index.js', import.meta.url),
  addCommands,
  routes: async () => (await import('./routes/routes.js')).DATABUILD_ROUTES,
};

function addCommands(root: Command): void {
  addCommand(root, 'databuild', 'build data refs, and what they turn out to need', [
    flag('--jobs <file>', 'the jobs, as JSON or YAML').makeOptionMandatory(),
    new Option(
      '--want <refs...>',
      'refs or ranges, each a want of its own; with no refs at all it serves until stopped',
    ),
    new Option('--publish <refs...>', 'external refs that are there'),
    new Option('--taint <refs...>', 'refs that are unfit; this comes before --publish and --want'),
    new Option('--cascade', 'also taint all that was built from them'),
    ...terms(),
    ...flags.session(),
  ]).action(async (given) => (await import('./commands/databuild.js')).databuild(given));

  const wants = root.command('wants').description("make, list, explain and cancel a running data build's wants");
  const refs = root.command('refs').description("publish, taint and look up a running data build's refs");
  const loaded = () => import('./commands/remote.js');
  const remote = (parent: Command, usage: string, summary: string, ...more: Option[]) =>
    addCommand(parent, usage, summary, [...more, ...flags.remote()]);
  remote(
    wants,
    'add <refs...>',
    'make one want of these refs or ranges, and print its id',
    ...terms(),
    new Option('--id <id>', 'its id, which makes the command safe to repeat'),
    new Option('--wait', 'wait for its end, and exit with 1 unless it is satisfied'),
  ).action(async (names, given) => (await loaded()).addWant(names, given));
  remote(
    wants,
    'list',
    'those that are active, or have ended in the last 30 days',
    new Option('--status <status>', 'only those, such as active or failed'),
  ).action(async (given) => (await loaded()).listWants(given));
  remote(wants, 'show <id>', 'the tree of what it waits for, and why').action(async (id, given) =>
    (await loaded()).showWant(id, given),
  );
  remote(wants, 'cancel <id>', 'end it, and the runs that nothing else wants').action(async (id, given) =>
    (await loaded()).cancelWant(id, given),
  );
  remote(
    refs,
    'publish <refs...>',
    'make external refs live',
    new Option('--error <reason>', 'they will not come: fail the wants that wait for them'),
  ).action(async (names, given) => (await loaded()).publish(names, given));
  remote(
    refs,
    'taint <refs...>',
    'mark refs unfit, so that they are built again when wanted',
    new Option('--cascade', 'also all that was built from them'),
    new Option('--dry-run', 'only list them'),
  ).action(async (names, given) => (await loaded()).taint(names, given));
  remote(
    refs,
    'list [prefix]',
    'those that are not missing',
    new Option('--state <state>', 'only those, such as live or tainted'),
  ).action(async (prefix, given) => (await loaded()).listRefs(prefix, given));
  remote(refs, 'show <ref>', 'its state and its last runs').action(async (ref, given) =>
    (await loaded()).showRef(ref, given),
  );
  remote(refs, 'output <run>', 'what a run printed').action(async (run, given) =>
    (await loaded()).showOutput(run, given),
  );
}
