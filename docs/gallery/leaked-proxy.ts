import { net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Target = z.object({ url: z.string(), domain: z.string() });
const targets = place('targets', Target, { key: 'domain' });
const fetched = place('fetched', Target, { archive: true });
const proxies = place('proxies', z.object({ address: z.string() }));

const fetchPage = transition('fetch')
  .take('target', targets)
  .take('proxy', proxies)
  .effect(({ target }) => fetch(target.url))
  .branch(
    {
      ok: { page: fetched, proxy: proxies },
      retry: { again: targets },
    },
    ({ target, proxy }, { result, to }) => {
      if (result.ok) return to.ok({ page: target, proxy });
      return to.retry({ again: target });
    },
  );

const initial = [tokens(proxies, [{ address: 'a' }, { address: 'b' }])];
export default net('fetcher', { transitions: [fetchPage], inputs: [targets], initial });
