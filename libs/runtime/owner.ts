/**
 * Drives one partition: feeds it events, stores its facts, and only then sends its parcels, runs its effects and
 * answers its callers. It reaches the world through `ports` alone, so the simulator runs this very code.
 */
import { isPetrimeshError, PetrimeshError } from '../net/errors.js';
import type { Result } from '../net/transition-types.js';
import type { Envelope } from '../partition/messaging/messages.js';
import { Partition } from '../partition/partition.js';
import type { PartitionOptions } from '../partition/parts.js';
import type { Answer, Request } from '../partition/requests/requests.js';
import type { Firing } from '../partition/state/firing.js';
import { copyOf, newHistogram } from '../partition/state/histogram.js';
import type { FailedEffect, RaisedIncident, Work } from '../partition/state/work.js';
import { decode } from '../partition/stored/codec.js';
import { DurableState } from '../partition/stored/durable-state.js';
import { damaged } from '../partition/stored/records.js';
import type { Layout, RoutingTable } from '../partition/stored/routing-table.js';
import { checkUpgrade } from '../partition/upgrade/survey.js';
import { Alarm } from './alarm.js';
import { abort, type Effects, FiringEffectContext } from './effects/effects.js';
import { Launcher } from './effects/launcher.js';
import { Overruns } from './effects/overruns.js';
import { OutboxSender } from './outbox-sender.js';
import { type Clock, type Post, type Store, type Stream, steadyTime } from './ports.js';
import type { Retrier } from './retrier.js';
import { Slicer } from './slicer.js';
import { Archiver } from './storage/archive.js';
import { Committer, Proof } from './storage/committer.js';
import { Journal } from './storage/journal.js';
import { RetriedStream } from './storage/retried-stream.js';

/** Firings started between two turns of the event loop: at most, and at least. */
const STEP_BUDGET = 2048;
const MIN_BUDGET = 64;
/** A step should take no longer, or a backlog of quick firings would starve the effects' sockets. */
const STEP_MS = 10;
const MEASURE_EVERY_MS = 2000;
const STOP_POLL_MS = 10;
/** How long a stopping owner waits for its last writes. What they hold has not been acknowledged to anyone. */
const LAST_WRITES_MS = 3000;

export interface OwnerOptions extends PartitionOptions {
  readonly store: Store;
  readonly post?: Post | undefined;
  /** Ending it ends the owner's waiting, also while it is still being opened. */
  readonly patience: Retrier;
  readonly effects: Effects;
  /** 16 hex digits that no other owner has used. */
  readonly writerId: string;
  readonly onIncident?: ((raised: RaisedIncident) => void) | undefined;
  readonly onFailedEffect?: ((failure: FailedEffect) => void) | undefined;
  readonly onWarning?: ((message: string) => void) | undefined;
  /** Without it, effects that ignore their signal are not looked for. */
  readonly onOverrun?: ((message: string) => void) | undefined;
  /** Brackets the partition's own work, during which the event loop may stand still although the process is healthy. */
  readonly setBusy?: ((busy: boolean) => void) | undefined;
  /** A record that the log is known to have had. */
  readonly reached?: number | undefined;
  readonly stepBudget?: number;
}

export class Owner {
  /** Resolves once it has stopped, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  private readonly clock: Clock;
  private readonly setBusy: (busy: boolean) => void;
  private readonly overruns: Overruns | undefined;
  private readonly committer: Committer | undefined;
  private readonly archiver: Archiver;
  private readonly launcher: Launcher;
  private readonly alarm: Alarm;
  private readonly courier: OutboxSender | undefined;
  private readonly callers = new Set<(error: Error) => void>();
  /** Outside callers, with the request of each. */
  private readonly served = new Map<(error: Error) => void, Request>();
  private state: 'running' | 'draining' | 'ended' = 'running';
  private scheduled = false;
  private measureAt = 0;
  private budget = STEP_BUDGET;
  private proof = Proof.None;
  private resolveEnded: (error: Error | undefined) => void = () => {};

