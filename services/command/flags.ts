/** Flags that several commands share. Each flag of a server has a PETRIMESH_* variable. */

import { type Command, InvalidArgumentError, Option } from 'commander';
import { checkName } from '../../libs/net/checks.js';
import { typedMilliseconds } from '../../libs/net/duration.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import { type Limits, limitsWith } from '../../libs/net/limits.js';
import { MAX_PARTITIONS } from '../../libs/partition/routing/changes.js';
import type { AccessOptions } from '../gateway/access.js';
import type { StoreOptions } from '../worker/shared-store.js';

export interface LimitFlags {
  readonly limit?: readonly string[];
  readonly history?: number;
}

export interface CommonFlags extends LimitFlags {
  readonly logLevel: string;
  readonly logFormat?: 'json' | 'text';
}

export interface NetFlags {
  readonly net?: string;
  readonly scenario?: string;
  readonly set?: readonly string[];
}

export interface StoreFlags extends StoreOptions {
  readonly natsWait?: number;
  readonly postgresWait?: number;
}

export interface ListenFlags extends AccessOptions {
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly host: string;
  readonly port?: number;
}

export interface SessionFlags extends CommonFlags, ListenFlags, StoreFlags {
  readonly data?: string;
  readonly partitions?: number;
  readonly grace: number;
  readonly json?: boolean;
}

export function addCommand(
  parent: Command,
  usage: string,
  summary: string,
  options: Option[],
  isDefault = false,
): Command {
  const added = parent.command(usage, { isDefault }).description(summary);
  for (const option of options) added.addOption(option);
  // Commander takes any value of a switch's variable, `false` too, to mean that it is on.
  for (const { envVar = '' } of options.filter((option) => option.isBoolean())) {
    if (/^(|0|false|no|off)$/i.test(process.env[envVar] ?? 'unset')) delete process.env[envVar];
  }
  return added;
}

export function flag(spelling: string, description: string, parse?: (text: string) => unknown): Option {
  const option = new Option(spelling, description);
  option.env(`PETRIMESH_${option.name().toUpperCase().replaceAll('-', '_')}`);
  return parse ? option.argParser(parse) : option;
}

/** May be given many times; its variable holds one `name=value` a line. */
export function repeated(spelling: string, description: string): Option {
  const option = flag(spelling, description);
  return option.argParser((text: string, earlier: string[] = []) => {
    const fromVariable = text === process.env[option.envVar ?? ''];
    return [...earlier, ...(fromVariable ? linesOf(text) : [text])];
  });
}

