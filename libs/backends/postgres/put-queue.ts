import type { Backlog, PutQueue, QueuedPut, Rejected } from '../../runtime/put-queue.js';
import type { Database } from './database.js';
import type { Listener } from './listener.js';

const PAGE_PUTS = 1000;
/** A page ends with the put that passes this size. */
const PAGE_BYTES = 2 ** 20;
const MAX_COUNTED = 100_000;

/**
 * The table `puts`, to which `petrimesh.put` adds a row in its caller's transaction. It is read with no cursor, and a row
 * is deleted when it is taken. So it does not matter in what order the transactions commit.
 */
export class PostgresPutQueue implements PutQueue {
  constructor(
    private readonly database: Database,
    private readonly listener: Listener,
  ) {}

  read(net: string, inputs: readonly string[], skipped: readonly string[]): Promise<QueuedPut[]> {
    // Each place is read by itself, so that the backlog of one that is skipped costs nothing.
    const text = `with recursive places (name) as (
        select min(place) from petrimesh.puts where net = $1
        union all
        select (select min(place) from petrimesh.puts where net = $1 and place > name) from places where name is not null
      )
      select id, place, tokens, traceparent, greatest(0, extract(epoch from available_at - now()) * 1000)::float8 as "delayMs"
      from places, lateral (
        select *, sum(octet_length(tokens)) over (order by turn) - octet_length(tokens) as before
        from (select * from petrimesh.puts where net = $1 and place = places.name order by turn limit ${PAGE_PUTS}) oldest
      ) page
      where before < ${PAGE_BYTES} and name <> all ($3)
        and (name = any ($2) or name <> all ((select inputs from petrimesh.nets n where n.name = $1)::text[]))
      order by turn`;
    return this.database.query('read puts', text, [net, inputs, skipped]);
  }

  async split({ tokens }: QueuedPut): Promise<string[]> {
    const text = 'select value::text from json_array_elements($1::json) with ordinality order by ordinality';
    return (await this.database.query<{ value: string }>('read puts', text, [tokens])).map(({ value }) => value);
  }

  async reject({ id }: QueuedPut, rejected: readonly Rejected[], kept: readonly string[]): Promise<void> {
    // What is kept gets a new id. So a repeat of this statement does nothing, and nobody can take the put as it was.
    const change =
      kept.length > 0 ? 'update petrimesh.puts set id = default, tokens = $4' : 'delete from petrimesh.puts';
    const text = `with put as (${change} where id = $1 returning net, place),
      counted as (update petrimesh.nets set rejected = rejected + cardinality($2::text[]) from put where name = put.net)
      insert into petrimesh.rejects (net, place, token, reason)
      select net, place, token, reason from put, unnest($2::text[], $3::text[]) as each (token, reason)`;
    const reasons = rejected.map(({ reason }) => reason.replaceAll('\0', '\\u0000'));
    const values = [id, rejected.map(({ token }) => token), reasons];
    await this.database.query('reject tokens', text, kept.length > 0 ? [...values, `[${kept.join()}]`] : values);
  }

  watch(net: string, added: () => void): () => void {
    return this.listener.watch(`puts ${net}`, () => added());
  }

  async backlog(net: string): Promise<Backlog> {
    const text = `select rejected, counted.* from petrimesh.nets, (
        select count(*) as waiting, coalesce(extract(epoch from now() - min(put_at)), 0)::float8 as "oldestSeconds"
        from (select put_at from petrimesh.puts where net = $1 limit ${MAX_COUNTED}) some_puts
      ) counted where name = $1`;
    const [row] = await this.database.query<Backlog>('count puts', text, [net]);
    return row ?? { waiting: 0, rejected: 0, oldestSeconds: 0 };
  }
}
