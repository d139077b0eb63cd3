/** A decision leases the best target whose domain is free, and a proxy, and releases them after an instant fetch. */
import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';

export const MAX_ATTEMPTS = 3;

export const SMALL = { domains: 1000, proxies: 64, targets: 10_000 };
export const USUAL = { domains: 1000, proxies: 64, targets: 50_000 };
export const TENFOLD = { domains: 10_000, proxies: 64, targets: 500_000 };
export const LARGE = { domains: 100_000, proxies: 64, targets: 1_000_000 };

export const range = (length) => Array.from({ length }, (_, i) => i);

/** So that a target is as large in every size of workload. */
const digits = (number, count) => String(number).padStart(count, '0');

export function targetOf(t, domains) {
  const { domain } = domains[t % domains.length];
  return { url: `http://${domain}/${digits(t, 6)}`, domain, priority: t % 7, attempt: 0 };
}

/** Through JSON, so that the strings are as they would come from a file or a socket. */
export function inputsOf(size) {
  const domains = range(size.domains).map((d) => ({ domain: `d${digits(d, 5)}.test` }));
  const proxies = range(size.proxies).map((p) => ({ address: `p${p}.test` }));
  const targets = range(size.targets).map((t) => targetOf(t, domains));
  return JSON.parse(JSON.stringify({ domains, proxies, targets }));
}

/** A tenth of the tries fail, and the same ones for every scheduler. */
export function statusOf({ url, attempt }) {
  let hash = attempt + 1;
  for (let i = url.length - 6; i < url.length; i++)
    hash = Math.imul(hash ^ (hash >>> 15) ^ url.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 8) % 10 === 0 ? 503 : 200;
}

/** The web that a scheduler fetches from. It knows just what a correct one must do. */
export class Referee {
  expected = { decisions: 0, fetched: 0, logged: 0 };
  decisions = 0;
  #finish;
  /** Resolves as the last fetch is made. */
  finished = new Promise((resolve) => {
    this.#finish = resolve;
  });
  #busy = new Set();
  #tried = new Set();
  #breaches = [];

  constructor(targets) {
    for (const { url } of targets) {
      for (let attempt = 0, status = 0; attempt < MAX_ATTEMPTS && status !== 200; attempt++) {
        status = statusOf({ url, attempt });
        this.expected.decisions++;
        this.expected[status === 200 ? 'fetched' : 'logged']++;
      }
    }
  }

  instant = async (target) => {
    if (++this.decisions === this.expected.decisions) this.#finish();
    return statusOf(target);
  };

  /** Lasts a turn of the event loop, so that two fetches with one domain or proxy would overlap. */
  watchful = async (target, address) => {
    const [leases, attempt] = [[target.domain, address], `${target.url} ${target.attempt}`];
    if (this.#tried.has(attempt) || leases.some((lease) => this.#busy.has(lease))) this.#breaches.push(attempt);
    this.#tried.add(attempt);
    for (const lease of leases) this.#busy.add(lease);
    await nextTurn();
    for (const lease of leases) this.#busy.delete(lease);
    return this.instant(target);
  };

  /** `stored` is what the scheduler's own store says. */
  check(stored) {
    assert.deepEqual(this.#breaches.slice(0, 3), [], 'a try was doubled, or its domain or proxy was in use');
    assert.deepEqual({ decisions: this.decisions, ...stored }, this.expected);
  }
}
