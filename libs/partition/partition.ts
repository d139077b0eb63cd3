/**
 * One partition as a pure state machine. It is handed events, each with the time, and `step` hands back work.
 * This file only wires the parts together: links, loans, firings and incidents each keep their own state.
 */
import { Engine } from '../engine/engine.js';
import { Token } from '../engine/token.js';
import { refuse } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { Model, TransitionModel } from '../net/model.js';
import type { Result } from '../net/transition-types.js';
import { Arrivals } from './arrivals.js';
import { Desk, type Reply } from './desk.js';
import { Dispatch } from './dispatch.js';
import type { Firing } from './firing.js';
import { Firings } from './firings.js';
import { Founding, initialPlacings } from './founding.js';
import { Incidents } from './incidents.js';
import { Intake } from './intake.js';
import { Ledger, type Observer } from './ledger.js';
import { type Link, Links } from './links.js';
import { Borrower } from './loans/borrower.js';
import { Lender } from './loans/lender.js';
import { Watches } from './loans/watches.js';
import type { Envelope, Message, Signal } from './messages.js';
import { Pressure } from './pressure.js';
import type { PutRequest, Request, Status } from './requests.js';
import { Directory, type Member, type RoutingTable } from './routing.js';
import { type AnyFact, Fact } from './stored/facts.js';
import type { Image } from './stored/image.js';
import { structureOf } from './stored/structure.js';
import type { Work } from './work.js';

export interface PartitionOptions {
  readonly model: Model;
  readonly table: RoutingTable;
  readonly self: Member;
  /** The tables of imported nets, as far as they exist. */
  readonly imports?: readonly RoutingTable[];
  readonly limits: Limits;
  readonly random: () => number;
  readonly observer?: Observer | undefined;
}

export class Partition {
  readonly epoch: number;
  /** Whether the last step stopped with bindings left. */
  busy = false;
  private readonly model: Model;
  private readonly directory: Directory;
  private readonly engine: Engine;
  private readonly ledger: Ledger;
  private readonly links: Links;
  private readonly incidents: Incidents;
  private readonly firings: Firings;
  private readonly arrivals: Arrivals;
  private readonly pressure: Pressure;
  private readonly founding: Founding;
  private readonly intake: Intake;
  private readonly lender: Lender;
  private readonly watches: Watches;
  private readonly borrower: Borrower;
  private readonly desk: Desk;
  /** Transitions that use a net which has not been deployed yet. */
  private unrouted = new Set<TransitionModel>();

  /** `image` must have passed `checkCompatible`. The first step's work holds the new epoch. */
  constructor(options: PartitionOptions, image: Image, now: number, logged: boolean) {
    const { model, table, self, limits, random } = options;
    this.model = model;
    this.epoch = image.epoch + 1;
    const directory = new Directory(model, table, self);
    const ownsKey = (key: unknown) => directory.own.ownerOf(key).id === self.id;
    const engine = new Engine(model, { limits, home: directory.own.home.id === self.id, ownsKey });
    const ledger = new Ledger(model, engine.marking, image, logged, options.observer);
    const links = new Links(ledger, this.epoch, limits.outboxBytes, {
      sessionBegan: (link) => this.sessionBegan(link),
      received: (link, item, current) => this.received(link, item, current),
    });
    const dispatch = new Dispatch(ledger, directory, links);
    const watches = new Watches(engine, directory, links);
    this.watches = watches;
    engine.lacks = (bucket) => watches.lacks(bucket);
    [this.directory, this.engine, this.ledger, this.links] = [directory, engine, ledger, links];
    this.incidents = new Incidents(ledger, directory);
    this.firings = new Firings(model, engine, ledger, dispatch, this.incidents, {
      random,
      firingId: (firing) => this.firingId(firing),
      get now() {
        return engine.now;
      },
    });
    this.arrivals = new Arrivals(ledger, directory, this.incidents, limits);
    this.pressure = new Pressure(model, engine.marking, links);
    this.founding = new Founding(image.phase, ledger, directory, links);
    this.intake = new Intake(ledger, directory, links, dispatch, this.pressure, limits);
    this.lender = new Lender(engine, ledger, links);
    this.borrower = new Borrower(engine, self.id, links, watches, this.lender, this.arrivals, dispatch);
    const { incidents, firings, arrivals, founding, intake } = this;
    this.desk = new Desk(model, { directory, ledger, links, incidents, firings, arrivals, founding, intake });

    engine.advance(now);
    ledger.record([Fact.Epoch, this.epoch, structureOf(model)]);
    links.restore(image);
    for (const known of [table, ...(options.imports ?? [])]) this.learn(known);
    this.restore(image);
    this.founding.resume(() => initialPlacings(model, limits));
  }

