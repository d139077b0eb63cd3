/** The commands that work on what a net has stored. */

import { type Command, Option } from 'commander';
import { MAX_PARTITIONS } from '../../../../libs/partition/routing/changes.js';
import { addCommand, flags, wholeNumber } from '../../../command/flags.js';

const folder = () => new Option('--data <folder>', 'a SQLite store that no run uses, in place of a gateway');
const backups = () => import('./backup.js');

export function addStoreCommands(root: Command): void {
  const stopped = () => [
    ...flags.store(),
    new Option('--data <folder>', 'the folder of a `run --partitions`, in place of --nats or --postgres'),
    flags.json(),
  ];
  addCommand(root, 'repair <net>', "rebuild a lost or damaged routing table from the partitions' logs", [
    new Option('--from <id>', 'if the store has logs of several nets of that name: a partition of the one to keep'),
    ...stopped(),
  ]).action(async (net, given) => (await import('./maintenance.js')).repair(net, given));
  addCommand(root, 'delete <nets...>', 'delete stopped nets for good, with all their tokens and archives', [
    new Option('--yes', 'do not ask'),
    ...stopped(),
  ]).action(async (nets, given) => (await import('./maintenance.js')).deleteNets(nets, given));

  addCommand(root, 'schema', 'print the SQL that creates or migrates the schema petrimesh in PostgreSQL', []).action(
    async () => console.log((await import('../../../../libs/backends/postgres/schema.js')).SCHEMA_SQL),
  );

  addCommand(root, 'backup <file>', 'save a whole net as one consistent cut, while it runs', [
    folder(),
    ...flags.remote(),
  ]).action(async (file, given) => (await backups()).backup(file, given));
  addCommand(root, 'restore <file>', 'make a new store from a backup', [
    new Option('--data <folder>', 'a new folder for `run`: on SQLite, or with --partitions on a NATS of its own'),
    new Option('--partitions <n>', 'so many, named p1, p2 and so on').argParser(wholeNumber(1, MAX_PARTITIONS)),
    new Option('--names <a,b,c>', "the partitions' names, in place of that").conflicts('partitions'),
    ...flags.store(),
    flags.replicas(),
    flags.limit(),
    flags.json(),
  ]).action(async (file, given) => (await import('./restore.js')).restoreFrom(file, given));
  addCommand(
    root,
    'dry-run <file>',
    "show what this code's migrations would do to a net's state, and what it would strand",
    [
      ...flags.net(),
      folder(),
      new Option('--backup <file>', 'a backup, in place of a gateway').conflicts('data'),
      ...flags.gateway(),
      flags.json(),
    ],
  ).action(async (file, given) => (await backups()).dryRun(file, given));
}
