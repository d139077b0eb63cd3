/** The parts of a partition, and how they are put together from what is stored. Each keeps its own state. */
import { Engine } from '../engine/engine.js';
import { forEach, type Sliced } from '../engine/slices.js';
import { Token } from '../engine/token.js';
import { refuse } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { Model, PlaceModel, Value } from '../net/model.js';
import { Firings } from './firing/firings.js';
import { Pauses } from './firing/pauses.js';
import { Reruns } from './firing/reruns.js';
import { StartRule } from './firing/start-rule.js';
import { Borrower } from './loans/borrower.js';
import { Lender } from './loans/lender.js';
import { Watches } from './loans/watches.js';
import { listenerFor } from './message-handler.js';
import { Arrivals } from './messaging/arrivals.js';
import { Confirmations } from './messaging/confirmations.js';
import { Dispatch } from './messaging/dispatch.js';
import { Lanes } from './messaging/lanes.js';
import { Links } from './messaging/links.js';
import { Memory } from './messaging/memory.js';
import { Pressure } from './messaging/pressure.js';
import { ImportRouting } from './moves/import-routing.js';
import { Moves } from './moves/moves.js';
import { Claims } from './requests/claims.js';
import { Puts } from './requests/puts.js';
import { Directory, isKeyed, keyOf, Route } from './routing/directory.js';
import { importedNets } from './routing/imports.js';
import { Bootstrap } from './startup/bootstrap.js';
import { Migrator } from './startup/migrator.js';
import { Incidents } from './state/incidents.js';
import { Ledger, type Observer } from './state/ledger.js';
import { Load } from './state/load.js';
import { Measures } from './state/measures.js';
import { SuspendedTokens } from './state/suspended-tokens.js';
import type { DurableState } from './stored/durable-state.js';
import { Fact } from './stored/facts.js';
import { checkVersion } from './stored/records.js';
import { formatOf, layoutOf, type Member, type RoutingTable } from './stored/routing-table.js';
import { structureOf } from './stored/structure.js';

export interface PartitionOptions {
  readonly model: Model;
  readonly table: RoutingTable;
  readonly self: Member;
  /** The tables of imported nets, as far as they exist. */
  readonly imports?: readonly RoutingTable[];
  readonly limits: Limits;
  readonly random: () => number;
  readonly clockLead?: (() => number) | undefined;
  readonly observer?: Observer | undefined;
}

export class Parts {
  readonly model: Model;
  readonly epoch: number;
  readonly directory: Directory;
  readonly engine: Engine;
  readonly ledger: Ledger;
  readonly links: Links;
  readonly confirmations: Confirmations;
  readonly lanes: Lanes;
  readonly wings: SuspendedTokens;
  readonly pressure: Pressure;
  readonly dispatch: Dispatch;
  readonly incidents: Incidents;
  readonly load: Load;
  readonly measures: Measures;
  readonly firings: Firings;
  readonly arrivals: Arrivals;
  readonly founding: Bootstrap;
  readonly intake: Puts;
  readonly watches: Watches;
  readonly lender: Lender;
  readonly borrower: Borrower;
  readonly moves: Moves;
  readonly doors = new ImportRouting(this);
  readonly pauses: Pauses;
  readonly memory: Memory;
  readonly reruns: Reruns;
  readonly startRule: StartRule;
  readonly claims = new Claims(this);

