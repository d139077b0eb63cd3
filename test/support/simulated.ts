import { NetClient } from '../../libs/admin/client/net-client.js';
import { limitsWith } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { SimCluster } from '../../libs/sim/cluster.js';
import { Random } from '../../libs/sim/random.js';

/** One net in the cluster simulator, with no faults. Its effects take `effectMs`. */
export class Simulated {
  readonly cluster;
  readonly client;

  constructor(net, partitions, limits = {}, { effectMs = 1, ...options } = {}) {
    this.cluster = new SimCluster({
      ...{ random: new Random(1), limits: limitsWith(limits), latencyMs: 1, skewMs: 0, restartMs: 1, stepBudget: 16 },
      ...{ recordBytes: 1e6, inboxEnvelopes: 1000, observe() {}, committed() {} },
      effects: (_, clock) => (firing, _context, done) =>
        clock.after(effectMs, () => done(firing, { ok: true, value: undefined })),
      ...options,
    });
    this.cluster.deploy(modelOf(net), partitions);
    this.client = new NetClient(this.cluster.backend, net.name);
  }

  /** Lets virtual time pass until the script ends. */
  async run(script) {
    let ended = false;
    const running = script(this.client).finally(() => {
      ended = true;
    });
    running.catch(() => {});
    await this.cluster.time.runUntil(() => ended || this.cluster.failure, 3_600_000, 2_000_000);
    if (this.cluster.failure || !ended) throw this.cluster.failure ?? new Error('The script never ended');
    return running;
  }

  async rest() {
    for (;;) {
      await this.cluster.time.sleep(200);
      const marking = await this.client.marking();
      if (marking.status !== 'running') return marking;
    }
  }
}
