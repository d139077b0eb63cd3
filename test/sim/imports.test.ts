import { many, net, place, tokens, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { SimCluster } from '../../libs/sim/cluster.js';
import { Random } from '../../libs/sim/random.js';

const Tool = z.object({ n: z.number(), worn: z.boolean().default(false) });
const [tools, kept, jobs] = ['tools', 'kept', 'jobs'].map((name) => place(name, Tool));
const ownTools = place('tools', z.object({ n: z.number(), maker: z.string().optional() }));

/** The owner's colour has a field that the importer's lacks, and lacks one that the importer's adds. */
async function valuesAfter(use, netName, placeName) {
  const initial = [tokens(ownTools, [{ n: 1, maker: 'm' }])];
  const owner = net('owner', { transitions: [], inputs: [ownTools], outputs: [ownTools], initial });
  const importer = net('importer', {
    transitions: [use(transition('use').take('job', jobs).take('tool', tools))],
    imports: { owner: [tools] },
    initial: [tokens(jobs, [{ n: 0 }])],
  });
  const cluster = new SimCluster({
    ...{ random: new Random(1), limits: DEFAULT_LIMITS, latencyMs: 1, skewMs: 0, restartMs: 1, stepBudget: 1000 },
    ...{ recordBytes: 1e6, inboxEnvelopes: 1e6, effects() {}, observe() {}, committed() {} },
  });
  for (const each of [owner, importer]) cluster.deploy(modelOf(each), 1);
  const found = cluster.time.sleep(10_000).then(() => new NetClient(cluster.backend, netName).page(placeName));
  await cluster.time.runUntil(() => false, 11_000);
  return (await found).tokens.map(({ value }) => value);
}

test("S1: an imported token that is kept is stored as its new place's colour gives it", async () => {
  const keep = (draft) => draft.put({ tool: kept }, ({ tool }) => ({ tool }));
  expect(await valuesAfter(keep, 'importer', 'kept')).toEqual([{ n: 1, worn: false }]);
});

test('S12: an imported token that is put back keeps its fields, in a list too', async () => {
  const putBack = (draft) => draft.put({ back: many(tools) }, ({ tool }) => ({ back: [tool] }));
  expect(await valuesAfter(putBack, 'owner', 'tools')).toEqual([{ n: 1, maker: 'm' }]);
});
