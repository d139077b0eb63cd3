/** The commands that look at a running net and mend it. */
import { type Command, Option } from 'commander';
import { addCommand, flags, repeatable, wholeNumber } from '../../../command/flags.js';

const key = () => new Option('--key <key>', 'read as JSON, unless the colour has a string there or it is no JSON');
const filter = () => [key(), repeatable('--where <field=value>', 'only tokens with that value')];
const limit = () =>
  new Option('--limit <n>', 'at most so many, up to 1000 (default: 100)').argParser(wholeNumber(1, 1000));
const transition = () => new Option('--transition <name>', 'only that transition');

export function addOperatingCommands(root: Command): void {
  const remote = (usage: string, summary: string, more: Option[] = [], parent = root) =>
    addCommand(parent, usage, summary, [...more, ...flags.remote()]);
  const operate = () => import('./operate.js');
  const tokens = () => import('./tokens.js');

  remote('marking', "a running net's status, and its counts of tokens", [
    new Option('--partition <name>', "that one's counts, by state"),
  ]).action(async (given) => (await operate()).marking(given));
  remote('why <transition>', 'what keeps a transition from firing', [
    key(),
    new Option('--token-id <id>', 'ask about that token alone; `petrimesh tokens` lists ids'),
  ]).action(async (name, given) => (await operate()).why(name, given));
  remote('history [key]', 'what has happened to a key, or to tokens with some value, the oldest first', [
    ...filter(),
    new Option('--value <value>', 'only tokens with that value in any field'),
    new Option('--firing <id>', 'only that entry, such as the one that made a token'),
    new Option('--caused-by <id>', 'only those that took what that entry put'),
    limit(),
    new Option('--cursor <cursor>', 'go on from an earlier page'),
  ]).action(async (key, given) => (await import('./history.js')).history({ key, ...given }));
  for (const [name, paused] of Object.entries({ pause: true, resume: false }))
    remote(name, `${name} the net, a transition or a key`, [transition(), key()]).action(async (given) =>
      (await operate()).pause(given, paused),
    );

  const group = (name: string, summary: string) => root.command(name).description(summary);
  const incidents = group('incidents', 'list incidents, and release them');
  const firings = group('firings', 'list running firings, and cancel them');
  const listing = (parent: Command, more: Option[]) =>
    addCommand(parent, 'list', 'the oldest first (the default)', [...more, limit(), ...flags.remote()], true);
  listing(incidents, []).action(async (given) => (await operate()).incidents(given));
  remote(
    'release <id>',
    'let its tokens be tried again',
    [repeatable('--discard <token>', 'but for this one')],
    incidents,
  ).action(async (id, given) => (await operate()).release(id, given));
  listing(firings, [transition()]).action(async (given) => (await operate()).firings(given));
  remote('cancel <id>', 'end its effect, with a result of the kind cancelled', [], firings).action(async (id, given) =>
    (await operate()).cancel(id, given),
  );

  remote('put <place> [file]', 'put tokens from JSON, JSON Lines or CSV, or from stdin: all or none', [
    new Option('--format <format>', "if not by the file's ending or its first character").choices(['json', 'csv']),
    new Option('--idempotency-key <key>', 'makes the command safe to repeat'),
  ]).action(async (place, file, given) => (await tokens()).put(place, file, given));
  remote('tokens <place>', 'the first tokens of a place, with their ids and states', [...filter(), limit()]).action(
    async (place, given) => (await tokens()).list(place, given),
  );
  remote('export <place>', 'every value of a place or an archive, as JSON Lines', [
    ...filter(),
    new Option('-o, --out <file>', 'in place of stdout').default('-'),
  ]).action(async (place, given) => (await tokens()).exportPlace(place, given));

  const format = group('format', "show the net's stored format, and raise it after an upgrade");
  addCommand(format, 'show', 'with the latest that each worker reads (the default)', flags.remote(), true).action(
    async (given) => (await operate()).format(given, 'GET'),
  );
  remote(
    'raise',
    'use the latest format. Upgrade every worker, standby and gateway first: there is no way back',
    [],
    format,
  ).action(async (given) => (await operate()).format(given, 'PUT'));
}
