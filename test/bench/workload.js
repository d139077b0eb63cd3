/** A decision leases the best target whose domain is free, and a proxy, and releases them after an instant fetch. */
export const FAILURE_RATE = 0.1;
export const MAX_ATTEMPTS = 3;

export const USUAL = { domains: 1000, proxies: 64, targets: 50_000 };
export const LARGE = { domains: 100_000, proxies: 64, targets: 1_000_000 };

export function* targetsOf({ domains, targets }) {
  for (let t = 0; t < targets; t++) {
    const domain = `d${t % domains}.test`;
    yield { url: `http://${domain}/${t}`, domain, priority: t % 7, attempt: 0 };
  }
}