  get nextWake(): number {
    return this.engine.nextWake;
  }

  get running(): readonly Firing[] {
    return this.firings.running;
  }

  firingId(firing: number): string {
    return `${this.directory.self.id}-${firing}`;
  }

  /** Tells it the routing table of its own net or of one that it imports from. */
  learn(table: RoutingTable): void {
    if (table.net !== this.model.name) this.directory.learn(table);
    for (const { id } of table.partitions) if (id !== this.directory.self.id) this.links.open(id, table.net);
    this.unrouted = new Set(
      this.model.transitions.filter(({ arcs, outcomes }) =>
        [...arcs, ...outcomes.flatMap((outcome) => outcome.arcs)].some(({ place }) => !this.directory.knows(place)),
      ),
    );
  }

  receive(envelope: Envelope, now: number): void {
    this.engine.advance(now);
    this.links.receive(envelope);
  }

  /** The peer's inbox has the next `count` parcels. */
  delivered(peer: string, count: number): void {
    this.links.acknowledge(peer, count);
  }

  /** A firing's start is durable. Returns whether its effect should run. */
  launch(firing: Firing, now: number): boolean {
    this.engine.advance(now);
    return this.firings.launch(firing);
  }

  finish(firing: Firing, result: Result<unknown>, now: number): void {
    this.engine.advance(now);
    this.firings.cancelDue();
    this.firings.finish(firing, result);
  }

  remembers(put: PutRequest): boolean {
    return this.intake.remembers(put);
  }

  ask(request: Request, reply: Reply, now: number): void {
    this.engine.advance(now);
    this.desk.ask(request, reply);
  }

  /** Starts up to `budget` firings, and hands back all that has happened since the last step. */
  step(now: number, budget: number): Work {
    const { engine, firings, lender, borrower } = this;
    engine.advance(now);
    const begun = this.founding.phase === 'begun';
    for (let started = 0; ; started++) {
      firings.cancelDue();
      lender.takeTurns();
      this.pressure.relieve();
      this.busy = begun && started === budget;
      const query = begun && !this.busy ? engine.next(this.mayStart) : undefined;
      if (!query) break;
      if (borrower.claim(query)) continue;
      const overdue = query.drains ? this.watches.glance(query) : undefined;
      firings.start(query);
      if (overdue) for (const copy of overdue) this.watches.promote(copy);
    }
    // Finding the status may start a watch, which the report's link counts must then include.
    const status = this.desk.wantsReport ? this.status() : undefined;
    borrower.settle(!this.busy);
    lender.offerIdle();
    engine.sweep();
    firings.seal();
    this.links.seal();
    const work = this.ledger.seal();
    if (status) this.desk.report(work, this.epoch, status);
    return work;
  }

  /** The state as of the last step, as facts. Call it before any other event. */
  snapshot(): Iterable<AnyFact>[] {
    const small: AnyFact[] = [
      [Fact.Phase, this.founding.phase],
      ...this.firings.snapshot(),
      ...this.incidents.snapshot(),
      ...this.links.snapshot(),
    ];
    return [[[Fact.Epoch, this.epoch, structureOf(this.model)]], this.ledger.snapshot(), small, this.intake.snapshot()];
  }

