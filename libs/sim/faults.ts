/** Faults for a simulated cluster. The seed picks which kinds a run has at all, so that none masks the others. */
import type { SimCluster } from './cluster.js';
import { NO_FAULTS } from './network.js';
import type { Random } from './random.js';

/** Resolves after `ms`, when every fault has been healed. */
export async function injectFaults(cluster: SimCluster, random: Random, ms: number): Promise<void> {
  const { time, network } = cluster;
  const end = time.now + ms;
  const rate = (most: number) => (random.chance(0.5) ? random.next() * most : 0);
  network.faults = {
    refusal: rate(0.1),
    lostAnswer: rate(0.1),
    lateArrival: rate(0.05),
    delay: rate(0.01),
    crash: rate(0.03),
  };
  const anyone = () => random.pick(cluster.members);
  const kinds = [
    () => cluster.crash(anyone()),
    () => cluster.stop(anyone(), random.integer(0, 100)),
    () => cluster.crash(anyone(), random.integer(500, 5000)),
    () => cluster.startSpare(anyone(), random.chance(0.5)),
    () => cluster.freeze(anyone(), random.integer(10, 3000)),
    () => {
      const member = anyone();
      cluster.freeze(member, random.integer(50, 3000));
      cluster.startSpare(member, random.chance(0.5));
    },
    () => {
      for (const member of cluster.members) cluster.crash(member);
    },
    () => {
      const away = random.integer(10, 800);
      cluster.tell(`the store is away for ${away} ms`);
      network.awayUntil = time.now + away;
    },
  ].filter(() => random.chance(0.6));
  const meanGapMs = random.pick([40, 150, 500]);
  while (time.now < end) {
    await time.sleep(random.next() * 2 * meanGapMs);
    if (kinds.length > 0) random.pick(kinds)();
  }
  network.faults = NO_FAULTS;
  cluster.tell('the faults stop');
}
