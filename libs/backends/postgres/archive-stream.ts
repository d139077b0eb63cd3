/** An archive's records are what Petrimesh reads. The statement that appends one also adds a row for each of its tokens, for SQL to read. */

import { nameInId } from '../../net/compile/compile.js';
import type { Value } from '../../net/model.js';
import { toJson } from '../../net/tokens/json.js';
import { revive } from '../../net/tokens/plain.js';
import { HISTORY } from '../../partition/stored/history.js';
import { Assembler, type Frame, unframe } from '../../partition/stored/records.js';
import { Payload } from '../../runtime/storage/archive-reader.js';
import type { Database } from './database.js';
import { PostgresStream } from './stream.js';

/** In JSON: U+0000, which jsonb refuses, unless its backslash is itself escaped. */
const NUL = /(?<!\\)((?:\\\\)*)\\u0000/g;

export class ArchiveStream extends PostgresStream {
  /** By topic: its row of `archive_places`. */
  private readonly places = new Map<string, number>();

  constructor(database: Database, partition: string) {
    super(database, partition, 'archive');
  }

  override async append(topic: string, record: Uint8Array, after: number): Promise<boolean> {
    // The history and its index share the stream, and have no rows.
    if (topic.startsWith(HISTORY)) return super.append(topic, record, after);
    const part = unframe(record, this.name);
    const payload = part.last ? await this.payloadEndingIn(part, after) : undefined;
    if (!payload) return part.last ? false : super.append(topic, record, after);
    const { values } = new Payload(after + 1, part.mark, payload);
    const json = toJson(values.map((value) => revive(value)));
    // For the few tokens that jsonb cannot hold, `exact` has the true text.
    const exact = json.includes('\\u0000') ? values.map(exactOf) : null;
    const rows = `with ${this.fence()}, tokens as (
      insert into petrimesh.archived_tokens (archive, sequence, number, token, exact)
      select $5, last, $6::bigint + n - 1, token, ($8::text[])[n]
      from head, jsonb_array_elements($7::jsonb) with ordinality as list (token, n))`;
    const [place, first] = [await this.placeOf(topic), part.mark - values.length];
    return this.appendWith(rows, [
      topic,
      record,
      after,
      place,
      first,
      exact ? json.replace(NUL, '$1\ufffd') : json,
      exact,
    ]);
  }

  /** A record may stand for tens of thousands of rows. */
  protected override get trimRecords(): number {
    return 16;
  }

  protected override get withTrim(): string {
    return `, tokens as (
      delete from petrimesh.archived_tokens t using gone, petrimesh.archive_places a
      where a.partition = $1 and a.topic = gone.topic and t.archive = a.id and t.sequence = gone.sequence)`;
  }

  /** Reads its earlier parts back, if it has any. Undefined if the stream does not end with them. */
  private async payloadEndingIn(part: Frame, after: number): Promise<Uint8Array | undefined> {
    const assembler = new Assembler();
    for (let next = after + 1 - part.part; next <= after; ) {
      const page = (await this.read(next)).filter(({ sequence }) => sequence <= after);
      if (page[0]?.sequence !== next) return undefined;
      for (const { record } of page) assembler.add(unframe(record, this.name), this.name);
      next += page.length;
    }
    return assembler.add(part, this.name);
  }

  private async placeOf(topic: string): Promise<number> {
    if (!this.places.has(topic)) {
      const text = `insert into petrimesh.archive_places (partition, topic, name)
        select id, $2, $3 from petrimesh.partitions where id = $1
        on conflict (partition, topic) do update set name = excluded.name returning id`;
      const [row] = await this.query<{ id: number }>('append to', text, [topic, nameInId(topic)]);
      if (!row) throw this.missing();
      this.places.set(topic, row.id);
    }
    return this.places.get(topic) as number;
  }
}

function exactOf(value: Value): string | null {
  const json = toJson(revive(value));
  return json.search(NUL) < 0 ? null : json;
}
