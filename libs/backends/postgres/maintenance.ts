import { hasMember, type Member } from '../../partition/stored/routing-table.js';
import type { Structure } from '../../partition/stored/structure.js';
import type { Deployment } from '../../runtime/backend.js';
import type { Maintenance, StoredPartition } from '../../runtime/shared-backend.js';
import { ArchiveStream } from './archive-stream.js';
import type { Database } from './database.js';
import { type Entries, keys } from './entries.js';
import type { PostgresRegistry } from './registry.js';
import { KINDS, PostgresStream } from './stream.js';

export class PostgresMaintenance implements Maintenance {
  constructor(
    private readonly database: Database,
    private readonly registry: PostgresRegistry,
    private readonly entries: Entries,
  ) {}

  async partitionsOf(net: string): Promise<StoredPartition[]> {
    const bytes = KINDS.map(
      (kind) => `(select coalesce(sum(octet_length(record)), 0) from petrimesh.${kind}_records where partition = p.id)`,
    );
    const text = `select id, name, created_at as at, ${bytes.join(' + ')} as bytes,
        (select count(*) from petrimesh.streams where partition = p.id) as streams,
        exists (select from petrimesh.streams where partition = p.id and kind = 'log') as "hasLog"
      from petrimesh.partitions p where net = $1 order by created_at, name`;
    type Row = Member & { at: Date; bytes: number; streams: number; hasLog: boolean };
    const rows = await this.database.query<Row>('list partitions', text, [net]);
    return rows.map(({ id, name, at, bytes, streams, hasLog }) => ({
      ...{ member: { name, id }, createdAt: at.toISOString(), bytes, hasLog },
      isWhole: streams === KINDS.length,
    }));
  }

  readTable(net: string): Promise<{ value: Deployment | undefined; revision: number }> {
    return this.registry.read(net, true);
  }

  replaceTable(deployment: Deployment, revision: number): Promise<boolean> {
    return this.registry.swap(deployment, revision);
  }

  async mendRegistry(): Promise<boolean> {
    return false;
  }

  async mayBeConnected(): Promise<boolean> {
    return true;
  }

  async createFilled(structure: Structure, members: readonly Member[], fill: () => Promise<void>): Promise<boolean> {
    const { registry } = this;
    const { net, places } = structure;
    if ((await registry.deployment(net)) || (await this.partitionsOf(net)).length > 0) return false;
    try {
      await registry.addPartitions(net, members);
      await fill();
    } catch (error) {
      await this.deletePartitions(members).catch(() => {});
      throw error;
    }
    // A worker may have created the net meanwhile.
    const isOurs = hasMember((await registry.create(net, members, places)).table, (members[0] as Member).id);
    await (isOurs ? registry.describe(structure) : this.deletePartitions(members));
    return isOurs;
  }

  async deleteNet(net: string, members: readonly Member[]): Promise<void> {
    await this.database.query('delete a net', 'delete from petrimesh.nets where name = $1', [net]);
    const text = `with puts as (delete from petrimesh.puts where net = $1),
      keys as (delete from petrimesh.put_keys where net_name = $1),
      rejects as (delete from petrimesh.rejects where net = $1)
      delete from petrimesh.entries where key = $2`;
    await this.database.query('delete a net', text, [net, keys.scaler(net)]);
    await this.deletePartitions(members);
  }

  readScaler(net: string): Promise<{ value: string | undefined; revision: number }> {
    return this.entries.get(keys.scaler(net));
  }

  async swapScaler(net: string, id: string, revision: number): Promise<boolean> {
    return (await this.entries.swap(keys.scaler(net), id, revision)) !== undefined;
  }

  private async deletePartitions(members: readonly Member[]): Promise<void> {
    const { database } = this;
    for (const { id } of members) {
      // First, so that nothing more can be appended, and `repair` refuses what is left if this is cut short.
      await database.query('delete a partition', 'delete from petrimesh.streams where partition = $1', [id]);
      for (const kind of KINDS) {
        const stream = kind === 'archive' ? new ArchiveStream(database, id) : new PostgresStream(database, id, kind);
        await stream.trim(Number.MAX_SAFE_INTEGER);
      }
      const text = `with entries as (delete from petrimesh.entries where key in ($2, $3))
        delete from petrimesh.partitions where id = $1`;
      await database.query('delete a partition', text, [id, keys.lease(id), keys.remains(id)]);
    }
  }
}
