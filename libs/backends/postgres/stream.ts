/** A stream is a row of `streams`, which has its last number, and rows of its kind's table of records. */
import { damaged } from '../../partition/stored/records.js';
import type { Stored, Stream } from '../../runtime/storage/stream.js';
import type { Database } from './database.js';

export const KINDS = ['log', 'snapshots', 'archive', 'inbox'] as const;
export type StreamKind = (typeof KINDS)[number];

const PAGE_RECORDS = 256;
/** A page ends with the record that passes this size. */
const PAGE_BYTES = 8 * 2 ** 20;
/** No statement may run for long, so a large trim takes several. */
const TRIM_RECORDS = 512;

export class PostgresStream implements Stream {
  readonly name: string;
  readonly recordBytes = 4 * 2 ** 20;
  protected readonly table: string;
  /** The condition that picks its row of `streams`. */
  protected readonly row: string;

  constructor(
    protected readonly database: Database,
    protected readonly partition: string,
    protected readonly kind: StreamKind,
  ) {
    this.name = `the ${kind} of partition ${partition} in PostgreSQL`;
    this.table = `petrimesh.${kind}_records`;
    this.row = `partition = $1 and kind = '${kind}'`;
  }

  async append(topic: string, record: Uint8Array, after: number, puts: readonly number[] = []): Promise<boolean> {
    if (puts.length === 0) return this.appendWith(`with ${this.fence()}`, [topic, record, after]);
    // If one of the puts is gone, another owner has taken it, and the append must fail.
    const taken = `with taken as (select id from petrimesh.puts where id = any ($5) for update),
      ${this.fence('and (select count(*) from taken) = cardinality($5)')},
      gone as (delete from petrimesh.puts where id = any ($5) and exists (select from head))`;
    return this.appendWith(taken, [topic, record, after, puts]);
  }

  async last(): Promise<number> {
    const [row] = await this.query<{ last: number }>('read', `select last from petrimesh.streams where ${this.row}`);
    if (!row) throw this.missing();
    return row.last;
  }

  read(from: number, topic?: string, most = PAGE_RECORDS): Promise<Stored[]> {
    const text = `select sequence, record from (
        select sequence, record, sum(octet_length(record)) over (order by sequence) - octet_length(record) as before
        from ${this.table} where partition = $1 and sequence >= $2 ${topic === undefined ? '' : 'and topic = $3'}
        order by sequence limit ${most}
      ) page where before < ${PAGE_BYTES} order by sequence`;
    return this.query('read', text, topic === undefined ? [from] : [from, topic]);
  }

  async latest(topic: string): Promise<Stored | undefined> {
    const text = `select sequence, record from ${this.table} where partition = $1 and topic = $2
      order by sequence desc limit 1`;
    return (await this.query<Stored>('read', text, [topic]))[0];
  }

  async trim(before: number, topic?: string): Promise<void> {
    const text = `with gone as (
        delete from ${this.table} where partition = $1 and sequence = any (array(
          select sequence from ${this.table} where partition = $1 and sequence < $2
          ${topic === undefined ? '' : 'and topic = $3'} order by sequence limit ${this.trimRecords}
        )) returning sequence, topic, octet_length(record) as bytes
      ) ${this.withTrim} select count(*) from gone`;
    const values = topic === undefined ? [before] : [before, topic];
    for (let count = Infinity; count >= this.trimRecords; )
      count = (await this.query<{ count: number }>('trim', text, values))[0]?.count ?? 0;
  }

  protected get trimRecords(): number {
    return TRIM_RECORDS;
  }

  /** Further parts of a trim's statement. They can read `gone`. */
  protected get withTrim(): string {
    return '';
  }

  /**
   * The update locks the stream's row. An append that has had to wait for it checks `last` again, and so of two that
   * race just one gives `head` a row.
   */
  protected fence(condition = ''): string {
    return `head as (update petrimesh.streams set last = last + 1 where ${this.row} and last = $4 ${condition} returning last)`;
  }

  /** `clauses` must include the fence. */
  protected async appendWith(clauses: string, values: readonly unknown[]): Promise<boolean> {
    const text = `${clauses} insert into ${this.table} select $1, last, $2, $3 from head returning true`;
    return (await this.query('append to', text, values)).length > 0;
  }

  /** The partition is the statement's first value. */
  protected query<Row>(verb: string, text: string, values: readonly unknown[] = []): Promise<Row[]> {
    return this.database.query(`${verb} a partition's ${this.kind}`, text, [this.partition, ...values]);
  }

  protected missing(): Error {
    return damaged(`PostgreSQL no longer has the ${this.kind} of partition ${this.partition}`);
  }
}
