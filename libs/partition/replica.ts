/**
 * A partition's tokens in a built engine, with nothing that fires. A new owner makes one from the stored state. A standby
 * makes it early and keeps it up to date from the log, so that taking over does not depend on the number of tokens.
 */

import { captureProgress, type ProgressUpdate, progressSaved, resumeProgress } from '../engine/disk/progress.js';
import { Engine } from '../engine/engine.js';
import { forEach, type Sliced } from '../engine/slices.js';
import { Token } from '../engine/token.js';
import type { Limits } from '../net/limits.js';
import type { Model, PlaceModel, Value } from '../net/model.js';
import { revive } from '../net/tokens/plain.js';
import { Cancellations } from './firing/cancellations.js';
import { Directory, Route } from './routing/directory.js';
import { importedNets } from './routing/imports.js';
import { Ownership } from './routing/ownership.js';
import { cacheBytesOf } from './state/checkpoints.js';
import type { DurableState, TokenKeeper } from './stored/durable-state.js';
import { allows, Fact } from './stored/facts.js';
import type { LocalTables } from './stored/manifest.js';
import { layoutOf, type Member, type RoutingTable } from './stored/routing-table.js';
import { fitsColour } from './upgrade/survey.js';

export interface ReplicaOptions {
  readonly model: Model;
  readonly table: RoutingTable;
  readonly self: Member;
  readonly limits: Limits;
  /** Whether there is a local copy. If not, every token stays in memory. */
  readonly hasDisk?: boolean;
  readonly clockLead?: (() => number) | undefined;
}

export class Replica implements TokenKeeper {
  readonly engine: Engine;
  readonly hasDisk: boolean;
  readonly cancellations: Cancellations;
  /** Tokens that are here on loan. */
  readonly borrowed = new Set<Token>();
  /** Set once the log has brought a token that this code's colour does not accept. */
  hasMisfit = false;
  private readonly ownership: Ownership;
  private readonly places: ReadonlyMap<string, PlaceModel>;
  private locked = new Set<Token>();

  /** It takes the tokens out of `durable`, so that the heap never holds them twice. */
  static *build(options: ReplicaOptions, durable: DurableState, now: number): Sliced<Replica> {
    const replica = new Replica(options, durable, now);
    yield* replica.openTables();
    for (const place of options.model.places) {
      // A place that has been on disk until now comes into memory.
      for (const tokens of [place.disk ? [] : durable.writtenTokensOf(place.id), durable.takeTokensOf(place.id)])
        yield* forEach(tokens, (token) => replica.add(place, ...token));
    }
    return replica;
  }

  private constructor(
    options: ReplicaOptions,
    readonly durable: DurableState,
    now: number,
  ) {
    const { model, self, limits, clockLead, hasDisk = false } = options;
    this.hasDisk = hasDisk;
    const directory = new Directory(model, self, routesOf(options, durable));
    const home = directory.own.home.id === self.id;
    this.ownership = new Ownership(directory, durable.move);
    this.places = new Map(model.places.map((place) => [place.id, place]));
    this.engine = new Engine(model, {
      limits,
      now,
      home,
      clockLead,
      cacheBytes: hasDisk ? cacheBytesOf(limits) : undefined,
    });
    this.engine.ownsKey = (key) => this.ownership.holds(key);
    this.cancellations = new Cancellations(model, this.engine.marking);
  }

  put(placeId: string, id: number, given: Value | number, at: number, origin?: string | null): boolean {
    const place = this.places.get(placeId) as PlaceModel;
    const value = typeof given === 'number' ? this.engine.marking.find(place, given)?.value : revive(given);
    if (!value) return false;
    this.hasMisfit ||= typeof given !== 'number' && !place.external && !fitsColour(place, value);
    if (!this.hasMisfit) this.add(place, id, value, at, origin);
    return true;
  }

  remove(placeId: string, id: number): boolean {
    return this.hasMisfit || this.removeToken(this.places.get(placeId) as PlaceModel, id, this.durable.disk.generation);
  }

  /** Locks the tokens that the stored firings and incidents hold, and unlocks those that they held before. */
  *lockHeld(): Sliced<void> {
    const { marking } = this.engine;
    const before = this.locked;
    this.locked = new Set();
    yield* forEach(this.durable.held(), ([place, id]) => {
      const token = this.load(place, id);
      if (!token) return;
      marking.lock(token);
      this.locked.add(token);
      before.delete(token);
    });
    for (const token of before) if (token.state === 'locked') marking.unlock(token);
  }