/** Without blank lines and comments, since a variable is often filled from a file. */
function linesOf(text: string): string[] {
  return text.split(/[\r\n]/).filter((line) => !/^\s*([#;]\s|#?$)/.test(line));
}

/** May be given many times, and has no variable. */
export function repeatable(spelling: string, description: string): Option {
  return new Option(spelling, `${description} (repeatable)`).argParser((text: string, earlier: string[] = []) => [
    ...earlier,
    text,
  ]);
}

export function partitionNames(text: string): string[] {
  const names = text.split(',').map((name) => name.trim());
  for (const name of names) checkName('a partition', name);
  if (new Set(names).size === names.length && names.length <= MAX_PARTITIONS) return names;
  throw new PetrimeshError('input', `List each partition's name once, and ${MAX_PARTITIONS} at most.`);
}

export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    const range = max === Number.MAX_SAFE_INTEGER ? `${min} or more` : `from ${min} to ${max}`;
    throw new InvalidArgumentError(`Give a whole number, ${range}.`);
  };
}

export function duration(text: string): number {
  const ms = typedMilliseconds(text);
  if (ms !== undefined) return ms;
  throw new InvalidArgumentError('Give a duration with its unit, such as 250ms, 30s, 5m, 2h or 1d.');
}

export const flags = {
  limit: () => repeated('--limit <name=value>', 'change a limit; see docs/operations.md'),
  json: () => new Option('--json', 'print the result as one JSON value'),
  common: (): Option[] => [
    flags.limit(),
    flag('--log-level <level>', 'the least level to log').choices(['debug', 'info', 'warn', 'error']).default('info'),
    flag('--log-format <format>', '(default: text on a terminal)').choices(['json', 'text']),
  ],
  net: () => [
    flag('--net <name>', 'the export to use, if not the default one'),
    flag('--scenario <name>', "use that scenario's net and marking, with its mocks for effects"),
    repeated('--set <name=value>', 'a setting of a configurable net, or a parameter of the scenario'),
  ],
  listen: () => [
    flag(
      '--port <number>',
      'the port of the HTTP API (default: 7400, or any if that is taken)',
      wholeNumber(0, 65_535),
    ),
    flag('--host <address>', 'the address of the HTTP API').default('127.0.0.1'),
    flag('--read-token <tokens>', 'bearer tokens that may look, with commas between; better given as a variable'),
    flag('--write-token <tokens>', 'those that may also put and claim'),
    flag('--admin-token <tokens>', 'those that may do everything'),
    flag('--insecure', 'listen beyond loopback, and answer to any name, without tokens'),
    flag('--tls-cert <file>', 'serve HTTPS with this certificate'),
    flag('--tls-key <file>', 'and its key'),
  ],
  store: () => [
    flag('--postgres <url>', 'the PostgreSQL to use, in place of SQLite and NATS').conflicts('nats'),
    flag('--postgres-listen <url>', 'the same database with no pooler in between, to hear notifications from'),
    flag('--nats <url>', 'the NATS to use, with JetStream'),
    flag('--nats-creds <file>', 'a .creds file or an NKey seed to log in with'),
    flag('--nats-ca <file>', "use TLS, and trust this authority for NATS's certificate"),
    flag('--nats-cert <file>', 'a client certificate for NATS'),
    flag('--nats-key <file>', 'and its key'),
    flag('--nats-domain <name>', 'the JetStream domain, as for a hub that is reached through a leaf node'),
    flag(
      '--nats-max-payload <size>',
      "the hub's max_payload, if it is smaller than that of the server in --nats",
      payloadSize,
    ),
    flag('--nats-monitor <urls>', "the servers' monitoring ports, to check that they sync every write"),
  ],
  storeWait: () => [
    flag('--nats-wait <duration>', 'how long to wait for a NATS that is not up yet (default: 0)', duration),
    flag('--postgres-wait <duration>', 'the same for PostgreSQL', duration),
  ],
  token: () => flag('--token <token>', "the gateway's access token; better given as a variable"),
  gateway: (): Option[] => [
    flag('--url <url>', "the gateway's address").default('http://127.0.0.1:7400'),
    flags.token(),
  ],
  replicas: () => flag('--replicas <n>', 'copies of a new net on NATS (default: 3 on a cluster)', wholeNumber(1, 5)),
  history: () => flag('--history <duration>', 'keep what has happened for so long, such as 7d', duration),
  grace: () => flag('--grace <duration>', 'how long running effects get when it stops', duration).default(500, '500ms'),
  remote: (): Option[] => [
    ...flags.gateway(),
    new Option('--net <name>', 'the net, if the gateway serves several'),
    flags.json(),
  ],
  session: () => [
    flag('--data <folder>', 'where the state is kept'),
    flag('--partitions <n>', 'run this many worker processes, over NATS or PostgreSQL', wholeNumber(1, MAX_PARTITIONS)),
    ...flags.store(),
    flags.replicas(),
    flags.grace(),
    flags.history(),
    ...flags.listen(),
    ...flags.common(),
    flag('--json', 'print the result as one JSON value'),
  ],
};

export function assignments(name: string, given: readonly string[] = []): [name: string, text: string][] {
  return given.map((assignment) => {
    const [, key, text] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
    if (key === undefined || text === undefined) throw new PetrimeshError('input', `Write ${name} as name=value.`);
    return [key, text];
  });
}

export function limitsFrom(flags: LimitFlags): Limits {
  return limitsWith(limitChanges(flags));
}

export function limitChanges({ limit, history }: LimitFlags): Partial<Limits> {
  const changes = assignments('--limit', limit).map(([name, text]) => [name, amount(name, text)]);
  return { ...Object.fromEntries(changes), ...(history !== undefined && { historyMs: Math.ceil(history) }) };
}

/** Just the flags that say how to reach the store. */
export function storeOptionsOf(flags: StoreFlags): StoreOptions {
  const { nats, natsCreds, natsCa, natsCert, natsKey, natsDomain, natsMaxPayload, postgres, postgresListen } = flags;
  return { nats, natsCreds, natsCa, natsCert, natsKey, natsDomain, natsMaxPayload, postgres, postgresListen };
}

function payloadSize(text: string): number {
  const bytes = amountIn(text) ?? 0;
  if (bytes < 8192) throw new InvalidArgumentError('Give a size of 8KiB or more, such as 512KiB.');
  return bytes;
}

export function size(text: string): number {
  const bytes = amountIn(text);
  if (bytes === undefined || !/B$/.test(text)) throw new InvalidArgumentError('Give a size such as 512MiB or 4GiB.');
  return bytes;
}

function amountIn(text: string): number | undefined {
  const [, digits, unit = ''] = /^(\d+)\s*(KiB|MiB|GiB)?$/.exec(text) ?? [];
  return digits === undefined ? undefined : Number(digits) * 1024 ** ['', 'KiB', 'MiB', 'GiB'].indexOf(unit);
}

function amount(name: string, text: string): number {
  const value = amountIn(text);
  if (value !== undefined) return value;
  throw new PetrimeshError(
    'input',
    `--limit ${name}=${text} is no amount. Give a whole number, or a size such as 16MiB.`,
  );
}
