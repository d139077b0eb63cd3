/** `demo-web`: the demo's web as a service of its own, for a crawler whose workers run elsewhere. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { MarkingSummary } from '../../../libs/admin/client/marking-view.js';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../../libs/net/errors.js';
import { stopSignal, whenAborted } from '../../command/exit.js';
import type { CommonFlags } from '../../command/flags.js';
import { newLogger } from '../../command/logger.js';
import { Remote, type RemoteFlags } from '../../command/remote.js';
import { DEMO_WEB, startWeb } from '../demo/web.js';

const POLL_MS = 500;

interface WebFlags extends CommonFlags, RemoteFlags {
  readonly host: string;
  readonly name: string;
  readonly port: number;
}

export async function demoWeb(flags: WebFlags): Promise<void> {
  const signal = stopSignal();
  const log = newLogger(flags);
  const web = await startWeb({ ...DEMO_WEB, at: flags }).catch((error) => {
    throw new PetrimeshError('input', `Cannot serve the web (${messageOf(error)}). Check --host and --port.`);
  });
  const remote = await Remote.open({ ...flags, net: 'crawl' });
  // The crawler absorbs a proxy or a seed that it knows, so all of this may be repeated.
  const put = (place: string, tokens: unknown[]) => remote.call('POST', `/places/${place}/tokens`, { tokens });
  let fed = false;
  let lastLogged = '';
  for (; !signal.aborted; await sleep(POLL_MS)) {
    try {
      if (!fed) {
        await put(
          'announced_proxies',
          web.proxies.map((address) => ({ address })),
        );
        await put(
          'seeds',
          web.seeds.map((url) => ({ url })),
        );
        log.info({}, `The crawler has the seeds of ${web.seeds.length} hosts, and ${web.proxies.length} proxies`);
        fed = true;
      }
      const { status, places } = await remote.call<MarkingSummary>('GET', '/marking');
      if (status === 'running') continue;
      log.info({}, `The crawl is ${status}: ${places.stored} of ${web.urls.length} URLs are stored`);
      break;
    } catch (error) {
      if (!isPetrimeshError(error, 'unavailable') && !isPetrimeshError(error, 'not-found')) throw error;
      if (error.message !== lastLogged) log.info({}, `Waiting for the crawler: ${error.message}`);
      lastLogged = error.message;
    }
  }
  await whenAborted(signal);
  await web.close();
}
