import { many, net, place, transition } from 'petrimesh';
import { z } from 'zod';

const MAX_ATTEMPTS = 3;
const Target = z.object({ url: z.string(), domain: z.string(), priority: z.number(), attempt: z.number() });
const Visit = z.object({ url: z.string(), domain: z.string(), status: z.number() });

const domains = place('domains', z.object({ domain: z.string() }), { key: 'domain' });
const proxies = place('proxies', z.object({ address: z.string() }));
const fetched = place('fetched', Visit, { key: 'domain', archive: true });
const failed = place('failed', Visit, { key: 'domain', archive: true });

type Fetch = (target: z.infer<typeof Target>, address: string) => Promise<number>;

export function scheduler(fetch: Fetch, concurrency?: number, disk = false) {
  const targets = place('targets', Target, { key: 'domain', order: { by: 'priority', direction: 'desc' }, disk });
  const decide = transition('decide')
    .take('target', targets)
    .take('domain', domains)
    .take('proxy', proxies)
    .effect(({ target, proxy }) => fetch(target, proxy.address), { timeout: '30s', concurrency })
    .branch(
      {
        fetched: { visit: fetched, domain: domains, proxy: proxies },
        failed: { visit: failed, retry: many(targets), domain: domains, proxy: proxies },
      },
      ({ target, domain, proxy }, { result, to }) => {
        const visit = { url: target.url, domain: target.domain, status: result.ok ? result.value : 0 };
        if (visit.status === 200) return to.fetched({ visit, domain, proxy });
        const attempt = target.attempt + 1;
        return to.failed({ visit, domain, proxy, retry: attempt < MAX_ATTEMPTS ? [{ ...target, attempt }] : [] });
      },
    );
  return net('scheduler', { transitions: [decide], inputs: [targets, domains, proxies] });
}
