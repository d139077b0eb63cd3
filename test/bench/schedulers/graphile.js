/**
 * A job for each target, with Graphile Worker's batching on. It has no leases on other things than jobs, so domains and
 * proxies are held in this process's memory. That flatters it: a second process would need them in the database.
 */
import { Logger, run, runMigrations } from 'graphile-worker';
import pg from 'pg';
import { MAX_ATTEMPTS } from '../support/workload.js';

const ADD = `SELECT count(*) FROM graphile_worker.add_jobs(ARRAY(
  SELECT ('decide', target, NULL, NULL, 1, NULL, -(target ->> 'priority')::int, NULL)::graphile_worker.job_spec
  FROM json_array_elements($1) target))`;
const RECORD = `WITH logged AS (INSERT INTO visits SELECT * FROM json_populate_recordset(NULL::visits, $2)) ${ADD}`;

/** Results that come while one write is in flight share the next. */
function recorder(pool) {
  let [waiting, last] = [undefined, Promise.resolve()];
  return (visit, retry) => {
    if (!waiting) {
      const batch = { visits: [], retries: [] };
      waiting = batch;
      last = last.then(() => {
        waiting = undefined;
        return pool.query({
          name: 'record',
          text: RECORD,
          values: [batch.retries, batch.visits].map((each) => JSON.stringify(each)),
        });
      });
    }
    waiting.visits.push(visit);
    waiting.retries.push(...retry);
    return last;
  };
}

function taskFor(proxies, fetch, record) {
  const [free, turns] = [proxies.map(({ address }) => address), new Map()];
  const decide = async (target) => {
    const address = free.pop();
    const status = await fetch(target, address).finally(() => free.push(address));
    const attempt = target.attempt + 1;
    await record({ ...target, status }, status !== 200 && attempt < MAX_ATTEMPTS ? [{ ...target, attempt }] : []);
  };
  return (target) => {
    const turn = (turns.get(target.domain) ?? Promise.resolve()).then(() => decide(target));
    turns.set(target.domain, turn);
    return turn;
  };
}

// What follows loads the inputs and reads the results.
export default async function graphile({ targets, proxies }, { fetch, finished }, { port }) {
  const pgPool = new pg.Pool({ host: '127.0.0.1', port, user: 'bench', database: 'postgres' });
  pgPool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  const options = { pgPool, logger: new Logger(() => () => {}), noHandleSignals: true };
  await runMigrations(options);
  await pgPool.query('CREATE TABLE visits (url text, domain text, status int)');
  await pgPool.query(ADD, [JSON.stringify(targets)]);
  await pgPool.query('VACUUM ANALYZE');
  const worker = {
    concurrentJobs: proxies.length,
    pollInterval: 10,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const counts = `SELECT count(*) FILTER (WHERE status = 200)::int AS fetched,
    count(*) FILTER (WHERE status <> 200)::int AS logged FROM visits`;
  let runner;
  return {
    async work() {
      runner = await run({
        ...options,
        preset: { worker },
        taskList: { decide: taskFor(proxies, fetch, recorder(pgPool)) },
      });
      await finished;
      while ((await pgPool.query('SELECT FROM graphile_worker.jobs LIMIT 1')).rowCount > 0);
    },
    stored: async () => (await pgPool.query(counts)).rows[0],
    close: () => runner.stop().then(() => pgPool.end()),
  };
}
