/**
 * What the crawler stores and sends for each request, in the cluster simulator. There are 32 hosts and 32 proxies for each partition.
 * A page has about 200 bytes and three links, of which one leads to another host.
 */
import assert from 'node:assert/strict';
import { NetClient } from '../../../dist/libs/admin/client/net-client.js';
import { DEFAULT_LIMITS as limits } from '../../../dist/libs/net/limits.js';
import { buildScenario } from '../../../dist/libs/net/scenarios/build.js';
import { mockedEffects } from '../../../dist/libs/runtime/effects/effects.js';
import { SimCluster } from '../../../dist/libs/sim/cluster.js';
import { Random } from '../../../dist/libs/sim/random.js';
import { demo } from '../../../dist/services/scraper/net/scenario.js';

const [HOSTS, PAGES_PER_HOST] = [32, 40];

function tap(object, method, tally) {
  const original = object[method].bind(object);
  object[method] = (...args) => {
    tally.count++;
    tally.bytes += args.find((each) => each instanceof Uint8Array).length;
    return original(...args);
  };
}

const LENDING = /^'(watch|pass|unwatch|offer|request|none|grant)'/;

const trial =
  (partitions, proxiesEach = HOSTS) =>
  async () => {
    const size = {
      hosts: HOSTS * partitions,
      proxies: proxiesEach * partitions,
      pagesPerHost: PAGES_PER_HOST,
      attempts: 4,
    };
    const [{ model, mocks }, random] = [buildScenario(demo, { ...demo.params, ...size }), new Random(1)];
    const cluster = new SimCluster({
      ...{
        random,
        limits,
        latencyMs: 1,
        restartMs: 0,
        skewMs: 0,
        stepBudget: 256,
        recordBytes: 2 ** 20,
        inboxEnvelopes: 10_000,
      },
      effects: (_, clock) => mockedEffects(model, mocks, clock, random.next),
      observe() {},
    });
    const [commits, messages] = [0, 0].map(() => ({ count: 0, bytes: 0 }));
    for (const member of cluster.deploy(model, partitions).partitions) {
      tap(cluster.backend.streams(member).log, 'append', commits);
      tap(cluster.backend.inbox(member.id), 'send', messages);
    }
    let marking;
    const watch = async () => {
      do marking = await cluster.time.sleep(1000).then(() => new NetClient(cluster.backend, model.name).marking());
      while (marking.status === 'running');
    };
    watch();
    await cluster.time.runUntil(() => cluster.failure || (marking && marking.status !== 'running'), Infinity);
    assert.ifError(cluster.failure);
    assert.equal(marking.places.stored, size.hosts * PAGES_PER_HOST);
    const each = (total) => total / marking.firings.fetch;
    return {
      messages: each(messages.count),
      'to lend': each([...cluster.counters].reduce((sum, [kind, count]) => sum + (LENDING.test(kind) ? count : 0), 0)),
      'bytes sent': each(messages.bytes),
      commits: each(commits.count),
      'bytes logged': each(commits.bytes),
    };
  };

export const trials = {
  '1 partition': trial(1),
  ...Object.fromEntries([16, 64, 256].map((count) => [`${count} partitions`, trial(count)])),
  ...Object.fromEntries([16, 64, 256].map((count) => [`${count} partitions, 1 proxy each`, trial(count, 1)])),
};
export const goals = (figures) =>
  Object.entries(figures).map(([name, each]) => ({ what: `messages to lend, ${name}`, is: each['to lend'], most: 1 }));
export const rounds = 1;
