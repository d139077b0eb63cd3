/** One partition as a pure state machine. It is handed events, each with the time, and `step` hands back work. */
import type { Query } from '../engine/query.js';
import type { Sliced } from '../engine/slices.js';
import type { Result } from '../net/transition-types.js';
import { RESUMED } from './firing/pauses.js';
import type { Envelope } from './messaging/messages.js';
import { type PartitionOptions, Parts } from './parts.js';
import { type Reply, RequestHandler } from './requests/request-handler.js';
import type { PutRequest, Request, Status } from './requests/requests.js';
import type { Firing } from './state/firing.js';
import type { Work } from './state/work.js';
import type { DurableState } from './stored/durable-state.js';
import { type AnyFact, Fact } from './stored/facts.js';
import type { Layout, RoutingTable } from './stored/routing-table.js';
import { structureOf } from './stored/structure.js';

export class Partition {
  readonly epoch: number;
  /** Whether the last step stopped with work left. */
  busy = false;
  private readonly desk: RequestHandler;

  /** `image` must have passed `checkUpgrade`, and is left empty. The first step's work holds the new epoch. */
  static *recover(options: PartitionOptions, image: DurableState, now: number, logged: boolean): Sliced<Partition> {
    const parts = new Parts(options, image, now, logged);
    yield* parts.recover(options, image);
    return new Partition(parts);
  }

  private constructor(private readonly parts: Parts) {
    this.epoch = parts.epoch;
    this.desk = new RequestHandler(parts);
  }

  get nextWake(): number {
    const { engine, moves, reruns } = this.parts;
    // A deadline that has passed waits for a step that may do work, and must not ring again and again until then.
    const pending = (steady: number) => (steady > engine.steady ? engine.wallTimeOf(steady) : Infinity);
    return Math.min(engine.nextWake, pending(moves.nextWake), pending(reruns.nextWake));
  }

  /** Whether queries wait for more steps. They go on even while nothing may fire. */
  get scanning(): boolean {
    return this.desk.scanning;
  }

  /** Whether its memory is so full that mail had better stay in the inbox. */
  get refusesMail(): boolean {
    return this.parts.memory.refusesMail;
  }

  /** The layout of its own net that it routes by. */
  get layout(): Layout {
    return this.parts.directory.own.layout;
  }

  formatFor(peer: string): number {
    const { links } = this.parts;
    return links.formatOf(links.to(peer));
  }

  get running(): readonly Firing[] {
    return this.parts.firings.running;
  }

  /** Tells it the routing table of its own net or of one that it imports from. Tell it again from time to time. */
  learn(table: RoutingTable, now: number): void {
    const { engine, model, moves, doors } = this.parts;
    engine.advance(now);
    if (table.net === model.name) this.parts.followFormat(table);
    (table.net === model.name ? moves : doors).learn(table);
  }

  receive(envelope: Envelope, now: number): void {
    this.parts.engine.advance(now);
    this.parts.links.receive(envelope);
  }

  /** The peer's inbox has the next `count` parcels. */
  delivered(peer: string, count: number): void {
    this.parts.links.acknowledge(peer, count);
  }

  /** A firing's start is durable. Returns whether its effect should run. */
  launch(firing: Firing, now: number): boolean {
    this.parts.engine.advance(now);
    return this.parts.firings.launch(firing);
  }

  idOf(firing: Firing): string {
    return this.parts.firings.idOf(firing);
  }

  finish(firing: Firing, result: Result<unknown>, now: number): void {
    const { engine, firings } = this.parts;
    engine.advance(now);
    firings.cancelDue();
    firings.effectEnded(firing, result);
  }

  /** The process is stopping on purpose, which must not count as a crash against the firings that it interrupts. */
  stopCleanly(): void {
    this.parts.reruns.excuseRunning();
  }

  mayHaveAccepted(put: PutRequest): boolean {
    return this.parts.intake.mayHaveAccepted(put);
  }

  ask(request: Request, reply: Reply, now: number): void {
    this.parts.engine.advance(now);
    this.desk.ask(request, reply);
  }

