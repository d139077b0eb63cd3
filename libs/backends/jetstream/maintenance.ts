import type { Member } from '../../partition/stored/routing-table.js';
import type { Structure } from '../../partition/stored/structure.js';
import type { Deployment } from '../../runtime/backend.js';
import type { Maintenance, StoredPartition } from '../../runtime/shared-backend.js';
import type { Nats } from './connection.js';
import type { JetStreamLeases } from './leases.js';
import { KINDS } from './names.js';
import { deleteStreams, type FoundStream, findStreams, type StreamSettings } from './provisioning.js';
import { type JetStreamRegistry, keys, type StoredDeployment } from './registry.js';

export class JetStreamMaintenance implements Maintenance {
  constructor(
    private readonly nats: Nats,
    private readonly registry: JetStreamRegistry,
    private readonly leases: JetStreamLeases,
  ) {}

  async partitionsOf(net: string): Promise<StoredPartition[]> {
    const streams = await findStreams(this.nats, net);
    return Array.from(new Map(streams.map((each) => [each.member.id, each])).values(), ({ member, info }) => {
      const own = streams.filter((each) => each.member.id === member.id);
      return {
        ...{ member, createdAt: info.created, isWhole: own.length === KINDS.length },
        bytes: own.reduce((sum, each) => sum + each.info.state.bytes, 0),
        hasLog: own.some(({ kind }) => kind === 'log'),
      };
    });
  }

  async readTable(net: string): Promise<{ value: Deployment | undefined; revision: number }> {
    const { value, revision } = await this.registry.bucket.get<StoredDeployment | null>(keys.net(net));
    return { value: value?.ready ? value : undefined, revision };
  }

  async replaceTable(deployment: Deployment, revision: number, like: Member): Promise<boolean> {
    const { bucket } = this.registry;
    const { net } = deployment.table;
    const settings = settingsOf((await findStreams(this.nats, net)).filter(({ member }) => member.id === like.id));
    await bucket.create(settings.replicas);
    const stored: StoredDeployment = { ...deployment, ready: true, settings };
    return (await bucket.swap(keys.net(net), stored, revision)) !== undefined;
  }

  /** All nets share the bucket, and what a worker wrote while it was being made again would be lost. */
  async mendRegistry(checkStopped: (why: string) => Promise<void>): Promise<boolean> {
    const { bucket } = this.registry;
    if (!(await bucket.isCorrupt())) return false;
    await checkStopped(
      "NATS's bucket petrimesh has a damaged record, and can be made again only while every net is stopped. ",
    );
    await bucket.recreate();
    return true;
  }

  mayBeConnected(holder: string): Promise<boolean> {
    return this.leases.mayBeConnected(holder);
  }

  createFilled(structure: Structure, members: readonly Member[], fill: () => Promise<void>): Promise<boolean> {
    return this.registry.createFilled(structure, members, fill);
  }

  async deleteNet(net: string, members: readonly Member[]): Promise<void> {
    const { bucket } = this.registry;
    await bucket.remove(keys.net(net));
    await bucket.remove(keys.scaler(net));
    for (const member of members) {
      await bucket.remove(keys.lease(member.id));
      await bucket.remove(keys.remains(member.id));
      await deleteStreams(this.nats, member);
    }
  }

  readScaler(net: string): Promise<{ value: string | undefined; revision: number }> {
    return this.registry.bucket.get(keys.scaler(net));
  }

  async swapScaler(net: string, id: string, revision: number): Promise<boolean> {
    return (await this.registry.bucket.swap(keys.scaler(net), id, revision)) !== undefined;
  }
}

function settingsOf(streams: readonly FoundStream[]): StreamSettings {
  const configOf = (wanted: string) => (streams.find(({ kind }) => kind === wanted) as FoundStream).info.config;
  const storeBytes =
    configOf('log').max_bytes > 0 ? streams.reduce((sum, { info }) => sum + info.config.max_bytes, 0) : undefined;
  return { replicas: configOf('log').num_replicas, inboxBytes: configOf('inbox').max_bytes, storeBytes };
}
