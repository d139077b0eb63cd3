import { PetrimeshError } from '../../net/errors.js';
import { frame, unframe } from '../../partition/stored/records.js';
import type { Inbox, Mail } from '../../runtime/backend.js';
import type { Database } from './database.js';
import { channelOf, type Listener } from './listener.js';
import { PostgresStream } from './stream.js';

/** A sender holds the lock on the stream's row until it commits, so records become visible in the order of their numbers. */
class InboxStream extends PostgresStream {
  /** Returns false if the inbox holds `maxBytes` already. */
  async add(record: Uint8Array, maxBytes: number): Promise<boolean> {
    const text = `with head as (
        update petrimesh.streams set last = last + 1, bytes = bytes + octet_length($2::bytea)
        where ${this.row} and bytes < $3 returning last
      ), added as (insert into ${this.table} select $1, last, '', $2 from head)
      select pg_notify($4, last::text) from head`;
    return (await this.query('add to', text, [record, maxBytes, channelOf(this.name)])).length > 0;
  }

  protected override get withTrim(): string {
    return `, freed as (
      update petrimesh.streams set bytes = bytes - (select coalesce(sum(bytes), 0) from gone) where ${this.row})`;
  }
}

export class PostgresInbox implements Inbox {
  private readonly stream: InboxStream;

  constructor(
    database: Database,
    private readonly listener: Listener,
    partition: string,
    private readonly maxBytes: number,
  ) {
    this.stream = new InboxStream(database, partition, 'inbox');
  }

  async send(envelope: Uint8Array, from: string, ownerEpoch: number): Promise<void> {
    const record = frame(from, { part: 0, last: true, mark: ownerEpoch, payload: envelope });
    if (await this.stream.add(record, this.maxBytes)) return;
    // This throws if the inbox is gone.
    await this.stream.last();
    throw new PetrimeshError(
      'full',
      `Another partition's inbox is at the limit inboxBytes (${this.maxBytes}). Start any worker that is down, or raise the limit.`,
    );
  }

  last(): Promise<number> {
    return this.stream.last();
  }

  async read(after: number): Promise<Mail[]> {
    return (await this.stream.read(after + 1)).map(({ sequence, record }) => ({
      sequence,
      envelope: unframe(record, `Record ${sequence} of ${this.stream.name}`).payload,
    }));
  }

  trim(through: number): Promise<void> {
    return this.stream.trim(through + 1);
  }

  watch(arrived: (mail: Mail) => void): () => void {
    return this.listener.watch(this.stream.name, (payload) => arrived({ sequence: Number(payload) || Infinity }));
  }
}
