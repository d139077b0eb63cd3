/** Rebuilding a net's routing table, and deleting nets. Both go by the streams, since the table may be lost. */

import { setTimeout as sleep } from 'node:timers/promises';
import { quoted } from '../net/checks.js';
import { netInId } from '../net/compile/compile.js';
import { PetrimeshError, unlessDown } from '../net/errors.js';
import { contradictionOf, generationsOf, type LoggedRouting, tableFrom } from '../partition/routing/table-recovery.js';
import { DurableState } from '../partition/stored/durable-state.js';
import { Fact } from '../partition/stored/facts.js';
import { damaged } from '../partition/stored/records.js';
import { hasMember, holdersOf, type Member, type RoutingTable } from '../partition/stored/routing-table.js';
import type { Structure } from '../partition/stored/structure.js';
import type { SharedBackend, StoredPartition } from '../runtime/shared-backend.js';
import { replay, stepsIn } from '../runtime/storage/replay.js';

const ROUTING_FACTS = new Set([Fact.Epoch, Fact.Format, Fact.Phase, Fact.Route, Fact.Move]);

interface Log extends LoggedRouting {
  readonly structure: Structure;
  readonly createdAt: string;
  readonly hasBegun: boolean;
}

/** `from` is the id of one partition, to choose among several generations of the net. */
export async function rebuildTable(
  backend: SharedBackend,
  net: string,
  from?: string,
): Promise<{ table: RoutingTable; changed: boolean }> {
  const { maintenance } = backend;
  const partitions = await maintenance.partitionsOf(net);
  const logs: Log[] = [];
  for (const each of partitions) if (each.hasLog) logs.push(...(await readRouting(backend, net, each)));
  const chosen = chooseGeneration(backend, net, generationsOf(logs), from);
  const table = tableFrom(chosen);
  checkComplete(backend, table, chosen, partitions);
  const mended = await mendRegistry(backend);
  const { value: stored, revision } = await maintenance.readTable(net);
  const isOwn = stored && chosen.every(({ member }) => hasMember({ partitions: allMembers(stored.table) }, member.id));
  if (isOwn && !contradictionOf(stored.table, table)) return { table: stored.table, changed: mended };
  await checkStopped(backend, net, partitions);
  const latest = chosen.find(({ member }) => hasMember(table, member.id)) ?? (chosen[0] as Log);
  const { places, transitions } = latest.structure;
  if (await maintenance.replaceTable({ table, places, transitions }, revision, latest.member))
    return { table, changed: true };
  throw new PetrimeshError(
    'moving',
    'Another process has just changed the routing table. Nothing was changed. Try again.',
  );
}

/** What `deleteNet` would delete. Throws if the nets may not be deleted. */
export async function planDeletion(
  backend: SharedBackend,
  nets: readonly string[],
): Promise<Map<string, StoredPartition[]>> {
  const known = await backend.registry.nets();
  const plan = new Map<string, StoredPartition[]>();
  for (const net of nets) {
    const partitions = await backend.maintenance.partitionsOf(net);
    if (partitions.length === 0 && !known.includes(net))
      throw new PetrimeshError(
        'not-found',
        `There is no net '${net}'. Nothing was deleted. The nets are: ${quoted(known)}.`,
      );
    await checkStopped(backend, net, partitions);
    plan.set(net, partitions);
  }
  await checkUnlinked(backend, known, nets);
  return plan;
}

export async function deleteNet(
  backend: SharedBackend,
  net: string,
  partitions: readonly StoredPartition[],
): Promise<void> {
  await mendRegistry(backend);
  await backend.maintenance.deleteNet(
    net,
    partitions.map(({ member }) => member),
  );
}

/**
 * Empty if the partition has never run, or its restore did not finish. Tokens are skipped, so a log of any size fits in
 * memory.
 */
async function readRouting(
  backend: SharedBackend,
  net: string,
  { member, createdAt }: StoredPartition,
): Promise<Log[]> {
  const durable = new DurableState();
  const apply = (batch: Uint8Array, where: string) =>
    durable.apply(
      stepsIn(batch).flatMap((facts) => facts.filter(([kind]) => ROUTING_FACTS.has(kind))),
      where,
    );
  await replay(backend.streams(member), apply);
  const { routes, structure, move, format, phase } = durable;
  const route = routes.get(net);
  return route && structure
    ? [{ member, route, gone: move.gone, format, structure, createdAt, hasBegun: phase === 'begun' }]
    : [];
}

function chooseGeneration(
  backend: SharedBackend,
  net: string,
  generations: readonly Log[][],
  from: string | undefined,
): Log[] {
  const fitting = generations.filter((logs) => from === undefined || logs.some(({ member }) => member.id === from));
  if (fitting.length === 1) return fitting[0] as Log[];
  if (generations.length === 0)
    throw new PetrimeshError(
      'not-found',
      `${backend.description} has no log of net '${net}' to rebuild its table from. Check the name, or restore a backup.`,
    );
  const described = generations.map((logs) => {
    const { member, createdAt } = logs[0] as Log;
    return `${member.id}, made at ${createdAt} with ${logs.length} partition(s)`;
  });
  throw new PetrimeshError(
    'input',
    `Choose which net named '${net}' to keep with --from, among: ${described.join('; ')}.`,
  );
}

/** A table is never rebuilt over partitions that have lost their tokens, or never got them. */
function checkComplete(
  backend: SharedBackend,
  table: RoutingTable,
  logs: readonly Log[],
  partitions: readonly StoredPartition[],
): void {
  const namesOf = (members: readonly Member[]) => quoted(members.map(({ name }) => name));
  const lost = holdersOf(table).filter(
    ({ id }) => !partitions.some(({ member, isWhole }) => member.id === id && isWhole),
  );
  if (lost.length > 0) throw damaged(`${backend.description} has lost streams of the partitions ${namesOf(lost)} too`);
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

function mendRegistry(backend: SharedBackend): Promise<boolean> {
  const { maintenance, registry } = backend;
  return maintenance.mendRegistry(async (why) => {
    for (const net of await registry.nets()) await checkStopped(backend, net, await maintenance.partitionsOf(net), why);
  });
}

function allMembers(table: RoutingTable): Member[] {
  return [...holdersOf(table), ...table.joining, ...table.retired];
}

async function checkStopped(
  backend: SharedBackend,
  net: string,
  partitions: readonly StoredPartition[],
  why = '',
): Promise<void> {
  const members = partitions.map(({ member }) => member);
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
async function hasWorker(backend: SharedBackend, member: Member): Promise<boolean> {
  if (await unlessDown(backend.requests.presence(member))) return true;
  const read = () => backend.leases.read(member.id);
  const { value, revision } = await read();
  if (!value?.holder || !(await backend.maintenance.mayBeConnected(value.holder.id))) return false;
  await sleep(value.leaseMs);
  return (await read()).revision !== revision;
}

/**
 * Linked nets must be deleted together: the one that stayed would wait for ever for the other's partitions and borrowed
 * tokens.
 */
async function checkUnlinked(
  backend: SharedBackend,
  known: readonly string[],
  toDelete: readonly string[],
): Promise<void> {
  const entries = await Promise.all(known.map((net) => backend.maintenance.readTable(net)));
  const deployed = entries.flatMap(({ value }) => value ?? []);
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
