/** An owner of a million waiting keys is frozen or killed. The clock runs until its standby, on another host, has fired. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { secondsOf } from '../support/statistics.js';
import { fill, onJetStream, persistently, SHAPES } from '../support/vault.js';

const TOKENS = 1_000_000;

const trial = (where) => async () => {
  const { client, start } = await onJetStream({ VAULT: where });
  let owner = start();
  await owner.says(/Owning/);
  await fill(client, SHAPES.keys, TOKENS);
  const figures = {};
  for (const [i, signal] of ['SIGSTOP', 'SIGKILL'].entries()) {
    const standby = start(signal);
    await standby.says(/Ready to take/);
    // So that the signal falls anywhere between two renewals of the lease.
    await sleep(2000 + 2000 * Math.random());
    figures[`seconds after ${signal}`] = await secondsOf(async () => {
      void owner.kill(signal);
      await standby.says(/Owning/);
      const [place, token] = SHAPES.keys.waking(2 * i);
      await persistently(() => client.put(place, [token], { key: signal }));
      assert.equal((await client.marking()).places.done, i + 1);
    });
    await owner.kill();
    owner = standby;
  }
  return figures;
};

export const trials = { 'in memory': trial('memory'), 'on disk': trial('disk') };

export const goals = (figures) =>
  Object.entries(figures).flatMap(([where, each]) =>
    Object.entries(each).map(([figure, is]) => ({ what: `${figure}, ${where}`, is, most: 3 })),
  );
