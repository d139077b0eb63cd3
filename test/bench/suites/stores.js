/** Embedded stores that could hold the local copy: two million entries with random keys, and then short scans. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { SqliteOrderedStore } from '../../../dist/libs/backends/sqlite/sqlite-ordered-store.js';
import { folder } from '../support/servers.js';
import { secondsOf } from '../support/statistics.js';
import { range } from '../support/workload.js';

export const rounds = 1;
const [ENTRIES, BATCH, SCANS, SCANNED] = [2_000_000, 40_000, 50_000, 8];
const keyOf = (n) => `https://example.test/${(Math.imul(n, 0x9e3779b1) >>> 0).toString(36)}`;

const trial = (open) => async () => {
  const { put, scan } = await open(join(folder(), 'store'));
  const writing = await secondsOf(async () => {
    for (let at = 0; at < ENTRIES; at += BATCH)
      await put(
        range(BATCH)
          .map((i) => keyOf(at + i))
          .sort()
          .map((key) => [key, Buffer.allocUnsafe(100).fill(1)]),
      );
  });
  let found = 0;
  const reading = await secondsOf(async () => {
    for (const i of range(SCANS)) found += (await scan(keyOf(37 * i))).length;
  });
  assert.ok(found > (SCANS - 9) * SCANNED);
  return {
    'µs a write': (writing / ENTRIES) * 1e6,
    'µs a scan': (reading / SCANS) * 1e6,
    'resident, MB': process.resourceUsage().maxRSS / 1000,
  };
};

export const trials = {
  SQLite: trial((path) => {
    const store = new SqliteOrderedStore(path);
    return { put: (entries) => store.transact(() => store.put(entries)), scan: (key) => store.scan(key, '~', SCANNED) };
  }),
  lmdb: trial(async (path) => {
    const db = (await import('lmdb')).open({ path, encoding: 'binary', noSync: true });
    return {
      put: (entries) => db.transactionSync(() => entries.map(([key, value]) => db.putSync(key, value))),
      scan: (start) => [...db.getRange({ start, limit: SCANNED })],
    };
  }),
  'classic-level': trial(async (path) => {
    const db = new (await import('classic-level')).ClassicLevel(path, { valueEncoding: 'buffer' });
    return {
      put: (entries) => db.batch(entries.map(([key, value]) => ({ type: 'put', key, value }))),
      scan: (gte) => db.iterator({ gte, limit: SCANNED }).all(),
    };
  }),
};
