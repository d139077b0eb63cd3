/** `petrimesh partitions`: lists a running net's partitions, and changes them. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Plan } from '../../../../libs/admin/client/balance.js';
import type { Changed, PartitionsView } from '../../../../libs/admin/client/partitions.js';
import { checkName } from '../../../../libs/net/checks.js';
import { PetrimeshError, unlessDown } from '../../../../libs/net/errors.js';
import { jsonOrText } from '../../../../libs/net/tokens/json.js';
import { segment } from '../../../client/http.js';
import { Progress } from '../../../command/progress.js';
import { Remote, type RemoteFlags } from '../../../command/remote.js';
import { describeMove, describePartitions, describePlan } from './partitions-view.js';

const POLL_MS = 200;
/**
 * How long to wait for an added partition's worker. The caller's script may start that only after this command returns.
 */
const WORKER_WAIT_MS = 10_000;

const BEGUN = 'The change has begun. `petrimesh partitions list` shows its progress.';

type ChangeFlags = RemoteFlags & { readonly wait: boolean };

export async function list(flags: RemoteFlags): Promise<void> {
  const view = await (await Remote.open(flags)).call<PartitionsView>('GET', '/partitions');
  console.log(flags.json ? JSON.stringify(view) : describePartitions(view));
}

export function add(name: string, flags: ChangeFlags & { readonly dedicated?: boolean }): Promise<void> {
  const body = { dedicated: flags.dedicated ?? false };
  return change(flags, 'PUT', pathOf(name), body, `Partition '${name}' is active, and has its keys.`, name);
}

export function remove(name: string, flags: ChangeFlags): Promise<void> {
  return change(flags, 'DELETE', pathOf(name), undefined, `Partition '${name}' is drained and removed.`);
}

export function pin(key: string, partition: string, flags: ChangeFlags): Promise<void> {
  return change(flags, 'PUT', pinOf(key), { partition }, `Key ${shown(key)} is pinned to '${partition}'.`);
}

export function unpin(key: string, flags: ChangeFlags): Promise<void> {
  return change(flags, 'DELETE', pinOf(key), undefined, `Key ${shown(key)} is not pinned.`);
}

export async function balance(flags: ChangeFlags & { readonly apply?: boolean }): Promise<void> {
  const remote = await Remote.open(flags);
  const plan = await remote.call<Plan & Changed>(flags.apply ? 'POST' : 'GET', '/balance');
  if (!flags.json) console.log(describePlan(plan));
  const now = flags.wait && plan.moving ? await waitForMove(remote, undefined) : plan;
  const outcome = !flags.apply
    ? 'To make these pins: petrimesh partitions balance --apply'
    : now.moving
      ? BEGUN
      : 'The keys have moved.';
  if (flags.json) console.log(JSON.stringify({ ...plan, ...now }));
  else if (plan.moves.length > 0) console.log(`\n${outcome}`);
}

export async function cancel(flags: ChangeFlags): Promise<void> {
  const remote = await Remote.open(flags);
  const asked = await remote.call<Changed>('DELETE', '/move');
  const now = flags.wait && asked.moving ? await waitForMove(remote, undefined, true) : asked;
  const unfinished = flags.wait
    ? 'The move is cancelled. Keys go back once the removed partition has a worker again.'
    : BEGUN;
  console.log(
    flags.json
      ? JSON.stringify(now)
      : now.moving
        ? unfinished
        : 'The change is cancelled, and every key is where it was.',
  );
}

async function change(
  flags: ChangeFlags,
  method: 'PUT' | 'DELETE',
  path: string,
  body: unknown,
  done: string,
  added?: string,
) {
  const remote = await Remote.open(flags);
  const asked = await remote.call<Changed>(method, path, body);
  const now = flags.wait && asked.moving ? await waitForMove(remote, added) : asked;
  const begun = flags.wait ? 'The partition is added. Keys move once a worker for it has started.' : BEGUN;
  console.log(flags.json ? JSON.stringify(now) : now.moving ? begun : done);
}

/**
 * Shows progress until the move ends. The move does not depend on this command, and a gateway that restarts is waited
 * for.
 */
async function waitForMove(remote: Remote, added: string | undefined, isUndo = false): Promise<Changed> {
  const progress = new Progress();
  let began = performance.now();
  for (let layoutEpoch: number | undefined; ; await sleep(POLL_MS)) {
    const view = await unlessDown(remote.call<PartitionsView>('GET', '/partitions'));
    const down = view?.partitions.filter(({ up }) => !up).map(({ name }) => name);
    progress.show(view ? describeMove(view) : 'no news', down ?? ['the gateway']);
    if (!view) continue;
    const joining = view.partitions.some(({ state }) => state === 'joining');
    if (!joining) began = performance.now();
    // The way back may take several moves.
    if (!joining && !isUndo) layoutEpoch ??= view.epoch;
    if (view.cancelled && !isUndo) {
      progress.clear();
      throw new PetrimeshError(
        'conflict',
        'The change has been cancelled. `petrimesh partitions list` shows its keys going back.',
      );
    }
    // Another change may begin as soon as this one ends. It has a later layout epoch, and is not waited for.
    const moving = view.moving && (layoutEpoch === undefined || (view.epoch === layoutEpoch && !joining));
    if (moving && !(joining && performance.now() - began > WORKER_WAIT_MS)) continue;
    progress.clear();
    if (added !== undefined && !view.partitions.some(({ name }) => name === added)) {
      throw new PetrimeshError(
        'unavailable',
        `Partition '${added}' was withdrawn before it had joined. The workers' logs say why.`,
      );
    }
    return { epoch: layoutEpoch ?? view.epoch, moving };
  }
}

function pathOf(partition: string): string {
  checkName('a partition', partition);
  return `/partitions/${segment(partition)}`;
}

function pinOf(key: string): string {
  return `/pins?key=${encodeURIComponent(key)}`;
}

function shown(key: string): string {
  return JSON.stringify(jsonOrText(key));
}
