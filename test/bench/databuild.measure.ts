/** `npm run bench:databuild`: the real net on SQLite, with jobs that answer at once. */
import { mock, scenario } from 'petrimesh';
import { expect, test } from 'vitest';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { limitsWith } from '../../libs/net/limits.js';
import { buildScenario } from '../../libs/net/scenarios/build.js';
import { Jobs } from '../../services/databuild/jobs/jobs.js';
import { databuildParts } from '../../services/databuild/net/net.js';
import { startEmbedded } from '../../services/worker/embedded.js';
import { untilIdle } from '../../services/worker/until-idle.js';
import { range, scratch, silentLog } from '../support/scratch.js';

/** A tree with ten inputs to a ref, in which each ref shares five more with its neighbour. */
async function microsecondsPerRef(size) {
  const job = { name: 'any', match: /./, concurrency: 64, retries: 0, timeout: 3_600_000 };
  const { net, run, reap } = databuildParts(new Jobs([job], [], ''));
  const builds = new Uint8Array(size);
  const play = ({ run: { refs } }) => {
    const inputs = range(15).map((i) => refs[0] * 10 + 1 + i);
    const missed = inputs.filter((input) => input < size && !builds[input]).map(String);
    if (missed.length === 0) builds[refs[0]]++;
    const outcome = missed.length > 0 ? 'missed' : 'built';
    return [{ value: { outcome, missed, read: [], text: '', exitStatus: 0, reason: null } }];
  };
  const setting = buildScenario(
    scenario({}, () => ({ net, mocks: [mock(run, play), mock(reap, () => [{ error: 'no' }])] })),
  );
  const started = await startEmbedded({ ...setting, limits: limitsWith(), log: silentLog }, scratch());
  const client = new NetClient(started.backend, 'databuild');
  await client.put('want_requests', [{ id: 'all', refs: ['0'] }]);
  const { places, seconds } = await untilIdle(client, started);
  await started.stop(0);
  expect([places.live, places.wants, builds.every((times) => times === 1)]).toEqual([size, 0, true]);
  return Math.round((seconds / size) * 1e6);
}

test('10,000 refs and 100,000 are each built once', { timeout: 1_200_000 }, async () => {
  await microsecondsPerRef(10_000);
  for (const _ of range(Number(process.env.REPEATS ?? 3)))
    console.log({ small: await microsecondsPerRef(10_000), large: await microsecondsPerRef(100_000) });
});
