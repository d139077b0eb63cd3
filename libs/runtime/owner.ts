/**
 * Drives one partition: feeds it events, stores its facts, and only then sends its parcels, runs its effects and
 * answers its callers. It reaches the world through its `Environment` alone, so the simulator runs this very code.
 */

import { isPetrimeshError, PetrimeshError } from '../net/errors.js';
import type { Result } from '../net/transition-types.js';
import type { Envelope } from '../partition/messaging/messages.js';
import { Partition } from '../partition/partition.js';
import type { PartitionOptions } from '../partition/parts.js';
import type { Answer, Request } from '../partition/requests/requests.js';
import type { Firing } from '../partition/state/firing.js';
import type { Work } from '../partition/state/work.js';
import { decode } from '../partition/stored/codec.js';
import type { Layout, Member, RoutingTable } from '../partition/stored/routing-table.js';
import { Alarm } from './alarm.js';
import { completed } from './answers.js';
import { type Clock, steadyTime } from './clock.js';
import { abort, FiringEffectContext } from './effects/effects.js';
import { Launcher } from './effects/launcher.js';
import { Overruns } from './effects/overruns.js';
import type { Environment } from './environment.js';
import { OperatorLog } from './operator-log.js';
import { OutboxSender } from './outbox-sender.js';
import type { Retrier } from './retrier.js';
import { Slicer } from './slicer.js';
import { Proof } from './storage/committer.js';
import type { Captured } from './storage/compactor.js';
import type { Follower } from './storage/follower.js';
import { PartitionStore, type TakeOptions } from './storage/partition-store.js';

/** Firings started between two turns of the event loop. The budget adapts between these two. */
const MAX_BUDGET = 2048;
const MIN_BUDGET = 64;
/** A step should take no longer, or a backlog of quick firings would starve the effects' sockets. */
const STEP_MS = 10;
/** How long a stopping owner waits for its last writes. What they hold has not been acknowledged to anyone. */
const LAST_WRITES_MS = 3000;

export interface OwnerOptions extends Pick<PartitionOptions, 'self' | 'imports'>, TakeOptions {
  /** Stopping it ends the owner's waiting, also while it is still being opened. */
  readonly retrier: Retrier;
  /** With the same retrier. The caller closes its copy once the owner has ended. */
  readonly follower: Follower;
}

export class Owner {
  /** Resolves once it has stopped, to the error that stopped it, if one did. */
  readonly ended: Promise<Error | undefined>;
  readonly store: PartitionStore;
  /** Called while a write has been failing for a while. */
  onTrouble = () => {};
  private partition!: Partition;
  private sender!: OutboxSender;
  private readonly clock: Clock;
  private readonly log: OperatorLog;
  private readonly setBusy: (busy: boolean) => void;
  private readonly overruns: Overruns | undefined;
  private readonly launcher: Launcher;
  private readonly alarm: Alarm;
  private readonly callers = new Set<(error: Error) => void>();
  private state: 'running' | 'draining' | 'ended' = 'running';
  private scheduled = false;
  private budget = MAX_BUDGET;
  private proof = Proof.None;
  private resolveEnded: (error: Error | undefined) => void = () => {};

  /** Takes the partition over from any other owner, and recovers it. */
  static async open(environment: Environment, options: OwnerOptions): Promise<Owner> {
    const owner = new Owner(environment, options.self, options.retrier);
    await owner.recover(options);
    return owner;
  }

  private constructor(
    private readonly environment: Environment,
    readonly self: Member,
    private readonly retrier: Retrier,
  ) {
    const { clock, model, log, mocked, watchdog } = environment;
    this.clock = clock;
    this.log = new OperatorLog(log, model.name, self);
    this.setBusy = watchdog?.setBusy ?? (() => {});
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
    this.overruns = mocked ? undefined : new Overruns(model, retrier, this.log.warn);
    this.alarm = new Alarm(clock, () => this.schedule());
    this.launcher = new Launcher(clock, STEP_MS, this.launch, (error) => this.end(error));
    this.store = new PartitionStore(environment, self, retrier, {
      release: (work) => this.release(work),
      capture: (wanted) => this.capture(wanted),
      checkpoints: () => this.partition.checkpoints,
      handle: (event) => this.handle(event),
      sync: this.sync,
      background: this.background,
      onTrouble: () => this.onTrouble(),
    });
  }

  get ownerEpoch(): number {
    return this.partition.ownerEpoch;
  }

  get refusesMail(): boolean {
    return this.store.saturated || this.partition.refusesMail;
  }

  get takesQueuedPuts(): boolean {
    return this.state === 'running' && this.partition.isHome;
  }

  get layout(): Layout {
    return this.partition.layout;
  }

  learn(table: RoutingTable): void {
    this.handle(() => this.partition.learn(table, this.clock.now()));
  }

  receive(envelope: Uint8Array): void {
    this.handle(() => this.partition.receive(decode<Envelope>(envelope), this.clock.now()));
  }

  /** Resolves once all that has happened so far is durable, and an append has shown that this is still the owner. */
  readonly sync = (): Promise<unknown> => this.ask({ is: 'sync' });

  async ask<R extends Request>(request: R): Promise<Answer<R>> {
    if (request.is === 'put' && this.store.saturated) await this.store.awaitRoom(this.environment.timing.putWaitMs);
    if (this.state === 'ended') throw stopped();
    const answer = await new Promise((resolve, reject) => {
      const reply = (answer: unknown) => {
        this.callers.delete(reject);
        (isPetrimeshError(answer) ? reject : resolve)(answer);
      };
      this.callers.add(reject);
      this.proof = Math.max(this.proof, request.is === 'sync' ? Proof.Append : Proof.Read);
      this.handle(() => {
        const refusal = request.is === 'put' && this.store.refusalOfPuts();
        if (refusal && !this.partition.mayHaveAccepted(request)) reply(refusal);
        else this.partition.ask(request, reply, this.clock.now());
      });
    });
    return (await completed(request, answer, this.store, this.overruns)) as Answer<R>;
  }

