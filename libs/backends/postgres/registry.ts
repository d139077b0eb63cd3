/** What is deployed in a database: a row of `nets` for each net, and one of `partitions` for each partition that has streams. */
import { randomBytes } from 'node:crypto';
import { PetrimeshError } from '../../net/errors.js';
import { withJoined } from '../../partition/routing/changes.js';
import { lostTable } from '../../partition/routing/table-recovery.js';
import { decode, encode } from '../../partition/stored/codec.js';
import { frame, unframe } from '../../partition/stored/records.js';
import { firstTable, type Member, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { PlaceStructure, Structure } from '../../partition/stored/structure.js';
import type { Deployment, Registry, Remains } from '../../runtime/backend.js';
import type { Database } from './database.js';
import { type Entries, keys } from './entries.js';
import { channelOf, type Listener } from './listener.js';
import { KINDS } from './stream.js';

/** Makes the streams of the partitions whose ids and names are $2 and $3, for the net that `made` names. */
const ADD_PARTITIONS = `added as (
    insert into petrimesh.partitions (id, net, name)
    select id, made.name, member.name from made, unnest($2::text[], $3::text[]) as member (id, name)
    on conflict do nothing returning id
  ), streams as (
    insert into petrimesh.streams (partition, kind) select id, kind from added, unnest(array['${KINDS.join("', '")}']) kind
  )`;
/** Logs with no table mean that it is lost, or that a restore was cut short. An empty net beside them would look finished. */
const OTHER_LOGS = `select from petrimesh.partitions p join petrimesh.streams s on s.partition = p.id
  where p.net = $1 and p.id <> all ($2) and s.kind = 'log' and s.last > 0`;

export class PostgresRegistry implements Registry {
  constructor(
    private readonly database: Database,
    private readonly listener: Listener,
    private readonly entries: Entries,
  ) {}

  async nets(): Promise<string[]> {
    const rows = await this.database.query<{ name: string }>('list the nets', 'select name from petrimesh.nets');
    return rows.map(({ name }) => name).sort();
  }

  async deployment(net: string): Promise<Deployment | undefined> {
    return (await this.read(net)).value;
  }

  newMember(name: string, dedicated: boolean): Member {
    return { name, id: randomBytes(8).toString('hex'), ...(dedicated && { dedicated }) };
  }

  async create(net: string, members: readonly Member[], places: readonly PlaceStructure[]): Promise<Deployment> {
    const text = `with made as (
        insert into petrimesh.nets select $1, 1, $4, $5 where not exists (${OTHER_LOGS})
        on conflict do nothing returning name
      ), ${ADD_PARTITIONS} select pg_notify($6, '') from made`;
    const values = [net, ...columnsOf(members), ...rowOf({ table: firstTable(net, members), places })];
    await this.database.query('create a net', text, [...values, channelOf(topicOf(net))]);
    const deployment = await this.deployment(net);
    if (!deployment) throw lostTable(net, 'is missing, although PostgreSQL has logs of its partitions');
    return deployment;
  }

  async change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable> {
    for (;;) {
      const { value, revision } = await this.read(net);
      if (!value) throw new PetrimeshError('unavailable', `Net '${net}' is not deployed. Start a worker for it.`);
      const table = edit(value.table);
      if (table === value.table || (await this.swap({ ...value, table }, revision))) return table;
    }
  }

  async admit(net: string): Promise<RoutingTable> {
    const { joining } = await this.change(net, (table) => table);
    await this.addPartitions(net, joining);
    return this.change(net, (table) => withJoined(table, joining));
  }

  async describe({ net, places, transitions }: Structure): Promise<void> {
    for (;;) {
      const { value, revision } = await this.read(net);
      if (!value || JSON.stringify([value.places, value.transitions]) === JSON.stringify([places, transitions])) return;
      if (await this.swap({ ...value, places, transitions }, revision)) return;
    }
  }

  watch(net: string, changed: () => void): () => void {
    return this.listener.watch(topicOf(net), () => changed());
  }

  async remains(partition: string): Promise<Remains | undefined> {
    return (await this.entries.get<Remains>(keys.remains(partition))).value;
  }

  async leave(partition: string, remains: Remains): Promise<void> {
    for (const key = keys.remains(partition); ; ) {
      const { value, revision } = await this.entries.get<Remains>(key);
      if (value && value.report.epoch > remains.report.epoch) return;
      if (await this.entries.swap(key, remains, revision)) return;
    }
  }

  async addPartitions(net: string, members: readonly Member[]): Promise<void> {
    const text = `with made as (select $1::text as name), ${ADD_PARTITIONS} select`;
    await this.database.query('add partitions', text, [net, ...columnsOf(members)]);
  }

  /** With `mending`, a damaged row counts as none. The revision is 0 if there is no row. */
  async read(net: string, mending = false): Promise<{ value: Deployment | undefined; revision: number }> {
    // No net has such a name, and PostgreSQL would refuse to look for it.
    if (net.includes('\0')) return { value: undefined, revision: 0 };
    const text = 'select deployment, revision from petrimesh.nets where name = $1';
    const [row] = await this.database.query<{ deployment: Buffer; revision: number }>('read a net', text, [net]);
    try {
      return { value: row && decode(unframe(row.deployment, 'A routing table').payload), revision: row?.revision ?? 0 };
    } catch {
      if (mending) return { value: undefined, revision: row?.revision ?? 0 };
      throw lostTable(net, 'is damaged');
    }
  }

  /** Compare-and-set. */
  async swap(deployment: Deployment, revision: number): Promise<boolean> {
    const { net } = deployment.table;
    const write =
      revision === 0
        ? 'insert into petrimesh.nets values ($1, $2::bigint + 1, $3, $4) on conflict do nothing'
        : 'update petrimesh.nets set revision = revision + 1, deployment = $3, inputs = $4 where name = $1 and revision = $2';
    const text = `with written as (${write} returning name) select pg_notify($5, '') from written`;
    const values = [net, revision, ...rowOf(deployment), channelOf(topicOf(net))];
    return (await this.database.query('change a routing table', text, values)).length > 0;
  }
}

function topicOf(net: string): string {
  return `table ${net}`;
}

function columnsOf(members: readonly Member[]): [ids: string[], names: string[]] {
  return [members.map(({ id }) => id), members.map(({ name }) => name)];
}

/** The inputs have a column of their own, for `petrimesh.put` to check. */
function rowOf(deployment: Deployment): [deployment: Uint8Array, inputs: string[]] {
  return [
    frame('', { part: 0, last: true, mark: 0, payload: encode(deployment) }),
    deployment.places.flatMap(({ name, input, external }) => (input && !external ? name : [])),
  ];
}