  constructor(options: PartitionOptions, image: DurableState, now: number, logged: boolean) {
    const { model, table, self, limits, random, clockLead } = options;
    this.model = model;
    this.epoch = image.epoch + 1;
    // The log says how far this partition has followed the tables. A new one starts where the move does.
    const own = image.routes.get(model.name);
    const imported = importedNets(model).flatMap((net) => image.routes.get(net) ?? []);
    const directory = new Directory(model, self, [
      own ? new Route(own) : Route.settled(table.move?.from ?? layoutOf(table)),
      ...imported.map((stored) => new Route(stored)),
    ]);
    const home = directory.own.home.id === self.id;
    const engine = new Engine(model, { limits, home, clockLead, ownsKey: (key) => this.moves.holds(key) });
    engine.advance(now);
    const ledger = new Ledger(model, engine.marking, image, logged, options.observer);
    const links = new Links(ledger, model.name, this.epoch, limits.outboxBytes, listenerFor(this));
    [this.directory, this.engine, this.ledger, this.links] = [directory, engine, ledger, links];
    this.confirmations = new Confirmations(links, this.epoch);
    this.lanes = new Lanes(ledger, image);
    this.wings = new SuspendedTokens(engine.marking);
    this.pressure = new Pressure(model, engine, links, this.lanes);
    this.dispatch = new Dispatch(ledger, directory, links, this.lanes, this.pressure);
    this.incidents = new Incidents(ledger, directory);
    this.load = new Load(model, engine.marking, random);
    this.measures = new Measures(model, engine.marking);
    this.firings = new Firings(this, random);
    this.arrivals = new Arrivals(model, ledger, directory, this.incidents, this.dispatch, limits);
    this.founding = new Bootstrap(image.phase, this);
    this.intake = new Puts(this);
    this.watches = new Watches(engine, directory, links);
    engine.lacks = (bucket) => this.watches.lacks(bucket);
    this.lender = new Lender(engine, ledger, links);
    this.borrower = new Borrower(engine, self.id, links, this.watches, this.lender, this.arrivals, this.dispatch);
    this.moves = new Moves(this, image.move);
    this.pauses = new Pauses(this, image.pauses);
    this.memory = new Memory(this);
    this.reruns = new Reruns(this);
    this.startRule = new StartRule(this);
  }

  /** Takes everything over from the image, which is left empty. */
  *recover(options: PartitionOptions, image: DurableState): Sliced<void> {
    const { model, ledger, directory } = this;
    ledger.record([Fact.Epoch, this.epoch, structureOf(model)]);
    this.followFormat(options.table);
    this.links.restore(image);
    this.doors.resume();
    for (const known of options.imports ?? []) if (!directory.imported.has(known.net)) this.doors.learn(known);
    const migrator = new Migrator(this, image);
    yield* this.restoreTokens(image);
    yield* migrator.migrateHeld();
    yield* this.restoreHolders(image);
    this.moves.resume();
    yield* migrator.migrateRest();
    yield* this.founding.resume(image.initial);
    this.memory.recovered();
    image.clear();
  }

  followFormat(table: RoutingTable): void {
    const format = formatOf(table);
    checkVersion(format, `Net '${table.net}'`);
    if (format <= this.ledger.format) return;
    this.ledger.raiseFormat(format);
    this.founding.logInitial();
  }

  private *restoreTokens(image: DurableState): Sliced<void> {
    for (const place of this.model.places) {
      yield* forEach(image.takeTokensOf(place.id), ([id, value, at]) => {
        const token = new Token(id, place, value, at, this.isOwn(place, value) ? 'own' : 'borrowed');
        if (token.tenure === 'borrowed') this.arrivals.borrowed.add(token);
        this.engine.marking.add(token);
      });
    }
  }

  /** Restores the firings and incidents, and unlocks the tokens that none of them holds. */
  private *restoreHolders(image: DurableState): Sliced<void> {
    const { model, firings, moves } = this;
    const { marking } = this.engine;
    const interrupted = yield* firings.restore(image);
    const locked = new Set([...interrupted.flatMap((firing) => firing.taken), ...this.incidents.restore(image)]);
    for (const place of model.places) {
      yield* forEach(marking.stock(place).from(0), (token) => {
        if (locked.has(token)) return;
        const donor =
          token.tenure === 'own' && isKeyed(place) ? moves.awaitedFor(keyOf(place, token.value)) : undefined;
        marking.unlock(token, donor === undefined);
        if (donor !== undefined) this.wings.keep(token, donor);
      });
    }
    yield* this.intake.restore(image);
    const stranded = interrupted.find(({ transition }) => this.doors.unrouted.has(transition));
    if (stranded) {
      refuse(
        `Transition '${stranded.transition.name}' has running firings, and now uses a net that is not deployed. Deploy it first.`,
      );
    }
    firings.wake();
  }

  /** Tokens that have yet to be handed over are still this partition's. */
  private isOwn(place: PlaceModel, value: Value): boolean {
    const { directory } = this;
    if (directory.isOwn(place, value)) return true;
    if (!this.moves.giving || place.external) return false;
    return !isKeyed(place) || directory.route.donorOf(keyOf(place, value)) === directory.self.id;
  }
}
