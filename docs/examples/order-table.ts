// The order saga on PostgreSQL. A row of `orders` and its saga begin in one transaction, and the saga's result
// changes the row, and the day's takings, exactly once.
import { type Frozen, net, place, transition } from 'petrimesh';
import { once, put } from 'petrimesh/postgres';
import pg from 'pg';
import { approvals, orders, results, stock, transitions, webhooks } from './order-saga.js';

export const TABLES = `
  create table orders (id text primary key, cents int not null, status text not null default 'open');
  create table takings (day date primary key, cents bigint not null)`;

const pool = new pg.Pool({ connectionString: process.env.PETRIMESH_POSTGRES, allowExitOnIdle: true });
pool.on('error', (error) => console.warn(`An idle connection broke: ${error.message}`));

const TAKE = `insert into takings values (current_date, $1)
  on conflict (day) do update set cents = takings.cents + excluded.cents`;
const closed = place('closed', results.colour, { key: 'id', archive: true });
const record = transition('record')
  .take('order', results)
  .effect(
    ({ order }, { idempotencyKey }) =>
      once(pool, idempotencyKey, async (client: pg.PoolClient) => {
        await client.query('update orders set status = $2 where id = $1', [order.id, order.status]);
        if (order.status === 'paid') await client.query(TAKE, [order.cents]);
      }),
    { concurrency: 8, retry: { attempts: 100 } },
  )
  .put({ order: closed }, ({ order }, { result }) => {
    // This raises an incident, which holds the order until somebody has looked at it.
    if (!result.ok) throw new Error(result.error.message);
    return { order };
  });

const shop = net('shop', { transitions: [...transitions, record], inputs: [orders, stock, approvals, webhooks] });
export default shop;

/** Call it inside your transaction. */
export async function placeOrder(
  client: pg.ClientBase,
  order: Frozen<{ id: string; lines: Record<string, number>; cents: number }>,
) {
  await client.query('insert into orders (id, cents) values ($1, $2)', [order.id, order.cents]);
  await put(client, shop, orders, [order]);
}
