/**
 * One partition as a pure state machine. It is handed events, each with the time, and `step` hands back the work that they
 * have caused: facts to store, and what to do once those are durable. `libs/runtime/owner.ts` carries that work out.
 */

import type { Query } from '../engine/search/query.js';
import type { Sliced } from '../engine/slices.js';
import type { Result } from '../net/transition-types.js';
import { PAUSED } from './firing/pauses.js';
import type { Envelope } from './messaging/messages.js';
import { buildParts, type PartitionOptions, type Parts } from './parts.js';
import { recover } from './recovery.js';
import type { Replica } from './replica.js';
import type { PutRequest, Reply, Request, Status } from './requests/requests.js';
import type { Capture, Checkpoints } from './state/checkpoints.js';
import type { Firing } from './state/firing.js';
import { LEAVING } from './state/suspended-tokens.js';
import type { Work } from './state/work.js';
import { statusOf } from './status.js';
import { type AnyFact, Fact } from './stored/facts.js';
import type { Layout, RoutingTable } from './stored/routing-table.js';
import { structureOf } from './stored/structure.js';

export class Partition {
  /** Whether the last step stopped with work left. */
  busy = false;

  /** The replica's stored state must have passed `checkUpgrade`, and is left empty. The first step's work holds the new owner epoch. */
  static *recover(options: PartitionOptions, replica: Replica, now: number, logged: boolean): Sliced<Partition> {
    replica.engine.advance(now);
    const parts = buildParts(options, replica, logged);
    yield* recover(parts, options, replica);
    return new Partition(parts);
  }

  private constructor(private readonly parts: Parts) {}

  /** How many owners the partition has had, this one included. */
  get ownerEpoch(): number {
    return this.parts.ownerEpoch;
  }

  /** When it next needs a step although no event has come. */
  get nextWake(): number {
    const { engine, moves, reruns, updates, subscriptions } = this.parts;
    if (updates.busy) return engine.now;
    // A deadline that has passed is acted on by the next step that may fire. Until then it must not cause a step again and again.
    const pending = (steady: number) => (steady > engine.steady ? engine.wallTimeOf(steady) : Infinity);
    return Math.min(
      engine.nextWake,
      pending(moves.nextWake),
      pending(reruns.nextWake),
      pending(subscriptions.nextWake),
    );
  }

  /** Whether queries wait for more steps. They go on even while nothing may fire. */
  get scanning(): boolean {
    return this.parts.queries.scans.busy;
  }

  get checkpoints(): Checkpoints {
    return this.parts.checkpoints;
  }

  /** Whether its memory is so full, or a migration so urgent, that mail had better stay in the inbox. */
  get refusesMail(): boolean {
    return this.parts.memory.refusesMail || this.parts.diskMigrations.busy;
  }

  /** The layout of its own net that it routes by. */
  get layout(): Layout {
    return this.parts.directory.own.layout;
  }

  /** Whether it owns the home key, and all that the last owner of that has done is durable. */
  get isHome(): boolean {
    const { own, route, self } = this.parts.directory;
    return own.ownerOf(null).id === self.id && route.donorOf(null) === undefined;
  }

  get running(): readonly Firing[] {
    return this.parts.running.all;
  }

  /** Whether no effect runs. Firings may still wait for another try. */
  get isIdle(): boolean {
    return this.parts.running.active === 0;
  }

  status(): Status {
    return statusOf(this.parts, this.busy);
  }

  formatFor(peer: string): number {
    const { links } = this.parts;
    return links.formatOf(links.to(peer));
  }

  idOf(firing: Firing): string {
    return this.parts.running.idOf(firing);
  }

  mayHaveAccepted(put: PutRequest): boolean {
    return this.parts.puts.mayHaveAccepted(put);
  }

