/** Rebuilding a net's routing table, and deleting nets. Both go by the streams, since the table may be lost. */

import { setTimeout as sleep } from 'node:timers/promises';
import { quoted } from '../../net/checks.js';
import { netInId } from '../../net/compile/compile.js';
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import {
  contradictionOf,
  generationsOf,
  type LoggedRouting,
  tableFrom,
} from '../../partition/routing/table-recovery.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { Fact } from '../../partition/stored/facts.js';
import { damaged } from '../../partition/stored/records.js';
import { hasMember, holdersOf, type Member, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { Structure } from '../../partition/stored/structure.js';
import { replay, stepsIn } from '../../runtime/storage/replay.js';
import type { Nats } from './connection.js';
import type { JetStreamBackend } from './jetstream-backend.js';
import { deleteStreams, type FoundStream, findStreams, type StreamSettings } from './provisioning.js';
import { keys, type StoredDeployment } from './registry.js';

const ROUTING_FACTS = new Set([Fact.Epoch, Fact.Format, Fact.Phase, Fact.Route, Fact.Move]);

interface Log extends LoggedRouting {
  readonly structure: Structure;
  readonly stream: FoundStream;
  readonly hasBegun: boolean;
}

/** `from` is the id of one partition, to choose among several generations of the net. */
export async function rebuildTable(
  nats: Nats,
  backend: JetStreamBackend,
  net: string,
  from?: string,
): Promise<{ table: RoutingTable; changed: boolean }> {
  const { bucket } = backend.registry;
  const streams = await findStreams(nats, net);
  const logs: Log[] = [];
  for (const stream of streams) if (stream.kind === 'log') logs.push(...(await readRouting(backend, net, stream)));
  const chosen = chooseGeneration(net, generationsOf(logs), from);
  const table = tableFrom(chosen);
  checkComplete(table, chosen, streams);
  const recreated = await recreateBucketIfCorrupt(nats, backend);
  const { value: stored, revision } = await bucket.get<StoredDeployment | null>(keys.net(net));
  const isOwn =
    stored?.ready && chosen.every(({ member }) => hasMember({ partitions: allMembers(stored.table) }, member.id));
  if (isOwn && !contradictionOf(stored.table, table)) return { table: stored.table, changed: recreated };
  await checkStopped(backend, net, streams);
  const latest = chosen.find(({ member }) => hasMember(table, member.id)) ?? (chosen[0] as Log);
  const settings = settingsOf(streams.filter(({ member }) => member.id === latest.member.id));
  const { places, transitions } = latest.structure;
  await bucket.create(settings.replicas);
  const deployment: StoredDeployment = { table, places, transitions, ready: true, settings };
  if (await bucket.swap(keys.net(net), deployment, revision)) return { table, changed: true };
  throw new PetrimeshError(
    'moving',
    'Another process has just changed the routing table. Nothing was changed. Try again.',
  );
}

/** What `deleteNet` would delete. Throws if the nets may not be deleted. */
export async function planDeletion(
  nats: Nats,
  backend: JetStreamBackend,
  nets: readonly string[],
): Promise<Map<string, FoundStream[]>> {
  const known = await backend.registry.nets();
  const plan = new Map<string, FoundStream[]>();
  for (const net of nets) {
    const streams = await findStreams(nats, net);
    if (streams.length === 0 && !known.includes(net))
      throw new PetrimeshError(
        'not-found',
        `There is no net '${net}'. Nothing was deleted. The nets are: ${quoted(known)}.`,
      );
    await checkStopped(backend, net, streams);
    plan.set(net, streams);
  }
  await checkUnlinked(backend, known, nets);
  return plan;
}

/** The table goes first, and the logs last. If this is cut short, workers refuse what is left, and it can be run again. */
export async function deleteNet(
  nats: Nats,
  backend: JetStreamBackend,
  net: string,
  streams: readonly FoundStream[],
): Promise<void> {
  const { bucket } = backend.registry;
  await recreateBucketIfCorrupt(nats, backend);
  await bucket.remove(keys.net(net));
  await bucket.remove(keys.scaler(net));
  for (const member of membersOf(streams)) {
    await bucket.remove(keys.lease(member.id));
    await bucket.remove(keys.remains(member.id));
    await deleteStreams(nats, member);
  }
}

export function membersOf(streams: readonly FoundStream[]): Member[] {
  return [...new Map(streams.map(({ member }) => [member.id, member])).values()];
}

/**
 * Empty if the partition has never run, or its restore did not finish. Tokens are skipped, so a log of any size fits in
 * memory.
 */
async function readRouting(backend: JetStreamBackend, net: string, stream: FoundStream): Promise<Log[]> {
  const durable = new DurableState();
  const apply = (batch: Uint8Array, where: string) =>
    durable.apply(
      stepsIn(batch).flatMap((facts) => facts.filter(([kind]) => ROUTING_FACTS.has(kind))),
      where,
    );
  await replay(backend.streams(stream.member), apply);
  const { routes, structure, move, format, phase } = durable;
  const route = routes.get(net);
  return route && structure
    ? [{ member: stream.member, route, gone: move.gone, format, structure, stream, hasBegun: phase === 'begun' }]
    : [];
}

function chooseGeneration(net: string, generations: readonly Log[][], from: string | undefined): Log[] {
  const fitting = generations.filter((logs) => from === undefined || logs.some(({ member }) => member.id === from));
  if (fitting.length === 1) return fitting[0] as Log[];
  if (generations.length === 0)
    throw new PetrimeshError(
      'not-found',
      `NATS has no log of net '${net}' to rebuild its table from. Check the name, or restore a backup.`,
    );
  const described = generations.map((logs) => {
    const { member, stream } = logs[0] as Log;
    return `${member.id}, made at ${stream.info.created} with ${logs.length} partition(s)`;
  });
  throw new PetrimeshError(
    'input',
    `Choose which net named '${net}' to keep with --from, among: ${described.join('; ')}.`,
  );
}

/** A table is never rebuilt over partitions that have lost their tokens, or never got them. */
function checkComplete(table: RoutingTable, logs: readonly Log[], streams: readonly FoundStream[]): void {
  const namesOf = (members: readonly Member[]) => quoted(members.map(({ name }) => name));
  const lost = holdersOf(table).filter(({ id }) => streams.filter(({ member }) => member.id === id).length < 4);
  if (lost.length > 0) throw damaged(`NATS has lost streams of the partitions ${namesOf(lost)} too`);
  // A net begins only once each of its partitions has logged its routes. A restore logs them last.
  const expected = logs.some(({ hasBegun }) => hasBegun) ? (table.move?.from ?? table).partitions : [];
  const unfinished = expected.filter(({ id }) => !logs.some(({ member }) => member.id === id));
  if (unfinished.length === 0) return;
  throw new PetrimeshError(
    'damaged',
    `The logs of the partitions ${namesOf(unfinished)} are empty or unfinished, as after a restore that was cut short. Nothing was changed. ` +
      'Remove the net with `petrimesh delete`, and restore it from a backup.',
  );
}

/** All nets share the bucket, and what a worker wrote while it was being made again would be lost. */
async function recreateBucketIfCorrupt(nats: Nats, backend: JetStreamBackend): Promise<boolean> {
  const { bucket } = backend.registry;
  if (!(await bucket.isCorrupt())) return false;
  for (const net of await backend.registry.nets()) {
    const why = "NATS's bucket petrimesh has a damaged record, and can be made again only while every net is stopped. ";
    await checkStopped(backend, net, await findStreams(nats, net), why);
  }
  await bucket.recreate();
  return true;
}

function settingsOf(streams: readonly FoundStream[]): StreamSettings {
  const configOf = (wanted: string) => (streams.find(({ kind }) => kind === wanted) as FoundStream).info.config;
  const storeBytes =
    configOf('log').max_bytes > 0 ? streams.reduce((sum, { info }) => sum + info.config.max_bytes, 0) : undefined;
  return { replicas: configOf('log').num_replicas, inboxBytes: configOf('inbox').max_bytes, storeBytes };
}

function allMembers(table: RoutingTable): Member[] {
  return [...holdersOf(table), ...table.joining, ...table.retired];
}

async function checkStopped(
  backend: JetStreamBackend,
  net: string,
  streams: readonly FoundStream[],
  why = '',
): Promise<void> {
  const members = membersOf(streams);
  const presences = await Promise.all(members.map((member) => hasWorker(backend, member)));
  const running = members.filter((_, i) => presences[i]).map(({ name }) => name);
  if (running.length > 0)
    throw new PetrimeshError(
      'conflict',
      `${why}Net '${net}' has workers for ${quoted(running)}. Nothing was changed. Stop them first.`,
    );
}

/**
 * A worker that is recovering, or in a long step, answers no request. It is detected by its connection and by the
 * renewal of its lease.
 */
async function hasWorker(backend: JetStreamBackend, member: Member): Promise<boolean> {
  if (await unlessDown(backend.requests.presence(member))) return true;
  const read = () => backend.leases.read(member.id);
  const { value, revision } = await read();
  if (!value?.holder || !(await backend.leases.mayBeConnected(value.holder.id))) return false;
  await sleep(value.leaseMs);
  return (await read()).revision !== revision;
}

/**
 * Linked nets must be deleted together: the one that stayed would wait for ever for the other's partitions and borrowed
 * tokens.
 */
async function checkUnlinked(
  backend: JetStreamBackend,
  known: readonly string[],
  toDelete: readonly string[],
): Promise<void> {
  const entries = await Promise.all(
    known.map((net) => backend.registry.bucket.get<StoredDeployment | null>(keys.net(net))),
  );
  const deployed = entries.flatMap(({ value }) => (value?.ready ? value : []));
  for (const { table, places } of deployed) {
    const owners = places.flatMap(({ id, external }) => (external ? netInId(id) : []));
    const linked = owners.find(
      (owner) =>
        deployed.some((other) => other.table.net === owner) &&
        toDelete.includes(owner) !== toDelete.includes(table.net),
    );
    if (linked !== undefined)
      throw new PetrimeshError(
        'conflict',
        `Net '${table.net}' imports from '${linked}', and the one that stayed would wait for the other for ever. Nothing was deleted. Name both.`,
      );
  }
}
