/** The commands that examine a net without running it. */

import { type Command, Option } from 'commander';
import { MAX_PARTITIONS } from '../../../../libs/partition/routing/changes.js';
import { addCommand, duration, flags, repeatable, size, wholeNumber } from '../../../command/flags.js';

export function addStudyCommands(root: Command): void {
  addCommand(root, 'check <file>', "show what a net's arcs prove for any data: invariants, leaks and joins", [
    ...flags.net(),
    new Option('--strict', 'exit with status 1 if there is a warning'),
    flags.json(),
  ]).action(async (file, given) => (await import('./check.js')).check(file, given));

  addCommand(root, 'verify <file>', 'search every state of a scenario, or of a PNML net, for failures', [
    ...flags.net(),
    new Option('--max-states <n>', 'give up after so many (default: 2000000; for PNML 10000000)').argParser(
      wholeNumber(1),
    ),
    new Option('--max-memory <size>', 'give up at this much memory (default: 2GiB)').argParser(size),
    new Option('--no-liveness', 'keep no edges: less memory, and no check for loops without an end'),
    new Option('--reduce', 'leave out states that cannot change a verdict, to reach larger scenarios'),
    new Option('--timed', "let delays, time-outs and the mocks' durations count, and check promises about time"),
    new Option('--first', 'stop at the first failure'),
    new Option('-o, --out <file>', 'save the report as JSON, for simulate --replay'),
    flags.limit(),
    flags.json(),
  ]).action(async (file, given) => (await import('./verify.js')).verify(file, given));

  addCommand(root, 'simulate <file>', 'run a scenario in virtual time; give --set several values to compare them', [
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

  addCommand(root, 'draw <file>', 'draw a net as SVG, DOT or Mermaid', [
    ...flags.net(),
    new Option('-o, --out <file>', 'write it there and not to stdout; its ending picks the format'),
    new Option('--format <format>', '(default: svg)').choices(['svg', 'dot', 'mermaid']),
    repeatable('--open <subnet>', 'show what is in a subnet, and not one box'),
  ]).action(async (file, given) => (await import('./draw.js')).draw(file, given));
}