  /**
   * Searches as an owner would, which parks the tokens that cannot fire. A new owner then need not look at those.
   * Returns whether it has more to read.
   */
  search(now: number): boolean {
    const { engine } = this;
    engine.advance(now);
    engine.pager?.beginStep();
    let unfinished = engine.pager?.behind === true;
    for (const query of unfinished ? [] : engine.queries)
      if (query.awake && !query.peek() && query.unfinished) unfinished = true;
    engine.sweep();
    // Until the format allows checkpoints, none would ever clear these.
    if (!allows(this.durable.format, Fact.Disk))
      for (const { rows } of engine.pager?.places ?? []) rows.removed.clear();
    return unfinished || engine.pager?.busy === true;
  }

  /** Whether a new owner could fire without first reading from disk. */
  get isReady(): boolean {
    return !this.engine.pager?.behind && !this.engine.isSearching;
  }

  /** Call it between two batches of the log, and await it. `save` must store the progress in the local copy. */
  async saveProgress(save: (update: ProgressUpdate) => Promise<void>): Promise<void> {
    const { pager } = this.engine;
    if (!pager) return;
    const update = captureProgress(pager, this.durable.nextToken);
    await save(update);
    progressSaved(pager, update);
  }

  /** The local copy has caught up with the manifest. */
  adopt(copy: LocalTables): void {
    const { disk: state } = this.durable;
    for (const disk of this.engine.pager?.places ?? []) {
      const table = state.tableOf(disk.place.id);
      if (table) disk.written(copy.table(table.number), table.through, state.manifest.generation);
    }
  }

  private *openTables(): Sliced<void> {
    const { pager } = this.engine;
    const state = this.durable.disk;
    if (!pager) return;
    pager.blocks.readSaved = (block) => state.copy?.block(block) ?? [];
    const tables = pager.places.flatMap((disk) => {
      const table = state.tableOf(disk.place.id);
      if (table && state.copy) disk.open(state.copy.table(table.number), table.through);
      return table ?? [];
    });
    const progress = tables.length > 0 ? state.copy?.progress() : undefined;
    resumeProgress(pager, progress, (progress?.generation ?? 0) < state.manifest.generation);
    for (const { place, rows } of pager.places) {
      yield* forEach(state.removalsOf(place.id), ([id, stamp]) =>
        id > rows.through ? rows.removed.set(id, stamp) : this.removeToken(place, id, stamp),
      );
    }
    yield* forEach(state.vanished.splice(0), ([id, value]) => {
      const place = this.places.get(id);
      if (place) pager.removed(place, value);
    });
    for (const { place, held } of tables) yield* forEach(held, (id) => this.load(place, id));
  }

  private add(place: PlaceModel, id: number, value: Value, at: number, origin?: string | null): void {
    const token = new Token(id, place, value, at, this.ownership.ownsStored(place, value) ? 'own' : 'borrowed', origin);
    if (token.tenure === 'borrowed') this.borrowed.add(token);
    this.engine.marking.add(token);
    this.engine.marking.unlock(token);
  }

  /** The local copy does not say whose a token is, so that is found out here. */
  private load(placeId: string, id: number): Token | undefined {
    const place = this.places.get(placeId);
    const token = place && this.engine.marking.find(place, id);
    if (token?.tenure !== 'own' || this.ownership.ownsStored(token.place, token.value)) return token;
    token.tenure = 'borrowed';
    this.borrowed.add(token);
    this.engine.marking.reindex(token);
    return token;
  }

  private removeToken(place: PlaceModel, id: number, stamp: number): boolean {
    const { marking } = this.engine;
    const disk = marking.diskOf(place);
    if (disk) disk.stamp = stamp;
    if (disk?.removeAbsent(id)) return true;
    const token = marking.find(place, id);
    if (!token) return false;
    marking.remove(token);
    this.borrowed.delete(token);
    return true;
  }
}

/** The log says how far this partition has followed the routing tables. A new partition starts where its move does. */
export function routesOf({ model, table }: ReplicaOptions, durable: DurableState): Route[] {
  const own = durable.routes.get(model.name);
  const imported = importedNets(model).flatMap((net) => durable.routes.get(net) ?? []);
  return [
    own ? new Route(own) : Route.of(table.move?.from ?? layoutOf(table)),
    ...imported.map((each) => new Route(each)),
  ];
}
