/** Makes, finds and deletes the streams of a net's partitions. */
import { DiscardPolicy, JetStreamApiCodes, StorageType, type StreamInfo } from '@nats-io/jetstream';
import type { Limits } from '../../net/limits.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Nats } from './connection.js';
import { codeOf, NAME_IN_USE } from './failures.js';
import { KINDS, type StreamKind, streamName, subjects } from './names.js';

/**
 * How a partition's storage is divided where every stream needs a size. The snapshots' stream holds two of them for a
 * moment. The sizes are fixed and do not grow on demand: an update that came late could lower one, and NATS would then drop records.
 */
const STORAGE_FRACTIONS: Readonly<Record<StreamKind, number>> = {
  log: 0.25,
  snapshots: 0.4,
  archive: 0.2,
  inbox: 0.15,
};
/** By default a net takes half of the account's storage at most. With fewer partitions than this, each is sized as if there were so many, so that more can be added. */
const MIN_PLANNED_PARTITIONS = 8;
const STORE_BYTES_WITHOUT_QUOTA = 2 ** 31;
/** What a removed partition's log and snapshots keep, for the mail that it still passes on. */
const RETIRED_BYTES = 16 * 2 ** 20;
const BUCKET_BYTES = 32 * 2 ** 20;

export interface StreamSettings {
  readonly replicas: number;
  readonly inboxBytes: number;
  /** Each partition's storage, if the account requires a size for every stream. */
  readonly storeBytes?: number | undefined;
}

/** What the user has asked for. `settingsFor` fits it to the account's limits. */
export interface StreamOptions {
  readonly replicas: number | undefined;
  readonly limits: Pick<Limits, 'inboxBytes' | 'storeBytes'>;
}

export interface FoundStream {
  readonly kind: StreamKind;
  readonly member: Member;
  readonly info: StreamInfo;
}

export async function settingsFor(
  nats: Nats,
  partitions: number,
  { replicas: wanted, limits }: StreamOptions,
): Promise<StreamSettings> {
  const replicas = nats.replicasFor(wanted);
  const { inboxBytes } = limits;
  const { required, storage } = await quotaOf(nats, replicas);
  if (!required) return { replicas, inboxBytes };
  const share =
    storage > 0 ? storage / replicas / Math.max(MIN_PLANNED_PARTITIONS, 2 * partitions) : STORE_BYTES_WITHOUT_QUOTA;
  return {
    replicas,
    inboxBytes,
    storeBytes: limits.storeBytes < Number.MAX_SAFE_INTEGER ? limits.storeBytes : Math.floor(share),
  };
}

/** The size for the registry's bucket, if the account requires one. */
export async function bucketBytesFor(nats: Nats, replicas: number): Promise<number | undefined> {
  const { required, largest } = await quotaOf(nats, replicas);
  return required ? Math.min(BUCKET_BYTES, largest) : undefined;
}

export async function createStreams(nats: Nats, net: string, member: Member, settings: StreamSettings): Promise<void> {
  const { replicas, inboxBytes, storeBytes } = settings;
  const largest = storeBytes && (await quotaOf(nats, replicas)).largest;
  for (const kind of KINDS) {
    const { stream, prefix } = streamName(kind, member.id);
    const share =
      storeBytes && largest ? Math.min(Math.floor(storeBytes * STORAGE_FRACTIONS[kind]), largest) : Infinity;
    const maxBytes = Math.min(share, kind === 'inbox' ? inboxBytes : Infinity);
    const config = {
      name: stream,
      description: `Petrimesh: the ${kind} of partition '${member.name}' of net '${net}'`,
      metadata: { net, member: JSON.stringify(member) },
      subjects: [`${prefix}.>`],
      storage: StorageType.File,
      num_replicas: replicas,
      // A full stream refuses, and drops nothing.
      discard: DiscardPolicy.New,
      ...(maxBytes < Infinity && { max_bytes: maxBytes }),
      ...(kind === 'inbox' && { republish: { src: subjects.mail(member.id), dest: subjects.arrivals(member.id) } }),
    };
    const size = maxBytes < Infinity ? ` of ${maxBytes} bytes` : '';
    await nats.attempt(`create ${stream}${size} with ${replicas} replica(s)`, () =>
      nats.manager.streams.add(config).catch((error) => {
        // Another worker that started at the same time made it, with its own settings.
        if (codeOf(error) !== NAME_IN_USE) throw error;
      }),
    );
  }
}

/** A removed partition gives back the storage that it had reserved. Its log has been replaced by a snapshot. */
export async function unreserve(nats: Nats, id: string): Promise<void> {
  const { streams } = nats.manager;
  await nats.attempt(`update the streams of partition ${id}`, async () => {
    const capped = (await streams.info(streamName('log', id).stream)).config.max_bytes > 0;
    if (!capped) return void (await streams.update(streamName('inbox', id).stream, { max_bytes: -1 }));
    // Not the inbox: others write to it, and a size below what it holds by then would drop their mail.
    for (const kind of ['log', 'snapshots', 'archive'] as const) {
      const { config, state } = await streams.info(streamName(kind, id).stream);
      const maxBytes = state.bytes + RETIRED_BYTES;
      if (maxBytes < config.max_bytes) await streams.update(config.name, { max_bytes: maxBytes });
    }
  });
}

/** The log goes last, since workers refuse to start afresh for as long as it is there. */
export async function deleteStreams(nats: Nats, member: Member): Promise<void> {
  for (const kind of KINDS.toReversed()) {
    const { stream } = streamName(kind, member.id);
    await nats.attempt(`delete ${stream}`, () => nats.manager.streams.delete(stream).catch(unlessNotFound));
  }
}

/** The net's streams, whatever its routing table says. */
export function findStreams(nats: Nats, net: string, only?: StreamKind): Promise<FoundStream[]> {
  return nats.attempt('list its streams', async () => {
    const found: FoundStream[] = [];
    // By name and then one by one, since a cluster's list of streams leaves out those that do not answer.
    for await (const name of nats.manager.streams.names(only ? `petrimesh.${only}.>` : 'petrimesh.>')) {
      const [, id = '', kind] = /^petrimesh-(\w+)-(log|snapshots|archive|inbox)$/.exec(name) ?? [];
      const info = kind && (await nats.manager.streams.info(name).catch(unlessNotFound));
      const member = info && memberOf(info, id, net);
      if (info && member) found.push({ kind: kind as StreamKind, member, info });
    }
    return found;
  });
}

/** Undefined if the stream is another net's. Those of 0.1.0 have only their description. */
function memberOf({ config: { metadata, description = '' } }: StreamInfo, id: string, net: string): Member | undefined {
  if (metadata?.member) return metadata.net === net ? JSON.parse(metadata.member) : undefined;
  const [, name, its] = /^Petrimesh: the \w+ of partition '(.*?)' of net '(.*)'$/s.exec(description) ?? [];
  return name !== undefined && its === net ? { name, id } : undefined;
}

/** An account has either one set of limits, or one for each number of replicas. */
async function quotaOf(nats: Nats, replicas: number): Promise<{ required: boolean; storage: number; largest: number }> {
  const account = await nats.attempt("read the account's limits", () => nats.manager.getAccountInfo());
  const { limits } = account.tiers?.[`R${replicas}` as 'R1'] ?? account;
  const largest = limits.storage_max_stream_bytes > 0 ? limits.storage_max_stream_bytes : Infinity;
  return { required: Boolean(limits.max_bytes_required), storage: limits.max_storage, largest };
}

function unlessNotFound(error: unknown): undefined {
  if (codeOf(error) !== JetStreamApiCodes.StreamNotFound) throw error;
}
