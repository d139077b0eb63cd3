/** The bank's transfers as a procedure that runs in the server, so that no time goes to round trips. */
import pg from 'pg';
import { secondsOf } from './statistics.js';
import { range } from './workload.js';

// Rows are locked in one order, so no two transactions deadlock. Each connection has its own share of the orders.
const SCHEMA = `
  CREATE TABLE accounts (id text PRIMARY KEY, balance bigint) WITH (fillfactor = 20);
  CREATE TABLE orders (n serial PRIMARY KEY, ref text, "from" text, "to" text, amount int);
  CREATE TABLE settled (ref text, "from" text, "to" text, amount int);

  CREATE PROCEDURE settle(first int, last int, each int) LANGUAGE plpgsql AS $$
  DECLARE o orders;
  BEGIN
    FOR low IN first..last BY each LOOP
      PERFORM FROM accounts WHERE id = ANY (ARRAY(
        SELECT unnest(ARRAY["from", "to"]) FROM orders WHERE n BETWEEN low AND least(last, low + each - 1)
      )) ORDER BY id FOR NO KEY UPDATE;
      FOR o IN DELETE FROM orders WHERE n BETWEEN low AND least(last, low + each - 1) RETURNING * LOOP
        UPDATE accounts SET balance = balance - o.amount WHERE id = o."from" AND balance >= o.amount;
        IF NOT FOUND THEN RAISE 'no funds'; END IF;
        UPDATE accounts SET balance = balance + o.amount WHERE id = o."to";
        INSERT INTO settled VALUES (o.ref, o."from", o."to", o.amount);
      END LOOP;
      COMMIT;
    END LOOP;
  END $$`;

/** `each` is how many transfers share a commit. Batches lock so many rows that more than two connections only wait. */
export async function transferInPostgres({ port }, accounts, orders, each) {
  const connections = Number(process.env.CONNECTIONS ?? (each > 1 ? 2 : 16));
  const options = '-c jit=off -c enable_seqscan=off -c plan_cache_mode=force_generic_plan';
  const pool = new pg.Pool({ host: '127.0.0.1', port, user: 'bench', database: 'postgres', max: connections, options });
  await pool.query(SCHEMA);
  await pool.query('INSERT INTO accounts SELECT * FROM json_populate_recordset(NULL::accounts, $1)', [
    JSON.stringify(accounts),
  ]);
  await pool.query(
    'INSERT INTO orders (ref, "from", "to", amount) SELECT * FROM json_populate_recordset(NULL::settled, $1)',
    [JSON.stringify(orders)],
  );
  await pool.query('VACUUM ANALYZE');
  const share = Math.ceil(orders.length / connections);
  const seconds = await secondsOf(() =>
    Promise.all(
      range(connections).map((i) => pool.query(`CALL settle(${i * share + 1}, ${(i + 1) * share}, ${each})`)),
    ),
  );
  const { rows } = await pool.query('SELECT id, balance::int FROM accounts');
  const { settled } = (await pool.query('SELECT count(*)::int AS settled FROM settled')).rows[0];
  await pool.end();
  return { seconds, settled, accounts: rows };
}
