import { Router } from '../../libs/partition/routing/router.js';
import { range } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';

const LOANS = /^'(fetch|declined|grant|return|put|watch|unwatch|pass|offer|request|none)'/;

/** `script` gets the keys of each partition, and a count of the loans' messages since `reset`. */
export function play(whole, partitions, script, limits = {}, options = {}) {
  const simulated = new Simulated(whole, partitions, limits, { stepBudget: 1000, ...options });
  const { cluster } = simulated;
  const router = new Router(cluster.tables[0]);
  const keys = cluster.members.map((member) =>
    range(300 * partitions)
      .map((i) => `a${i}`)
      .filter((id) => router.ownerOf(id) === member),
  );
  const ask = (at, request) => cluster.backend.requests.ask(cluster.members[at], request);
  return simulated.run(async (client) => {
    await simulated.rest();
    return script({
      ...{ client, cluster, keys, rest: () => simulated.rest(), sleep: (ms) => cluster.time.sleep(ms) },
      reset: () => cluster.counters.clear(),
      messages: () => [...cluster.counters].reduce((sum, [kind, count]) => sum + (LOANS.test(kind) ? count : 0), 0),
      // Under an idempotency key of the tokens' own partition, so that it needs no other and sends nothing.
      put: (at, name, tokens) => client.put(name, tokens, { key: keys[at].pop() }),
      fired: async (at) => (await ask(at, { is: 'report' })).firings.reduce((sum, [, count]) => sum + count, 0),
    });
  });
}
