/** The limit: the same scheduling in heaps and maps, with no net, no checks and nothing stored. */
import { FAILURE_RATE, MAX_ATTEMPTS, targetsOf } from './workload.js';

class Heap {
  items = [];

  constructor(before) {
    this.before = before;
  }

  push(item) {
    const { items, before } = this;
    let at = items.length;
    for (; at > 0 && before(item, items[(at - 1) >> 1]); at = (at - 1) >> 1) items[at] = items[(at - 1) >> 1];
    items[at] = item;
  }

  pop() {
    const { items, before } = this;
    const top = items[0];
    const item = items.pop();
    if (items.length === 0) return top;
    let at = 0;
    for (let child = 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && before(items[child + 1], items[child])) child++;
      if (!before(items[child], item)) break;
      items[at] = items[child];
      at = child;
    }
    items[at] = item;
    return top;
  }
}

const better = (a, b) => a.priority > b.priority || (a.priority === b.priority && a.order < b.order);

export function handWritten(size) {
  const domains = new Map();
  const ready = new Heap((a, b) => better(a.items[0], b.items[0]));
  const proxies = Array.from({ length: size.proxies }, (_, i) => `p${i}.test`);
  const [fetched, failed] = [[], []];
  const fetch = async () => (Math.random() < FAILURE_RATE ? undefined : 200);
  let order = 0;
  // Spelt out: a spread with one more field is ten times slower.
  const waiting = ({ url, domain, priority }, attempt) => ({ url, domain, priority, attempt, order: order++ });
  for (const target of targetsOf(size)) {
    if (!domains.has(target.domain)) domains.set(target.domain, new Heap(better));
    domains.get(target.domain).push(waiting(target, 0));
  }
  for (const domain of domains.values()) ready.push(domain);

  let decisions = 0;
  async function decide(domain, proxy) {
    const target = domain.pop();
    decisions++;
    const status = await fetch(target, proxy);
    if (status) fetched.push({ url: target.url, domain: target.domain, status });
    else {
      failed.push({ url: target.url, reason: 'reset' });
      if (target.attempt + 1 < MAX_ATTEMPTS) domain.push(waiting(target, target.attempt + 1));
      else failed.push({ url: target.url, reason: 'gave up' });
    }
    proxies.push(proxy);
    if (domain.items.length > 0) ready.push(domain);
    dispatch();
  }

  const began = performance.now();
  let resolve;
  function dispatch() {
    while (proxies.length > 0 && ready.items.length > 0) decide(ready.pop(), proxies.pop());
    if (proxies.length < size.proxies) return;
    resolve({ decisions, fetched: fetched.length, logged: failed.length, seconds: (performance.now() - began) / 1000 });
  }
  return new Promise((done) => {
    resolve = done;
    dispatch();
  });
}