  static async open(options: OwnerOptions): Promise<Owner> {
    const { store, patience, writerId, model, reached = 0, setBusy = () => {} } = options;
    const { clock } = patience;
    const slicer = new Slicer(patience, setBusy);
    let owner: Owner | undefined;
    const retried = (stream: Stream) => new RetriedStream(stream, patience, () => owner?.refuseWaiting());
    const streams = {
      archive: retried(store.archive),
      log: store.log && retried(store.log),
      snapshots: store.snapshots && retried(store.snapshots),
    };
    const check = (image: DurableState, last: number) => {
      if (last < reached)
        throw damaged(`${store.log?.name} has gone backwards: it ends at record ${last}, and had reached ${reached}`);
      return checkUpgrade(image, model);
    };
    const { log, snapshots } = streams;
    const { image, journal } =
      log && snapshots
        ? await Journal.take(log.stream, snapshots.stream, writerId, slicer, check)
        : { image: new DurableState(), journal: undefined };
    const archivings = [...image.archivings];
    const recovery = Partition.recover(
      { ...options, clockLead: () => clock.lead },
      image,
      clock.now(),
      journal !== undefined,
    );
    owner = new Owner(options, streams, await slicer.run(recovery), journal);
    for (const archiving of archivings.splice(0)) owner.archiver.add(archiving);
    return owner;
  }

  private constructor(
    private readonly options: OwnerOptions,
    private readonly streams: {
      archive: RetriedStream;
      log: RetriedStream | undefined;
      snapshots: RetriedStream | undefined;
    },
    private readonly partition: Partition,
    private readonly journal: Journal | undefined,
  ) {
    const { patience, post, limits, self, table } = options;
    this.clock = patience.clock;
    this.setBusy = options.setBusy ?? (() => {});
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
    this.overruns = options.onOverrun && new Overruns(options.model, patience, options.onOverrun);
    this.alarm = new Alarm(this.clock, () => this.schedule());
    this.launcher = new Launcher(this.clock, STEP_MS, this.launch, (error) => this.end(error));
    const background = (task: Promise<void>) => void task.then(this.resumeIfBusy, (error) => this.end(error));
    const expiring = options.model.places.filter(({ keepMs }) => keepMs !== undefined);
    const expires = (id: string) => expiring.some((place) => place.id === id);
    this.archiver = new Archiver(streams.archive.stream, options.writerId, patience, background, expires);
    for (const { id, keepMs } of expiring) background(this.archiver.retain(id, keepMs as number));
    const delivered = (peer: string, count: number) => {
      this.partition.delivered(peer, count);
      this.schedule();
    };
    const sender = {
      from: self.id,
      net: table.net,
      epoch: partition.ownerEpoch,
      formatFor: (peer: string) => partition.formatFor(peer),
    };
    this.courier = post && new OutboxSender(sender, post, patience, delivered, background);
    this.committer =
      journal &&
      new Committer(journal, this.clock, limits.snapshotBytes, {
        release: (work) => this.release(work),
        flushArchives: () => this.archiver.flush(),
        background,
        capture: () => {
          this.setBusy(true);
          try {
            this.step(0);
            return partition.snapshot();
          } finally {
            this.setBusy(false);
          }
        },
      });
    this.schedule();
  }

  get epoch(): number {
    return this.partition.ownerEpoch;
  }

  /** Whether the store is so far behind that no more should be taken on. */
  get saturated(): boolean {
    const { batchBytes } = this.options.limits;
    return (this.committer?.bytes ?? 0) >= batchBytes || this.archiver.bytes >= batchBytes;
  }

  get refusesMail(): boolean {
    return this.saturated || this.partition.refusesMail;
  }

  get layout(): Layout {
    return this.partition.layout;
  }

  /** The number of the last record that it has appended to the log. */
  get reached(): number {
    return this.journal?.last ?? 0;
  }

  /** Why it cannot write to its store, if it has been unable to for a while. */
  get trouble(): string | undefined {
    const { log, snapshots, archive } = this.streams;
    return log?.trouble ?? snapshots?.trouble ?? archive.trouble;
  }

  learn(table: RoutingTable): void {
    this.handle(() => this.partition.learn(table, this.clock.now()));
  }

  receive(envelope: Uint8Array): void {
    this.handle(() => this.partition.receive(decode<Envelope>(envelope), this.clock.now()));
  }

  /**
   * Resolves once the inbox may forget all that was received so far. That takes more than a commit: signals write
   * nothing, so a deposed owner would go on reading them, and trim away those that were meant for its heir.
   */
  async sync(): Promise<void> {
    await this.ask({ is: 'sync' });
  }

