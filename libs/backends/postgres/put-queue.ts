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
    const text = `select id, place, tokens, greatest(0, extract(epoch from available_at - now()) * 1000)::float8 as "delayMs"
      from (
        select *, sum(octet_length(tokens)) over (order by id) - octet_length(tokens) as before from petrimesh.puts
        where net = $1 and place <> all ($3)
          and (place = any ($2) or place <> all ((select inputs from petrimesh.nets where name = $1)::text[]))
        order by id limit ${PAGE_PUTS}
      ) page where before < ${PAGE_BYTES} order by id`;
    return this.database.query('read puts', text, [net, inputs, skipped]);
  }

  async split({ tokens }: QueuedPut): Promise<string[]> {
    const text = 'select value::text from json_array_elements($1::json) with ordinality order by ordinality';
    return (await this.database.query<{ value: string }>('read puts', text, [tokens])).map(({ value }) => value);
  }

  async reject({ id, tokens }: QueuedPut, rejected: readonly Rejected[], kept: readonly string[]): Promise<void> {
    // The old text is compared, so that a repeat of this statement does nothing.
    const change = kept.length > 0 ? 'update petrimesh.puts set tokens = $5' : 'delete from petrimesh.puts';
    const text = `with put as (${change} where id = $1 and tokens = $2 returning net, place),
      counted as (update petrimesh.nets set rejected = rejected + cardinality($3::text[]) from put where name = put.net)
      insert into petrimesh.rejects (net, place, token, reason)
      select net, place, token, reason from put, unnest($3::text[], $4::text[]) as each (token, reason)`;
    const reasons = rejected.map(({ reason }) => reason.replaceAll('\0', '\\u0000'));
    const values = [id, tokens, rejected.map(({ token }) => token), reasons];
    await this.database.query('reject tokens', text, kept.length > 0 ? [...values, `[${kept.join()}]`] : values);
  }

  watch(net: string, added: () => void): () => void {
    return this.listener.watch(`puts ${net}`, () => added());
  }

  async backlog(net: string): Promise<Backlog> {
    const text = `select rejected,
        (select count(*) from (select from petrimesh.puts where net = $1 limit ${MAX_COUNTED}) some_puts) as waiting
      from petrimesh.nets where name = $1`;
    return (await this.database.query<Backlog>('count puts', text, [net]))[0] ?? { waiting: 0, rejected: 0 };
  }
}
