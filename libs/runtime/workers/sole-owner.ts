import { CopyDamaged } from '../../partition/stored/manifest.js';
import type { Member, RoutingTable } from '../../partition/stored/routing-table.js';
import type { Environment } from '../environment.js';
import { Owner } from '../owner.js';
import { OwnerServer } from '../owner-server.js';
import { Retrier } from '../retrier.js';
import { Follower } from '../storage/follower.js';

/** Runs a partition that no other process can reach. It takes no lease, whose timers would keep an idle process alive. */
export class SoleOwner {
  /** Resolves once it has stopped, to the error that stopped it, if one did. */
  ended!: Promise<Error | undefined>;
  private owner: Owner | undefined;
  private retrier!: Retrier;
  private stopping = false;

  static async open(environment: Environment, self: Member, table: RoutingTable): Promise<SoleOwner> {
    const sole = new SoleOwner(environment, self, table);
    sole.ended = (await sole.own()).ended;
    return sole;
  }

  private constructor(
    private readonly environment: Environment,
    private readonly self: Member,
    private readonly table: RoutingTable,
  ) {}

  async stop(graceMs: number): Promise<void> {
    this.stopping = true;
    if (this.owner) await this.owner.stop(graceMs);
    else this.retrier.stop();
  }

  /** Resolves once the partition is open. */
  private async own(): Promise<Pick<SoleOwner, 'ended'>> {
    const { environment, self, table } = this;
    const retrier = new Retrier(environment.clock, environment.log);
    const follower = new Follower(environment, self, retrier);
    this.retrier = retrier;
    this.owner = undefined;
    try {
      const owner = await Owner.open(environment, { self, table, retrier, follower });
      const server = new OwnerServer(owner, environment.process);
      environment.backend.requests.serve(self, server, (error) => owner.end(error));
      this.owner = owner;
      if (this.stopping) owner.end(undefined);
      return { ended: owner.ended.then((error) => this.afterEnd(follower, error)) };
    } catch (error) {
      if (error instanceof CopyDamaged) return this.reopen(follower, error);
      follower.copy.close();
      throw error;
    }
  }

  private async afterEnd(follower: Follower, error: Error | undefined): Promise<Error | undefined> {
    follower.copy.close();
    if (!(error instanceof CopyDamaged)) return error;
    return this.stopping
      ? undefined
      : this.reopen(follower, error).then(
          ({ ended }) => ended,
          (other) => (this.stopping ? undefined : other),
        );
  }

  private reopen(follower: Follower, error: CopyDamaged): Promise<Pick<SoleOwner, 'ended'>> {
    follower.copy.close();
    this.environment.log.warn({}, `${error.message} Rebuilding it from the store.`);
    return this.own();
  }
}
