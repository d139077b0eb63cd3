import { isPetrimeshError } from '../net/errors.js';
import { Owner, type OwnerOptions } from '../runtime/owner.js';
import { type Clock, type Register, relayed, type Stream } from '../runtime/ports.js';
import { Retrier } from '../runtime/retrier.js';
import { RoutingWatcher } from '../runtime/routing-watcher.js';
import type { Network } from './network.js';
import type { SimProcess } from './sim-process.js';
import type { SimStore } from './sim-store.js';

export interface SimWorkerHost {
  readonly network: Network;
  storeOf(partition: string): SimStore;
  readonly register: Register;
  /** Calls back, unless the announcement is lost, when a routing table changes. Returns how to stop listening. */
  listen(callback: () => void): () => void;
  /** It has died, stopped or been deposed. Any error but being fenced is a failure of the code. */
  ended(how: string, failure?: Error): void;
}

export type SimWorkerOptions = Omit<OwnerOptions, 'store' | 'post' | 'patience' | 'imports'>;

/** A worker process: the production owner, with simulated ports. */
export class SimWorker {
  owner: Owner | undefined;
  private readonly store: SimStore;
  private read = 0;
  private reading = false;
  private trimming = false;

  constructor(
    readonly process: SimProcess,
    options: SimWorkerOptions,
    private readonly host: SimWorkerHost,
  ) {
    this.store = host.storeOf(options.self.id);
    this.run(options, process).then(
      () => this.end('stops'),
      (error) => (isPetrimeshError(error, 'fenced') ? this.end('is deposed') : this.end('fails', error)),
    );
  }

  end(how: string, failure?: Error): void {
    if (!this.process.alive) return;
    this.process.alive = false;
    this.store.readers.delete(this.readInbox);
    this.host.ended(how, failure);
  }

  private async run(options: SimWorkerOptions, clock: Clock): Promise<void> {
    const { log, snapshots, archive } = this.store;
    const patience = new Retrier(clock);
    const { register } = this.host;
    const steward = new RoutingWatcher({
      ...options,
      patience,
      register: {
        deployment: (net) => this.call(() => register.deployment(net)),
        change: (net, edit) => this.call(() => register.change(net, edit)),
        remains: (id) => this.call(() => register.remains(id)),
        leave: (id, remains) => this.call(() => register.leave(id, remains)),
      },
      rest: (ms) => patience.sleep(ms, (wake) => this.host.listen(() => this.process.wake(wake))),
      readInbox: async () => {
        this.takeMail();
        return this.store.posted;
      },
      complain() {},
    });
    const owner = await Owner.open({
      ...options,
      imports: await steward.imports(),
      patience,
      store: { log: this.remote(log), snapshots: this.remote(snapshots), archive: this.remote(archive) },
      post: {
        send: async (peer, envelope) => {
          const lag = this.host.network.lagOf(options.self.id + peer);
          if (lag > 0) await patience.sleep(lag);
          return this.call(() => this.host.storeOf(peer).post(envelope));
        },
      },
    });
    this.owner = owner;
    this.store.readers.add(this.readInbox);
    this.readInbox();
    steward.attend(owner).then(
      () => owner.stop(0),
      (error) => owner.end(error),
    );
    const error = await owner.ended;
    if (error) throw error;
  }

  private readonly readInbox = (): void => {
    if (this.reading) return;
    this.reading = true;
    this.process.after(this.host.network.latency(), () => {
      this.reading = false;
      this.takeMail();
    });
  };

  private takeMail(): void {
    for (const { sequence, envelope } of this.store.inbox.filter((mail) => mail.sequence > this.read)) {
      this.read = sequence;
      this.owner?.receive(envelope);
    }
    if (!this.trimming) this.trim().catch(() => {});
  }

  /** A little later, so that an heir is often given again what has been applied. It fails only as the owner ends. */
  private async trim(): Promise<void> {
    this.trimming = true;
    for (let through = 0; through < this.read; ) {
      await new Promise<void>((resolve) => this.process.after(this.host.network.latency() * 5, resolve));
      through = this.read;
      await this.owner?.sync();
      const trimmed = through;
      this.process.after(this.host.network.latency(), () => this.store.trimInbox(trimmed));
    }
    this.trimming = false;
  }

  private call<T>(operation: () => Promise<T>): Promise<T> {
    return this.host.network.call(this.process, () => this.end('crashes'), operation);
  }

  private remote(stream: Stream): Stream {
    return relayed(stream, (operation) => this.call(operation));
  }
}
