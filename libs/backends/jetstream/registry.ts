/** What is deployed on a NATS: each net's routing table and places, each partition's lease, and what removed ones have left, in one KV bucket. */

import { randomBytes } from 'node:crypto';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { withJoined, withoutJoining } from '../../partition/routing/changes.js';
import { lostTable } from '../../partition/routing/table-recovery.js';
import {
  firstTable,
  hasMember,
  holdersOf,
  type Member,
  type RoutingTable,
} from '../../partition/stored/routing-table.js';
import type { PlaceStructure, Structure } from '../../partition/stored/structure.js';
import type { Deployment, Registry, Remains } from '../../runtime/backend.js';
import { Bucket, type BucketEntry } from './bucket.js';
import { type Nats, subjectToken } from './connection.js';
import { subjects } from './names.js';
import {
  createStreams,
  deleteStreams,
  findStreams,
  type StreamOptions,
  type StreamSettings,
  settingsFor,
  unreserve,
} from './provisioning.js';

export interface StoredDeployment extends Deployment {
  /** Whether its streams have been made. From then on a missing one is damage, and is never made again. */
  readonly ready: boolean;
  /** Partitions that are added later get the same. */
  readonly settings: StreamSettings;
}

export const keys = {
  net: (net: string) => `net.${subjectToken(net)}`,
  /** Which `scale` command was the last to start. */
  scaler: (net: string) => `scaler.${subjectToken(net)}`,
  lease: (partition: string) => `lease.${partition}`,
  remains: (partition: string) => `remains.${partition}`,
};

export class JetStreamRegistry implements Registry {
  readonly bucket: Bucket;

  constructor(
    private readonly nats: Nats,
    private readonly streamOptions: StreamOptions,
  ) {
    this.bucket = new Bucket(nats);
  }

  async nets(): Promise<string[]> {
    return (await this.bucket.keys(keys.net(''))).map((key) => Buffer.from(key, 'base64url').toString()).sort();
  }

  async deployment(net: string): Promise<Deployment | undefined> {
    const { value } = await this.entryOf(net);
    return value?.ready ? value : undefined;
  }

  newMember(name: string, dedicated: boolean): Member {
    return { name, id: randomBytes(8).toString('hex'), ...(dedicated && { dedicated }) };
  }

  watch(net: string, changed: () => void): () => void {
    return this.nats.subscribe(subjects.changes(net), changed);
  }

  async create(net: string, members: readonly Member[], places: readonly PlaceStructure[]): Promise<Deployment> {
    const { streamOptions } = this;
    this.nats.replicasFor(streamOptions.replicas);
    for (;;) {
      const { value, revision } = await this.entryOf(net);
      if (value?.ready) return value;
      if (!value && !(await this.isNew(net, members))) continue;
      const settings = await settingsFor(this.nats, value?.table.partitions.length ?? members.length, streamOptions);
      if (value) await this.makeReady({ ...value, settings }, revision);
      else {
        await this.bucket
          .create(settings.replicas)
          .catch((error) => Promise.reject(permanentIfFull(error, 'a new net')));
        await this.bucket.swap(
          keys.net(net),
          { table: firstTable(net, members), places, ready: false, settings },
          revision,
        );
      }
    }
  }

  /**
   * For a net that has no table. Throws if it has logs all the same, other than those of `own`: an empty net beside
   * them would look as if it had finished. Returns false if another process has just made the table.
   */
  private async isNew(net: string, own: readonly Member[]): Promise<boolean> {
    const logs = await findStreams(this.nats, net, 'log');
    const others = logs.filter(
      ({ member, info }) => info.state.last_seq > 0 && !hasMember({ partitions: own }, member.id),
    );
    if (others.length === 0) return true;
    if ((await this.entryOf(net)).value) return false;
    throw lostTable(net, `is missing, although NATS has the logs of ${others.length} of its partitions`);
  }

  async change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable> {
    for (;;) {
      const { value, revision } = await this.deployed(net);
      const table = edit(value.table);
      if (table === value.table) return table;
      if (!(await this.bucket.swap(keys.net(net), { ...value, table }, revision))) continue;
      if (!table.move?.done.length) this.announce(net);
      await this.deleteUnused(value.table.joining, table);
      return table;
    }
  }

  async admit(net: string): Promise<RoutingTable> {
    const {
      table: { joining },
      settings,
    } = (await this.deployed(net)).value;
    try {
      for (const member of joining) await createStreams(this.nats, net, member, settings);
    } catch (error) {
      // Partitions that can never get their streams are withdrawn, or they would hold up every other change.
      if (!isPetrimeshError(error, 'unavailable')) await this.change(net, (now) => withoutJoining(now, joining));
      throw permanentIfFull(error, `${joining.length} more partition(s)`);
    }
    const table = await this.change(net, (now) => withJoined(now, joining));
    await this.deleteUnused(joining, table);
    return table;
  }