  /** Starts up to `budget` firings, and hands back all that has happened since the last step. */
  step(now: number, budget: number): Work {
    const { engine, firings, lender, borrower, links, ledger, moves, lanes, wings, doors, reruns, memory } = this.parts;
    engine.advance(now);
    this.parts.intake.expire();
    this.desk.step();
    if (budget > 0) {
      firings.cancelDue();
      wings.step();
      lanes.drain((share) => this.parts.dispatch.relay(share, {}, true));
      moves.step();
      reruns.step();
    }
    doors.step();
    const unfinished = this.fire(budget);
    this.busy = unfinished || wings.calling || lanes.draining || moves.busy;
    // Finding the status may start a watch, which the report's link counts must then include.
    const status = this.desk.wantsReport ? this.status() : undefined;
    borrower.settle(!unfinished);
    lender.offerIdle();
    engine.sweep();
    memory.step();
    firings.seal();
    links.seal();
    const work = ledger.seal();
    if (status) this.desk.report(work, status);
    return work;
  }

  /** The state as of the last step, as facts. Call it before any other event. */
  snapshot(): Iterable<AnyFact>[] {
    const { model, ledger, founding, firings, incidents, links, doors, moves, lanes, pauses, intake } = this.parts;
    const rest = [firings, incidents, links, doors, moves, lanes, pauses].flatMap((part) => [...part.snapshot()]);
    return [
      [[Fact.Epoch, this.epoch, structureOf(model)]],
      ledger.snapshot(),
      founding.snapshot(),
      rest,
      intake.snapshot(),
      this.parts.claims.snapshot(),
    ];
  }

  /** Returns whether the budget ran out. */
  private fire(budget: number): boolean {
    const { engine, firings, lender, borrower, watches, pressure, founding, startRule } = this.parts;
    const begun = founding.phase === 'begun';
    for (let started = 0; ; started++) {
      firings.cancelDue();
      lender.takeTurns();
      pressure.relieve();
      if (begun && started === budget) return true;
      const resumed = borrower.resumeDeferred();
      const query = begun ? engine.next(startRule.allows) : undefined;
      if (!query && resumed) continue;
      if (!query) return false;
      if (this.dismisses(query) || borrower.claim(query)) continue;
      const overdue = query.drains ? watches.glance(query) : undefined;
      firings.start(query);
      if (overdue) for (const copy of overdue) watches.promote(copy);
    }
  }

  /** Whether the binding's key may not fire. Asking here costs keys that may nothing, and needs no pass over the rest. */
  private dismisses(query: Query): boolean {
    const { directory, moves, pauses, wings } = this.parts;
    const key = directory.changing || pauses.any ? query.key : undefined;
    if (key === undefined || key === null) return false;
    if (!moves.holds(key)) wings.dismiss(query, moves.awaitedFor(key));
    else if (pauses.stops(query.transition, key)) wings.dismiss(query, RESUMED);
    else return false;
    return true;
  }

  /** S13, as far as this partition can tell. */
  status(): Status {
    const { model, engine, lender, founding, doors, borrower, directory, moves, incidents, pauses, wings, startRule } =
      this.parts;
    if (moves.gone) return this.hasPassedAllOn() ? 'finished' : 'running';
    lender.correctCopies();
    const delayed = model.places.some((place) => !place.background && engine.marking.stock(place).delayed > 0);
    const waiting =
      founding.phase !== 'begun' || doors.unrouted.size > 0 || borrower.awaitsAnswer || directory.changing;
    if (this.busy || this.running.length > 0 || delayed || waiting) return 'running';
    const held = engine.queries.filter((query) => query.awake && !startRule.isHalted(query.transition) && query.find());
    // What only a pause keeps from firing is still enabled.
    if (wings.keeps(RESUMED) || (pauses.any && held.some(({ transition }) => pauses.stops(transition))))
      return 'running';
    // A batch that has yet to wait, or a loan under way.
    if (Math.min(engine.timers.next, engine.timeouts.next) < Infinity) return 'running';
    return held.length > 0 || incidents.size > 0 ? 'stuck' : 'finished';
  }

  private hasPassedAllOn(): boolean {
    const { model, engine, links, confirmations, doors, incidents } = this.parts;
    const empty = model.places.every((place) => engine.marking.stock(place).size === 0);
    return empty && incidents.size === 0 && links.idle && doors.idle && confirmations.awaited.length === 0;
  }
}
