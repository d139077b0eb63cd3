/** `scale`: brings a net's partitions and pins to what is declared. It needs no gateway, so a deployment's hooks can run it. */

import { z } from 'zod';
import { JetStreamBackend } from '../../../../libs/backends/jetstream/jetstream-backend.js';
import { keys } from '../../../../libs/backends/jetstream/registry.js';
import { checkName, quoted } from '../../../../libs/net/checks.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import { DEFAULT_LIMITS } from '../../../../libs/net/limits.js';
import {
  type Arrangement,
  surplusOf,
  towards,
  withoutSurplus,
} from '../../../../libs/partition/routing/arrangement.js';
import { numberedNames } from '../../../../libs/partition/routing/changes.js';
import type { RoutingTable } from '../../../../libs/partition/stored/routing-table.js';
import { Retrier } from '../../../../libs/runtime/retrier.js';
import { jsonOrText } from '../../../client/json.js';
import { connectTo } from '../../../command/connect.js';
import type { CommonFlags, NatsFlags, NetFlags } from '../../../command/flags.js';
import { loadNet } from '../../../command/load-net.js';
import { newLogger } from '../../../command/logger.js';
import { systemClock } from '../../../worker/clock.js';
import { newId } from '../../../worker/hosting.js';

const POLL_MS = 200;
const Dedicated = z.record(z.string(), z.array(z.union([z.string(), z.number(), z.boolean()])));

interface ScaleFlags extends CommonFlags, NetFlags, NatsFlags {
  readonly nats: string;
  readonly partitions: number;
  readonly dedicated?: string;
  readonly onlyRemove?: boolean;
}

export async function scale(file: string, flags: ScaleFlags): Promise<void> {
  const wanted = arrangementOf(flags);
  const { name: net } = (await loadNet(file, flags)).model;
  const log = newLogger(flags).child({ net });
  const nats = await connectTo(flags, 'petrimesh scale', log);
  const { registry } = new JetStreamBackend(nats, DEFAULT_LIMITS);
  const retrier = new Retrier(systemClock, log);
  const step = (table: RoutingTable) =>
    flags.onlyRemove
      ? withoutSurplus(table, wanted)
      : towards(table, wanted, (name, dedicated) => registry.newMember(name, dedicated));

  const id = newId();
  let hasBegun = false;
  /** Two commands that want different partitions would undo each other's changes for ever, so the earlier gives way. */
  async function checkIsLatest(): Promise<void> {
    for (;;) {
      const { value, revision } = await registry.bucket.get<string>(keys.scaler(net));
      if (hasBegun && value !== id)
        throw new PetrimeshError(
          'conflict',
          `A later \`scale\` of net '${net}' has started, and this one gives way to it.`,
        );
      hasBegun = value === id || (await registry.bucket.swap(keys.scaler(net), id, revision)) !== undefined;
      if (hasBegun) return;
    }
  }

  /** Makes the next change that is due. Returns what must be waited for, or undefined when all is done. */
  async function advance(): Promise<string | undefined> {
    if (!(await registry.deployment(net))) return flags.onlyRemove ? undefined : "Waiting for the net's first worker";
    await checkIsLatest();
    const table = await registry.change(net, step);
    if (flags.onlyRemove && surplusOf(table, wanted).length === 0) return undefined;
    if (table.joining.length > 0) return `Waiting for a worker of ${quoted(table.joining.map(({ name }) => name))}`;
    return step(table) !== table || table.move ? `Keys are moving, to epoch ${table.epoch}` : undefined;
  }

  for (let lastLogged = ''; ; await retrier.sleep(POLL_MS)) {
    const awaited = await retrier.retry(advance);
    if (awaited === undefined) break;
    if (awaited !== lastLogged) log.info({}, awaited);
    lastLogged = awaited;
  }
  await nats.close();
  const names = quoted([...wanted.sharers, ...wanted.dedicated.keys()]);
  console.log(`Net '${net}' has ${flags.onlyRemove ? 'no partitions but' : 'the partitions'} ${names}.`);
}

function arrangementOf({ partitions, dedicated: text = '{}' }: ScaleFlags): Arrangement {
  const { data } = Dedicated.safeParse(jsonOrText(text));
  if (!data) throw new PetrimeshError('input', 'Write --dedicated as JSON, such as {"vip": ["example.com"]}.');
  const sharers = numberedNames(partitions);
  for (const name of Object.keys(data)) checkName('a partition', name);
  const repeated = [[...sharers, ...Object.keys(data)], Object.values(data).flat()].flatMap((list) =>
    list.filter((each, i) => list.indexOf(each as string) < i),
  );
  if (repeated.length > 0)
    throw new PetrimeshError(
      'input',
      `${JSON.stringify(repeated[0])} is given twice. List each partition and key once.`,
    );
  return { sharers, dedicated: new Map(Object.entries(data)) };
}
