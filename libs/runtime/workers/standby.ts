import { messageOf } from '../../net/errors.js';
import type { Member } from '../../partition/stored/routing-table.js';
import { deploymentOf } from '../deployment.js';
import type { Environment } from '../environment.js';
import type { Retrier } from '../retrier.js';
import type { Follower } from '../storage/follower.js';
import { standbyOf } from './lease-watch.js';

const RETRY_MS = 30_000;

/** Follows a partition's log while another worker owns it. */
export class Standby {
  /** True until it has caught up for the first time, or failed to. */
  isCatchingUp = true;
  private readonly ended: Promise<void>;
  private stopping = false;
  private wake = () => {};

  constructor(
    private readonly environment: Environment,
    private readonly member: Member,
    private readonly follower: Follower,
    private readonly retrier: Retrier,
  ) {
    this.ended = this.follow().finally(environment.backend.leases.connect(standbyOf(member.id)));
  }

  /** Resolves once it has let go of the follower. */
  stop(): Promise<void> {
    this.stopping = true;
    this.wake();
    return this.ended;
  }

  private async follow(): Promise<void> {
    const { follower, retrier } = this;
    const { backend, model, log, timing } = this.environment;
    while (!this.isOver) {
      try {
        const { table } = await retrier.retry(() => deploymentOf(backend, model.name));
        for (let wasReady: boolean = false; !this.isOver; ) {
          await follower.catchUp(table);
          const isBusy = !this.isOver && (await follower.prepare());
          const isReady: boolean = follower.isWarm && (wasReady || follower.isReady);
          if (isReady && !wasReady) log.info({}, `Ready to take partition '${this.member.name}' over`);
          wasReady = isReady;
          this.isCatchingUp &&= !follower.isReady;
          await this.sleep(isBusy ? 0 : timing.standbyPollMs);
        }
      } catch (error) {
        // If it is more than a passing fault, a takeover will meet it again, and end with it.
        if (!this.isOver)
          log.warn({}, `This standby cannot follow the log, and so would be slow to take over: ${messageOf(error)}`);
        this.isCatchingUp = false;
        await this.sleep(RETRY_MS);
      }
    }
  }

  private get isOver(): boolean {
    return this.stopping || this.retrier.stopped;
  }

  private async sleep(ms: number): Promise<void> {
    if (this.stopping) return;
    await this.retrier.sleep(ms, (wake) => {
      this.wake = wake;
      return () => {
        this.wake = () => {};
      };
    });
  }
}