  /** Starts nothing more, gives running effects `graceMs` to end, and interrupts the rest as a crash would. */
  async stop(graceMs: number): Promise<void> {
    if (this.state === 'running') {
      this.state = 'draining';
      const until = (holds: () => boolean, ms: number) =>
        this.retrier.until(() => this.state === 'ended' || holds(), ms);
      await until(() => this.partition.isIdle, graceMs);
      this.handle(() => this.partition.stopCleanly());
      await until(() => !this.scheduled && this.store.idle && this.sender.idle, LAST_WRITES_MS);
      this.end(undefined);
    } else if (this.state === 'ended') this.retrier.stop();
    await this.ended;
  }

  /** Stops at once. Nothing more is stored, sent or answered. */
  end(error: Error | undefined): void {
    if (this.state === 'ended') return;
    this.state = 'ended';
    this.alarm.set(Infinity);
    this.store.halt();
    for (const firing of this.partition.running) {
      firing.cutShort = { kind: 'interrupted', message: 'The partition has stopped' };
      abort(firing);
    }
    for (const reject of this.callers) reject(stopped(error));
    void this.store.causeOf(error).then((cause) => {
      this.retrier.stop();
      this.resolveEnded(cause);
    });
  }

  private async recover(given: OwnerOptions): Promise<void> {
    const { self, table, imports, follower } = given;
    const { backend, model, limits, random, clock, observerFor, tracer } = this.environment;
    const replica = await this.store.take(follower, given);
    const archivings = replica.durable.archivings.splice(0);
    const options = { model, table, self, imports, limits, random, tracer, observer: observerFor?.(self) };
    const recovery = Partition.recover(options, replica, clock.now(), backend.keepsLogs);
    this.partition = await new Slicer(this.retrier, this.setBusy).run(recovery);
    this.sender = new OutboxSender(backend, this.partition, self.id, this.retrier, this.background, () =>
      this.schedule(),
    );
    this.store.start(archivings.splice(0));
    this.schedule();
  }

  /** The partition's own code never throws on purpose in the middle of an event, so after a throw its state cannot be trusted. */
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
      this.step(this.mayFire ? (this.environment.stepBudget ?? this.budget) : 0);
      const change = steadyTime(this.clock) - began > STEP_MS ? 0.75 : 1.25;
      this.budget = Math.min(MAX_BUDGET, Math.max(MIN_BUDGET, Math.round(this.budget * change)));
    } catch (error) {
      this.end(error as Error);
    }
    this.setBusy(false);
  };

  private get mayFire(): boolean {
    return this.state === 'running' && !this.store.saturated && !this.environment.stopFiring?.aborted;
  }

  private readonly resumeIfBusy = (): void => {
    if (this.partition.scanning || (this.partition.busy && this.mayFire)) this.schedule();
  };

  private readonly background = (task: Promise<void>): void =>
    void task.then(this.resumeIfBusy, (error) => this.end(error));

  private step(budget: number): void {
    this.commit(this.partition.step(this.clock.now(), budget));
  }

  private commit(work: Work): void {
    const { proof } = this;
    this.proof = Proof.None;
    this.store.commit(work, proof);
    this.resumeIfBusy();
    this.alarm.set(this.partition.nextWake);
  }

  private capture(wanted: Record<keyof Captured, boolean>): Captured {
    this.setBusy(true);
    try {
      const work = this.partition.step(this.clock.now(), 0);
      const checkpoint = wanted.checkpoint ? this.partition.checkpoints.capture(work) : undefined;
      this.commit(work);
      return { checkpoint, snapshot: wanted.snapshot ? this.partition.snapshot(checkpoint) : undefined };
    } finally {
      this.setBusy(false);
    }
  }

  /** The work's facts are durable, so the rest of it may reach the outside world. */
  private release(work: Work): void {
    if (this.state === 'ended') return;
    for (const firing of work.aborts) abort(firing);
    if (work.aborts.length > 0) void this.overruns?.aborted(work.aborts);
    for (const archiving of work.archivings) this.store.archiver.add(archiving);
    if (work.parcels.length > 0) this.sender.send(work.parcels);
    // Before any effect runs, since that may end the process.
    this.log.write(work);
    this.launcher.add(work.launches);
    for (const reply of work.replies) reply();
    this.resumeIfBusy();
    this.alarm.set(this.partition.nextWake);
  }

  private readonly launch = (firing: Firing, now: number): void => {
    if (this.state === 'ended') return;
    // A launch advances the partition's clock, which may end a token's delay. A step is needed for that token to fire.
    this.schedule();
    if (!this.partition.launch(firing, now)) return;
    const context = new FiringEffectContext(firing, this.partition);
    if (firing.span) firing.span.run(() => this.environment.effects(firing, context, this.finish));
    else this.environment.effects(firing, context, this.finish);
  };

  private readonly finish = (firing: Firing, result: Result<unknown>): void => {
    this.overruns?.ended(firing);
    this.handle(() => this.partition.finish(firing, result, this.clock.now()));
  };
}

function stopped(cause?: Error): PetrimeshError {
  const why = cause ? `: ${cause.message}` : '.';
  return new PetrimeshError('unavailable', `The partition has stopped${why}`, { cause });
}
