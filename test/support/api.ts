import { eventually } from './scratch.js';

/** One net's routes on a gateway. */
export class Api {
  readonly gateway;
  readonly base;

  constructor(gateway, net) {
    this.gateway = gateway;
    this.base = `${gateway}/v1/nets/${encodeURIComponent(net)}`;
  }

  async call(path, init = undefined) {
    const response = await fetch(this.base + path, init);
    return { status: response.status, headers: response.headers, body: await response.json() };
  }

  async get(path) {
    return (await this.call(path)).body;
  }

  post(path, body, headers = {}) {
    const raw = typeof body === 'string' || body instanceof Uint8Array;
    const init = { method: 'POST', headers: { 'content-type': 'application/json', ...headers } };
    return this.call(path, { ...init, body: raw ? body : JSON.stringify(body) });
  }

  send(method, path, body = undefined) {
    return this.call(path, { method, headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });
  }

  /** Waits until no change is under way, and the net has this many partitions. */
  settled(count) {
    let last: unknown;
    return eventually(
      () => `${count} partitions had their keys; they are ${JSON.stringify(last)}`,
      async () => {
        last = await this.get('/partitions');
        return last.moving === false && last.partitions.length === count && last;
      },
    );
  }

  put(place, tokens, key = undefined) {
    return this.post(`/places/${encodeURIComponent(place)}/tokens`, { tokens }, key ? { 'idempotency-key': key } : {});
  }

  async values(place, query = '') {
    const values = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await this.get(
        `/places/${encodeURIComponent(place)}/tokens?${query}${cursor && `&cursor=${cursor}`}`,
      );
      if (page.missing?.length !== 0) throw new Error(`The list is incomplete: ${JSON.stringify(page)}`);
      values.push(...page.tokens.map((token) => token.value));
      cursor = page.next;
    }
    return values;
  }

  until(what, holds) {
    let last: unknown;
    return eventually(
      () => `${what}; the marking is ${JSON.stringify(last)}`,
      async () => {
        last = await this.get('/marking');
        return last.places && holds(last) && last;
      },
    );
  }

  rest() {
    return this.until('the net came to rest', ({ status }) => status !== 'running');
  }
}