  private readonly mayStart = (transition: TransitionModel): boolean => {
    const { limits } = this.engine;
    const claims = this.borrower.claimsOf(transition);
    if (claims >= limits.loansInFlight) return false;
    if (transition.effect) {
      if (this.firings.runningOf(transition) + claims >= (transition.effect.concurrency ?? Infinity)) return false;
      if (this.firings.running.length >= limits.runningEffects) return false;
    }
    return !this.pressure.holds(transition) && !this.isHalted(transition);
  };

  private isHalted(transition: TransitionModel): boolean {
    return this.incidents.halts(transition) || (this.unrouted.size > 0 && this.unrouted.has(transition));
  }

  /** S13, as far as this partition can tell. */
  private status(): Status {
    const { engine } = this;
    this.lender.correctCopies();
    const delayed = this.model.places.some((place) => !place.background && engine.marking.stock(place).delayed > 0);
    const waiting = this.founding.phase !== 'begun' || this.unrouted.size > 0 || this.borrower.awaitsAnswer;
    if (this.busy || this.running.length > 0 || delayed || waiting) return 'running';
    const held = engine.queries.some((query) => query.awake && !this.isHalted(query.transition) && query.find());
    // A batch that has yet to wait, or a loan under way.
    if (engine.timers.next < Infinity) return 'running';
    return held || this.incidents.size > 0 ? 'stuck' : 'finished';
  }

  private restore(image: Image): void {
    const { marking } = this.engine;
    for (const place of this.model.places) {
      for (const [id, value, at] of image.tokensOf(place.id)) {
        const token = new Token(id, place, value, at, this.arrivals.tenureOf(place, value));
        if (token.tenure === 'borrowed') this.arrivals.borrowed.add(token);
        marking.add(token);
      }
    }
    const interrupted = this.firings.restore(image);
    const locked = new Set([...interrupted.flatMap((firing) => firing.taken), ...this.incidents.restore(image)]);
    for (const place of this.model.places) {
      for (const token of marking.stock(place).from(0)) if (!locked.has(token)) marking.unlock(token);
    }
    this.intake.restore(image);
    for (const firing of interrupted) {
      if (this.unrouted.has(firing.transition)) {
        refuse(
          `Transition '${firing.transition.name}' has running firings, and now uses a net that is not deployed. Deploy it first.`,
        );
      }
      this.firings.resume(firing);
    }
  }

  private sessionBegan(link: Link): void {
    this.lender.forget(link);
    this.borrower.forget(link);
    this.pressure.forget(link);
  }

  private received(link: Link, item: Message | Signal, current: boolean): void {
    const place = 'place' in item ? this.directory.place(item.place) : undefined;
    switch (item.is) {
      case 'put':
      case 'seed':
      case 'return':
        if (item.is === 'put') this.ledger.observe({ is: 'land', from: link.peer, tokens: item.tokens });
        for (const wire of item.tokens) {
          const token = this.arrivals.land(link, wire, item.is);
          if (token && item.is === 'put') this.pressure.landed(link, token.place);
        }
        break;
      case 'begin':
        this.founding.begin();
        break;
      case 'watch':
        if (place && (this.arrivals.isOutsider(link) ? place.output : place.lent)) this.lender.watch(link, place, item);
        break;
      case 'pass':
        this.lender.pass(link, item.watch);
        break;
      case 'unwatch':
        this.lender.unwatch(link, item.watch);
        break;
      case 'request':
        this.lender.request(link, item);
        break;
      case 'offer':
        this.borrower.offered(link, item);
        break;
      case 'grant':
        this.borrower.granted(link, item, current);
        break;
      case 'none':
        this.borrower.refused(link, item);
        break;
      case 'full':
      case 'room':
        if (place) this.pressure.heard(link, place, item.is === 'full');
        break;
    }
  }
}
