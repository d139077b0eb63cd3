/** The commands that list and change a running net's partitions. */

import { type Command, Option } from 'commander';
import { addCommand, flags } from '../../../command/flags.js';

export function addPartitionCommands(root: Command): void {
  const partitions = root
    .command('partitions')
    .description("list, add, pin, balance and remove a running net's partitions");
  const loaded = () => import('./partitions.js');
  const change = (usage: string, summary: string, ...more: Option[]) =>
    addCommand(partitions, usage, summary, [
      ...more,
      new Option('--no-wait', 'return once keys begin to move'),
      ...flags.remote(),
    ]);
  addCommand(partitions, 'list', "show each partition's load and heaviest keys, and any move", flags.remote()).action(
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
  change('balance', 'propose pins that even out the load', new Option('--apply', 'make them')).action(async (given) =>
    (await loaded()).balance(given),
  );
  change('cancel', 'take back the change that is under way').action(async (given) => (await loaded()).cancel(given));
}