  /** Tells it the routing table of its own net or of one that it imports from. Tell it again from time to time. */
  learn(table: RoutingTable, now: number): void {
    const { engine, model, bootstrap, moves, importRouting } = this.parts;
    engine.advance(now);
    if (table.net === model.name) {
      bootstrap.followFormat(table);
      // Keys can move only once all their tokens have been migrated.
      if (!this.parts.diskMigrations.underWay) moves.learn(table);
    } else importRouting.learn(table);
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

  /** A firing's effect has ended. */
  finish(firing: Firing, result: Result<unknown>, now: number): void {
    const { engine, firings } = this.parts;
    engine.advance(now);
    firings.cancelDue();
    firings.effectEnded(firing, result);
  }

  /** The process is stopping on purpose. */
  stopCleanly(): void {
    this.parts.reruns.discountStop();
  }

  ask(request: Request, reply: Reply, now: number): void {
    this.parts.engine.advance(now);
    this.parts.requests.ask(request, reply);
  }

  /** Starts up to `budget` firings, and hands back all that has happened since the last step. */
  step(now: number, budget: number): Work {
    const { engine, ledger, receipts, suspended, links, lanes, memory, dispatch, loans, startRule } = this.parts;
    const { firings, reruns, importRouting, moves, queries, reporter, checkpoints, diskMigrations } = this.parts;
    const { running, completions, updates, defaults, subscriptions } = this.parts;
    engine.advance(now);
    engine.pager?.beginStep();
    updates.step();
    updates.flush();
    receipts.expire();
    queries.scans.step();
    if (budget > 0 && diskMigrations.underWay) diskMigrations.step(budget);
    else if (budget > 0) {
      firings.cancelDue();
      suspended.step();
      lanes.drain((share) => dispatch.relay(share, {}, true));
      moves.step();
      reruns.step();
    }
    importRouting.step();
    defaults.beginStep();
    const mayStart = budget > 0 && !diskMigrations.underWay ? startRule.allows : () => false;
    loans.beginStep(mayStart);
    const hasMore = diskMigrations.underWay ? diskMigrations.busy : this.fire(budget);
    const unfinished = updates.flush() || hasMore;
    if (engine.pager && !unfinished) engine.continueSearches();
    this.busy = unfinished || suspended.resuming || lanes.draining || moves.busy || engine.pager?.busy === true;
    // Before the links are sealed: finding the status may start a watch, which the report's link counts must include.
    const status = reporter.isAsked ? this.status() : undefined;
    loans.endStep(!unfinished && !diskMigrations.underWay, mayStart);
    this.busy ||= loans.busy;
    defaults.endStep(loans.awaits);
    engine.sweep();
    checkpoints.step();
    // Looking for the status, lending and unloading may each have left more to read.
    if (engine.pager) this.busy ||= engine.pager.busy || engine.isSearching || loans.lender.busy;
    memory.step(this.busy);
    subscriptions.endStep();
    running.seal();
    completions.seal();
    this.parts.history.seal();
    links.seal();
    const work = ledger.seal();
    if (status) reporter.answer(work, status);
    return work;
  }

  /** The state as of the last step, as facts, less what a checkpoint of the same step holds. Call it before any other event. */
  snapshot(capture?: Capture): Iterable<AnyFact>[] {
    const { model, ledger, bootstrap, receipts, claims } = this.parts;
    const { completions, interrupted, incidents, links, importRouting, moves, lanes, pauses, history } = this.parts;
    const small = [completions, interrupted, incidents, links, importRouting, moves, lanes, pauses, history];
    return [
      [[Fact.Epoch, this.ownerEpoch, structureOf(model)]],
      ledger.snapshot(model.places.filter(({ disk }) => !(capture && disk))),
      bootstrap.snapshot(),
      small.flatMap((part) => [...part.snapshot()]),
      capture ? [] : receipts.snapshot(),
      claims.snapshot(),
    ];
  }

  /** Returns whether the budget ran out, or what one step may read from disk. */
  private fire(budget: number): boolean {
    const { engine, firings, loans, pressure, memory, bootstrap, startRule } = this.parts;
    const { lender, borrower, watches } = loans;
    const begun = bootstrap.hasBegun;
    const search = () => engine.next(startRule.allows);
    for (let started = 0; ; started++) {
      firings.cancelDue();
      lender.takeTurns();
      pressure.relieve();
      if (begun && started === budget) return true;
      const resumed = borrower.resumeDeferred();
      const found = begun ? search() : undefined;
      const query =
        found ?? (begun && !engine.unfinished && !engine.hasWished ? memory.onOverdraft(search) : undefined);
      if (!query) {
        if (engine.hasWished) loans.fetcher.start(startRule.allows);
        else if (engine.unfinished) return true;
        else if (!resumed) return false;
      } else if (!startRule.allowsKeyOf(query)) this.suspend(query);
      else if (!borrower.borrowFor(query)) {
        const overdue = query.drains ? watches.findOverdue(query) : undefined;
        firings.start(query);
        if (overdue) for (const copy of overdue) watches.promote(copy);
      }
    }
  }

  /** The binding's key is paused, has yet to arrive, or is leaving. */
  private suspend(query: Query): void {
    const { ownership, suspended } = this.parts;
    const { key } = query;
    suspended.suspendBinding(query, ownership.holds(key) ? PAUSED : (ownership.awaitedFor(key) ?? LEAVING));
  }
}