  /** Replaces the log by a snapshot. */
  async compact(): Promise<void> {
    if (this.committer) this.committer.compacting = true;
    while (this.committer?.compacting) {
      // A snapshot starts with a commit.
      await this.sync();
      await this.options.patience.sleep(STOP_POLL_MS);
    }
  }

  /** As `ask`, for an outside caller: one who is told the cause if the store fails, and does not wait for it to recover. */
  serve<R extends Request>(request: R): Promise<Answer<R>> {
    return new Promise((resolve, reject) => {
      const refusal = this.refusalOf(request);
      if (refusal) return reject(refusal);
      this.served.set(reject, request);
      void this.ask(request)
        .then(resolve, reject)
        .finally(() => this.served.delete(reject));
    });
  }

  async ask<R extends Request>(request: R): Promise<Answer<R>> {
    if (this.state === 'ended') throw stopped();
    if (request.is === 'put' && this.saturated && !this.partition.mayHaveAccepted(request)) {
      throw new PetrimeshError('full', 'The store is behind with its writes. Nothing was put. Try again later.');
    }
    if (request.is === 'put' && this.journal?.isOutgrown && !this.partition.mayHaveAccepted(request)) {
      this.measureState();
      throw new PetrimeshError(
        'full',
        `The partition's tokens may soon not fit ${this.options.store.snapshots?.name} twice. Nothing was put. Try again later, or raise that stream's max_bytes.`,
      );
    }
    const answer = await new Promise((resolve, reject) => {
      const reply = (answer: unknown) => {
        this.callers.delete(reject);
        (isPetrimeshError(answer) ? reject : resolve)(answer);
      };
      this.callers.add(reject);
      this.proof = Math.max(this.proof, request.is === 'sync' ? Proof.Append : Proof.Read);
      this.handle(() => this.partition.ask(request, reply, this.clock.now()));
    });
    if (request.is === 'flush') await this.archiver.flush();
    if (request.is !== 'measures') return answer as Answer<R>;
    return {
      ...(answer as object),
      commits: copyOf(this.committer?.latencies ?? newHistogram()),
      overruns: this.overruns?.report(),
    } as Answer<R>;
  }

  /** Starts nothing more, gives running effects `graceMs` to end, and interrupts the rest as a crash would. */
  async stop(graceMs: number): Promise<void> {
    if (this.state === 'running') {
      this.state = 'draining';
      await this.waitUntil(() => this.partition.running.length === 0, graceMs);
      this.handle(() => this.partition.stopCleanly());
      await this.waitUntil(() => this.isSettled(), LAST_WRITES_MS);
      this.end(undefined);
    } else if (this.state === 'ended') this.options.patience.end();
    await this.ended;
  }

  /** Stops at once. Nothing more is stored, sent or answered. */
  end(error: Error | undefined): void {
    if (this.state === 'ended') return;
    this.state = 'ended';
    this.alarm.set(Infinity);
    this.committer?.halt();
    for (const firing of this.partition.running) {
      firing.cutShort = { kind: 'interrupted', message: 'The partition has stopped' };
      abort(firing);
    }
    for (const reject of this.callers) reject(stopped(error));
    void this.causeOf(error).then((cause) => {
      this.options.patience.end();
      this.resolveEnded(cause);
    });
  }

  /** Only a snapshot tells how much the state has shrunk. */
  private measureState(): void {
    if (this.committer?.compacting || steadyTime(this.clock) < this.measureAt) return;
    this.compact().then(
      () => {
        this.measureAt = steadyTime(this.clock) + MEASURE_EVERY_MS;
      },
      () => {},
    );
  }

  private refuseWaiting(): void {
    for (const [reject, request] of this.served) {
      const refusal = this.refusalOf(request);
      if (refusal && this.served.delete(reject)) reject(refusal);
    }
  }

  private refusalOf({ is }: Request): PetrimeshError | undefined {
    const trouble = this.streams.log?.trouble ?? (is === 'flush' ? this.streams.archive.trouble : undefined);
    if (!trouble) return undefined;
    const ofPut = is === 'put' ? ' The put may still land: send it again with the same idempotency key.' : '';
    return new PetrimeshError(
      'unavailable',
      `Partition '${this.options.self.name}' cannot write to its store. ${trouble}${ofPut}`,
    );
  }

