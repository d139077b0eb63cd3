import { net, place, tokens, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { SimCluster } from '../../libs/sim/cluster.js';
import { Random } from '../../libs/sim/random.js';
import { range } from '../support/scratch.js';

test("S13: another net's put does not overtake an initial token that is slow to arrive", async () => {
  const Claim = z.object({ key: z.number(), by: z.string() });
  const [claims, wishes] = [place('claims', Claim, { key: 'key', unique: [] }), place('wishes', Claim, { key: 'key' })];
  const all = (by) => range(10).map((key) => ({ key, by }));
  const claim = transition('claim')
    .take('wish', wishes)
    .put({ claim: claims }, ({ wish }) => ({ claim: wish }));
  const owner = net('owner', { transitions: [], inputs: [claims], initial: [tokens(claims, all('owner'))] });
  const importer = net('importer', {
    transitions: [claim],
    imports: { owner: [claims] },
    initial: [tokens(wishes, all('importer'))],
  });
  const cluster = new SimCluster({
    ...{ random: new Random(1), limits: DEFAULT_LIMITS, latencyMs: 1, skewMs: 0, restartMs: 1, stepBudget: 1000 },
    ...{ recordBytes: 1e6, inboxEnvelopes: 1e6, effects() {}, observe() {}, committed() {} },
  });
  const [founder] = cluster.deploy(modelOf(owner), 3).partitions;
  cluster.deploy(modelOf(importer), 1);
  cluster.network.lagOf = (link) => (link.startsWith(founder.id) ? 500 : 0);

  const client = new NetClient(cluster.backend, 'owner');
  const found = cluster.time.sleep(10_000).then(() => Promise.all([client.marking(), client.page('claims')]));
  await cluster.time.runUntil(() => false, 11_000);
  const [{ status }, page] = await found;
  expect([status, ...page.tokens.map(({ value }) => value.by)]).toEqual(['finished', ...range(10).map(() => 'owner')]);
});