  /** Damaged remains count as none, so the partition is run once more and stores new ones. */
  async remains(partition: string): Promise<Remains | undefined> {
    return (await this.bucket.get<Remains>(keys.remains(partition))).value;
  }

  async leave(partition: string, remains: Remains): Promise<void> {
    const key = keys.remains(partition);
    for (let written: number | undefined; !written; ) {
      const { value, revision } = await this.bucket.get<Remains>(key);
      // A later owner epoch has stored its remains, so these are from a deposed owner.
      if (value && value.report.epoch > remains.report.epoch) return;
      if (!value) await unreserve(this.nats, partition);
      written = await this.bucket.swap(key, remains, revision);
    }
  }

  async describe({ net, places, transitions }: Structure): Promise<void> {
    for (;;) {
      const { value, revision } = await this.entryOf(net);
      if (!value || JSON.stringify([value.places, value.transitions]) === JSON.stringify([places, transitions])) return;
      if (await this.bucket.swap(keys.net(net), { ...value, places, transitions }, revision)) return;
    }
  }

  /**
   * Creates a net whose streams `fill` writes before any worker can know of them. Returns false, and leaves nothing, if the
   * net exists.
   */
  async createFilled(structure: Structure, members: readonly Member[], fill: () => Promise<void>): Promise<boolean> {
    const { nats } = this;
    const { net, places } = structure;
    if ((await this.deployment(net)) || !(await this.isNew(net, []))) return false;
    const settings = await settingsFor(nats, members.length, this.streamOptions);
    const deleteAll = async () => {
      for (const member of members) await deleteStreams(nats, member);
    };
    try {
      for (const member of members) await createStreams(nats, net, member, settings);
      await fill();
    } catch (error) {
      await deleteAll();
      throw permanentIfFull(error, `${members.length} partition(s)`);
    }
    // A worker may have created the net meanwhile.
    const isOurs = (await this.create(net, members, places)).table.partitions[0]?.id === members[0]?.id;
    await (isOurs ? this.describe(structure) : deleteAll());
    return isOurs;
  }

  private async makeReady(deployment: StoredDeployment, revision: number): Promise<void> {
    const { net, partitions } = deployment.table;
    try {
      for (const member of partitions) await createStreams(this.nats, net, member, deployment.settings);
      await this.bucket.swap(keys.net(net), { ...deployment, ready: true }, revision);
      this.announce(net);
    } catch (error) {
      // A table whose streams can never be made is withdrawn, so that the net can be created again with fewer
      // partitions.
      if (isPetrimeshError(error, 'unavailable') || !(await this.bucket.swap(keys.net(net), null, revision)))
        throw error;
      await this.deleteUnwritten(net, partitions);
      throw permanentIfFull(error, `${partitions.length} partition(s)`);
    }
  }

  /**
   * Deletes the streams unless a log has records. Damage to the bucket can bring back an old revision of the table, so
   * "not ready" does not prove that the net never ran.
   */
  private async deleteUnwritten(net: string, members: readonly Member[]): Promise<void> {
    const logs = await findStreams(this.nats, net, 'log');
    const isWritten = logs.some(
      ({ member, info }) => info.state.last_seq > 0 && hasMember({ partitions: members }, member.id),
    );
    if (!isWritten) for (const member of members) await deleteStreams(this.nats, member);
  }

  /** The value is null for a table that was withdrawn. */
  private async entryOf(net: string): Promise<BucketEntry<StoredDeployment | null>> {
    const entry = await this.bucket.get<StoredDeployment | null>(keys.net(net));
    if (entry.damaged) throw lostTable(net, 'is damaged');
    return entry;
  }

  private async deployed(net: string): Promise<{ value: StoredDeployment; revision: number }> {
    const { value, revision } = await this.entryOf(net);
    if (value?.ready) return { value, revision };
    throw new PetrimeshError('unavailable', `Net '${net}' is not deployed. Start a worker for it.`);
  }

  /** Deletes the streams of partitions that were removed again before they had joined. */
  private async deleteUnused(joining: readonly Member[], table: RoutingTable): Promise<void> {
    const partitions = [...holdersOf(table), ...table.joining, ...table.retired];
    // Empty streams that are left behind do no harm, and `delete` finds them.
    for (const member of joining)
      if (!hasMember({ partitions }, member.id)) await deleteStreams(this.nats, member).catch(() => {});
  }

  private announce(net: string): void {
    if (!this.nats.connection.isClosed()) this.nats.connection.publish(subjects.changes(net));
  }
}

/** NATS will go on refusing to make the stream, so `full`, which callers retry, is turned into `input`. */
function permanentIfFull(error: unknown, what: string): unknown {
  if (!isPetrimeshError(error, 'full')) return error;
  const other = 'Or use fewer partitions, or lower the limit inboxBytes or storeBytes.';
  return new PetrimeshError('input', `NATS has no room for ${what}. ${error.message} ${other}`);
}