  /**
   * An owner may have been deposed without knowing it yet. Then records that the new owner has trimmed look like damage,
   * and a move that the new owner has finished looks like a broken invariant.
   */
  private async causeOf(error: Error | undefined): Promise<Error | undefined> {
    try {
      if (error && (!isPetrimeshError(error) || error.code === 'damaged')) await this.journal?.checkOwnership();
      return error;
    } catch (other) {
      // Told to stop before it could find out. Real damage will meet the next owner too.
      if (isPetrimeshError(other, 'unavailable')) return undefined;
      return isPetrimeshError(other, 'fenced') ? other : error;
    }
  }

  /** The partition's own code never throws on purpose mid-event, so after a throw its state cannot be trusted. */
  private handle(event: () => void): void {
    if (this.state === 'ended') return;
    this.setBusy(true);
    try {
      event();
      this.schedule();
    } catch (error) {
      this.end(error as Error);
    }
    this.setBusy(false);
  }

  private schedule(): void {
    if (this.scheduled || this.state === 'ended') return;
    this.scheduled = true;
    this.clock.soon(this.run);
  }

  private readonly run = (): void => {
    this.scheduled = false;
    if (this.state === 'ended') return;
    this.setBusy(true);
    try {
      const began = steadyTime(this.clock);
      this.step(this.mayFire ? (this.options.stepBudget ?? this.budget) : 0);
      const change = steadyTime(this.clock) - began > STEP_MS ? 0.75 : 1.25;
      this.budget = Math.min(STEP_BUDGET, Math.max(MIN_BUDGET, Math.round(this.budget * change)));
    } catch (error) {
      this.end(error as Error);
    }
    this.setBusy(false);
  };

  private get mayFire(): boolean {
    return this.state === 'running' && !this.saturated;
  }

  private readonly resumeIfBusy = (): void => {
    if (this.partition.scanning || (this.partition.busy && this.mayFire)) this.schedule();
  };

  private step(budget: number): void {
    const work = this.partition.step(this.clock.now(), budget);
    const { proof } = this;
    this.proof = Proof.None;
    if (this.committer) this.committer.add(work, proof);
    else this.release(work);
    this.resumeIfBusy();
    this.alarm.set(this.partition.nextWake);
  }

  private release(work: Work): void {
    if (this.state === 'ended') return;
    for (const firing of work.aborts) abort(firing);
    if (work.aborts.length > 0) void this.overruns?.aborted(work.aborts);
    for (const archiving of work.archivings) this.archiver.add(archiving);
    if (work.parcels.length > 0) this.courier?.carry(work.parcels);
    // Before any effect runs, since that may end the process.
    for (const warning of work.warnings) this.options.onWarning?.(warning);
    for (const incident of work.incidents) this.options.onIncident?.(incident);
    this.launcher.add(work.launches);
    for (const failure of work.failures) this.options.onFailedEffect?.(failure);
    for (const reply of work.replies) reply();
    this.resumeIfBusy();
    this.alarm.set(this.partition.nextWake);
  }

  private readonly launch = (firing: Firing, now: number): void => {
    if (this.state === 'ended') return;
    // A launch lets time pass, and a delay that ends by it has no alarm left to ring.
    this.schedule();
    if (!this.partition.launch(firing, now)) return;
    this.options.effects(firing, new FiringEffectContext(firing, this.partition), this.finish);
  };

  private readonly finish = (firing: Firing, result: Result<unknown>): void => {
    this.overruns?.ended(firing);
    this.handle(() => this.partition.finish(firing, result, this.clock.now()));
  };

  private isSettled(): boolean {
    const stored = (this.committer?.idle ?? true) && this.archiver.bytes === 0;
    return !this.scheduled && stored && (this.courier?.idle ?? true);
  }

  private async waitUntil(condition: () => boolean, ms: number): Promise<void> {
    const deadline = steadyTime(this.clock) + ms;
    while (this.state !== 'ended' && !condition() && steadyTime(this.clock) < deadline) {
      await this.options.patience.sleep(STOP_POLL_MS);
    }
  }
}

function stopped(cause?: Error): PetrimeshError {
  const why = cause ? `: ${cause.message}` : '.';
  return new PetrimeshError('unavailable', `The partition has stopped${why}`, { cause });
}
