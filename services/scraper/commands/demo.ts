import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findNatsServer } from '../../../libs/backends/jetstream/server/find.js';
import { isPetrimeshError } from '../../../libs/net/errors.js';
import { stopSignal } from '../../command/exit.js';
import type { SessionFlags } from '../../command/flags.js';
import { newLogger } from '../../command/logger.js';
import { namesStore } from '../../worker/shared-store.js';
import { DEMO_WEB, startWeb } from '../demo/web.js';
import { crawl } from './crawl.js';

const PACE = { delay: 100, backoff: 250 };
const HISTORY_MS = 86_400_000;
const OUT_FOLDER = '.petrimesh';

/** The web gets new ports each time, so its crawl is never resumed and its state is thrown away. */
export async function demo(flags: SessionFlags): Promise<void> {
  const signal = stopSignal();
  const log = newLogger(flags, true);
  let partitions: number | undefined = flags.partitions ?? 3;
  try {
    if (!namesStore(flags)) await findNatsServer({ say: (news) => log.info({}, news), signal });
  } catch (error) {
    if (!isPetrimeshError(error)) throw error;
    log.warn({}, `${error.message} This crawl runs in one process on SQLite instead.`);
    partitions = undefined;
  }
  const web = await startWeb(DEMO_WEB);
  const scratch = mkdtempSync(join(tmpdir(), 'petrimesh-demo-'));
  try {
    const proxies = join(scratch, 'proxies.txt');
    writeFileSync(proxies, web.proxies.join('\n'));
    mkdirSync(OUT_FOLDER, { recursive: true });
    log.info(
      {},
      `Serving ${DEMO_WEB.hosts} hosts and ${DEMO_WEB.proxies} proxies on 127.0.0.1. Some pages fail, once or always.`,
    );
    const out = join(OUT_FOLDER, 'demo.jsonl');
    const data = flags.data ?? join(scratch, 'data');
    await crawl(
      web.seeds,
      { history: HISTORY_MS, ...flags, ...PACE, partitions, proxies, out, data, allowPrivate: true },
      log,
      signal,
    );
    if (!flags.json) log.info({}, 'Each host has one dead link and one broken page, so those failures are expected.');
  } finally {
    await web.close();
    rmSync(scratch, { recursive: true, force: true });
  }
}
