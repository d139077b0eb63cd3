/** `scale`: brings a net's partitions and pins to what is declared. It needs no gateway, so a deployment's hooks can run it. */

import { z } from 'zod';
import { checkName, quoted } from '../../../../libs/net/checks.js';
import { isPetrimeshError, PetrimeshError } from '../../../../libs/net/errors.js';
import { DEFAULT_LIMITS } from '../../../../libs/net/limits.js';
import { jsonOrText } from '../../../../libs/net/tokens/json.js';
import type { Arrangement } from '../../../../libs/partition/routing/arrangement.js';
import { MAX_PARTITIONS, numberedNames } from '../../../../libs/partition/routing/changes.js';
import { Retrier } from '../../../../libs/runtime/retrier.js';
import { connectTo } from '../../../command/connect.js';
import type { CommonFlags, NetFlags, StoreFlags } from '../../../command/flags.js';
import { loadNet } from '../../../command/load-net.js';
import { newLogger } from '../../../command/logger.js';
import { systemClock } from '../../../worker/clock.js';
import { Scaler } from './scaler.js';
import { StatefulSets } from './stateful-sets.js';

const POLL_MS = 200;
const FOLLOW_POLL_MS = 1000;
const GIVE_WAY_MS = 60_000;
const Dedicated = z.record(z.string(), z.array(z.union([z.string(), z.number(), z.boolean()])));

interface ScaleFlags extends CommonFlags, NetFlags, StoreFlags {
  readonly partitions: number;
  readonly dedicated?: string;
  readonly onlyRemove?: boolean;
  readonly follow?: string;
  readonly standbys?: string;
  readonly serviceAccount: string;
}

export async function scale(file: string, flags: ScaleFlags): Promise<void> {
  const wanted = arrangementOf(flags);
  if (flags.standbys && !flags.follow)
    throw new PetrimeshError('input', '--standbys needs --follow. Give both, or neither.');
  if (flags.follow && flags.onlyRemove)
    throw new PetrimeshError('input', '--follow also adds partitions. Leave --only-remove out.');
  const sets = flags.follow ? await StatefulSets.open(flags.serviceAccount) : undefined;
  const { name: net } = (await loadNet(file, flags)).model;
  const log = newLogger(flags).child({ net });
  const backend = await connectTo(flags, 'petrimesh scale', DEFAULT_LIMITS, log);
  const retrier = new Retrier(systemClock, log);
  let lastLogged = '';
  const say = (text: string) => {
    if (text !== lastLogged) log.info({}, text);
    lastLogged = text;
  };
  if (sets) await follow(sets, flags, retrier, say, (now) => new Scaler(backend, net, now, false));
  const scaler = new Scaler(backend, net, wanted, flags.onlyRemove ?? false);
  for (; ; await retrier.sleep(POLL_MS)) {
    const awaited = await retrier.retry(() => scaler.advance());
    if (awaited === undefined) break;
    say(awaited);
  }
  await backend.close();
  const names = quoted([...wanted.sharers, ...wanted.dedicated.keys()]);
  console.log(`Net '${net}' has ${flags.onlyRemove ? 'no partitions but' : 'the partitions'} ${names}.`);
}

/** Keeps a partition for each pod of a StatefulSet, for as long as the process lives. */
async function follow(
  sets: StatefulSets,
  flags: ScaleFlags,
  retrier: Retrier,
  say: (text: string) => void,
  scalerFor: (wanted: Arrangement) => Scaler,
): Promise<never> {
  let scaler: Scaler | undefined;
  for (let count = 0; ; await retrier.sleep(FOLLOW_POLL_MS)) {
    const pods = await retrier.retry(() => sets.replicasOf(flags.follow as string));
    const partitions = Math.min(MAX_PARTITIONS, Math.max(flags.partitions, pods));
    if (partitions !== count) scaler = scalerFor({ ...arrangementOf({ ...flags, partitions }), joinsSingly: true });
    count = partitions;
    try {
      const awaited = await retrier.retry(async () => scaler?.advance());
      say(awaited ?? `The net has a partition for each of ${count} pods`);
      const { standbys } = flags;
      // A removed pod's standby stays until its keys have left, since it alone has their state ready.
      if (standbys) await retrier.retry(() => sets.setReplicas(standbys, partitions, awaited === undefined));
    } catch (error) {
      if (!isPetrimeshError(error, 'conflict')) throw error;
      // Ending would not give way: the pod would be restarted, and then be the later one.
      say(`${error.message} It goes on in a minute.`);
      await retrier.sleep(GIVE_WAY_MS);
      count = 0;
    }
  }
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
