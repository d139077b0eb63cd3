import type { Row } from '../../engine/disk/written-rows.js';
import type { Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import type { EffectError } from '../../net/transition-types.js';
import { DiskState } from './disk-state.js';
import {
  type AnyFact,
  type Archiving,
  Fact,
  isOfClaim,
  type Phase,
  type Progress,
  type StoredBinding,
  type StoredIncident,
  type StoredInitial,
  type StoredLink,
  type StoredMove,
  type StoredPauses,
  type StoredReceipt,
  type StoredRoute,
} from './facts.js';
import { HISTORY } from './history.js';
import { RECEIPTS } from './manifest.js';
import type { Parcel, Share } from './parcel.js';
import { damaged, FIRST_FORMAT, unknownKind } from './records.js';
import type { Structure, TransitionStructure } from './structure.js';

export type StoredToken = [id: number, value: Value, at: number, origin: string | undefined];

type FactOf<Kind extends Fact> = Extract<AnyFact, readonly [Kind, ...unknown[]]>;

export interface StoredFiring {
  readonly transition: string;
  readonly binding: StoredBinding;
  readonly id: string | undefined;
  readonly crashes: number;
  readonly alone: boolean;
  readonly stopping: EffectError | undefined;
  readonly progress: Progress | undefined;
}

/** Keeps the tokens in place of a `DurableState`. Each method returns false if the fact refers to what is not there. */
export interface TokenKeeper {
  put(place: string, id: number, value: Value | number, at: number, origin?: string | null): boolean;
  remove(place: string, id: number): boolean;
}

/** A partition's durable state as plain data: the sum of its facts. Building it needs no net code. */
export class DurableState {
  /** How many owners the partition has had. */
  ownerEpoch = 0;
  format = FIRST_FORMAT;
  initial: StoredInitial | undefined;
  structure: Structure | undefined;
  phase: Phase = 'new';
  nextToken = 1;
  nextFiring = 1;
  /** Those that are not on disk. By place id, then token id, in order of arrival. */
  readonly tokens = new Map<string, Map<number, FactOf<Fact.Put>>>();
  readonly disk = new DiskState();
  /** While it is set, `tokens` is not kept up to date. */
  keeper: TokenKeeper | undefined;
  readonly archived = new Map<string, number>();
  /** Put since the last snapshot, and so perhaps not in the archive yet. */
  readonly archivings: Archiving[] = [];
  readonly firings = new Map<number, StoredFiring>();
  readonly fired = new Map<string, number>();
  readonly incidents = new Map<number, StoredIncident>();
  readonly links = new Map<string, StoredLink>();
  readonly outboxes = new Map<string, Map<number, Parcel>>();
  /** Those that are not on disk, each with the generation of the capture that follows it. */
  readonly receipts = new Map<string, readonly [receipt: StoredReceipt, stamp: number]>();
  /** By net. */
  readonly routes = new Map<string, StoredRoute>();
  move: StoredMove = { unturned: [], unhanded: [], giving: false, gone: false };
  readonly lanes = new Map<string, Share[]>();
  pauses: StoredPauses = { version: 0, pauses: [] };

  apply(facts: readonly AnyFact[], where: string): void {
    for (const fact of facts)
      if (!this.applyOne(fact, where)) throw damaged(`${where} contradicts the records before it`);
  }

  /** Returns something falsy if the fact refers to what is not there. */
  private applyOne(fact: AnyFact, where: string): unknown {
    switch (fact[0]) {
      case Fact.Epoch:
        this.ownerEpoch = fact[1];
        this.structure = fact[2];
        for (const { id } of this.structure.places) if (!this.tokens.has(id)) this.tokens.set(id, new Map());
        return true;
      case Fact.Counters:
        this.nextToken = fact[1];
        this.nextFiring = fact[2];
        return true;
      case Fact.Phase:
        this.phase = fact[1];
        return true;
      case Fact.Put:
        if (this.keeper) return this.keeper.put(this.placeId(fact[1]), fact[2], fact[3], fact[4], fact[5]);
        return this.tokens.get(this.placeId(fact[1]))?.set(fact[2], fact);
      case Fact.PlaceDelta:
        return this.change(fact);
      case Fact.Archive:
        this.archivings.push({ place: this.placeId(fact[1]), first: fact[2], count: fact[3], values: fact[4] });
        return this.archived.set(this.placeId(fact[1]), fact[2] + fact[3]);
      case Fact.History:
        this.archivings.push({ place: HISTORY, first: fact[1], count: 1, values: fact[2] });
        return this.archived.set(HISTORY, fact[1] + 1);
      case Fact.Archived:
        return this.archived.set(this.placeId(fact[1]), fact[2]);
      case Fact.Start: {
        const [, number, transition, binding, id, crashes = 1, alone = false, stopping, progress] = fact;
        return this.firings.set(number, {
          transition: this.transitionId(transition),
          binding,
          id,
          crashes,
          alone,
          stopping,
          progress,
        });
      }
      case Fact.Finish:
        return fact[1].every((number) => this.firings.delete(number));
      case Fact.Fired:
        return this.fired.set(this.transitionId(fact[1]), fact[2]);
      case Fact.Incident:
        return this.incidents.set(fact[1].id, revive(fact[1]));
      case Fact.Resolved:
        return this.incidents.delete(fact[1]);
      case Fact.Link:
        if (!this.outboxes.has(fact[1].peer)) this.outboxes.set(fact[1].peer, new Map());
        return this.links.set(fact[1].peer, fact[1]);
      case Fact.Sent:
        return this.outboxes.get(fact[1])?.set(fact[2].number, fact[2]);
      case Fact.Delivered:
        return this.dropDelivered(fact[1], fact[2]);
      case Fact.Receipt:
        this.receipts.delete(fact[1].key);
        return this.receipts.set(fact[1].key, [fact[1], this.disk.generation]);
      case Fact.Route:
        return this.routes.set(fact[1].layout.net, fact[1]);
      case Fact.Move:
        this.move = fact[1];
        return true;
      case Fact.Aside:
        return this.lanes.get(fact[1])?.push(fact[2]) ?? this.lanes.set(fact[1], [fact[2]]);
      case Fact.Passed:
        return this.lanes.get(fact[1])?.splice(0, fact[2]).length === fact[2];
      case Fact.Pauses:
        this.pauses = fact[1];
        return true;
      case Fact.Migrated:
        this.disk.drop(fact[1]);
        return this.tokens.delete(fact[1]);
      case Fact.RemovedArchive:
        return this.archived.set(fact[1], fact[2]);
      case Fact.Format:
        this.format = fact[1];
        return true;
      case Fact.Initial:
        this.initial = fact[1];
        return true;
      case Fact.Capture:
        this.disk.captured(fact[1], fact[2]);
        return true;
      case Fact.Disk:
        this.disk.stored(fact[1]);
        this.dropWritten();
        return true;
      case Fact.Removed:
        return fact[2].every((id) => this.remove(fact[1], id));
      case Fact.Note:
        return true;
      default:
        throw unknownKind(where, 'a fact', (fact satisfies never)[0]);
    }
  }

  countOf(place: string): number {
    return this.disk.countOf(place) + (this.tokens.get(place)?.size ?? 0);
  }

  tokenOf(place: string, id: number): Row | undefined {
    const fact = this.tokens.get(place)?.get(id);
    return fact
      ? { id, value: revive(fact[3]), at: fact[4], origin: fact[5] ?? undefined }
      : this.disk.rowOf(place, id);
  }

  /** In order of arrival, and so those on disk first. */
  *tokensOf(place: string): Generator<StoredToken> {
    yield* this.writtenTokensOf(place);
    yield* this.loggedTokensOf(place);
  }

  *writtenTokensOf(place: string): Generator<StoredToken> {
    for (const listed of this.disk.rowsOf(place).from(0)) {
      const { id, value, at, origin } = listed.read();
      yield [id, value, at, origin];
    }
  }

  *loggedTokensOf(place: string): Generator<StoredToken> {
    for (const [, , id, value, at, origin] of this.tokens.get(place)?.values() ?? [])
      yield [id, revive(value), at, origin ?? undefined];
  }

  /** The tokens that firings and incidents hold, as place id and token id. */
  *held(): Generator<readonly [place: string, id: number]> {
    for (const { transition, binding } of this.firings.values()) {
      for (const [slot, [kind, place]] of this.arcsOf(transition).entries())
        if (kind === 'take') for (const id of [binding[slot]].flat()) yield [place, id as number];
    }
    for (const { tokens } of this.incidents.values()) yield* tokens;
  }

  /** The disk places that the structure no longer has, and whose migration has yet to end. */
  get unfinishedMigrations(): string[] {
    const isKnown = (place: string) => place === RECEIPTS || this.structure?.places.some(({ id }) => id === place);
    return this.disk.manifest.tables
      .map(({ place }) => place)
      .filter((place) => !isKnown(place) && this.countOf(place) > 0);
  }

  /** As they were when the last owner ran. Those that bind tokens come first, by slot. */
  arcsOf(transition: string): TransitionStructure['arcs'] {
    return this.structure?.transitions.find(({ id }) => id === transition)?.arcs ?? [];
  }

  /** As `loggedTokensOf`, but forgets each, so that this state and the marking that is built from it do not both fill the heap. */
  *takeTokensOf(place: string): Generator<StoredToken> {
    for (const token of this.loggedTokensOf(place)) {
      this.tokens.get(place)?.delete(token[0]);
      yield token;
    }
  }

  /** Lets go of all that can be large, once a partition has been built from it. */
  clear(): void {
    for (const map of [this.tokens, this.firings, this.incidents, this.outboxes, this.receipts, this.lanes])
      map.clear();
    this.archivings.length = 0;
    this.disk.vanished = [];
  }

  private change([, place, ids, values, ats, removed, origins]: FactOf<Fact.PlaceDelta>): boolean {
    const { id: placeId = '', tested } = this.structure?.places[place] ?? {};
    const { keeper } = this;
    if (keeper) {
      const put = (id: number, i: number) =>
        keeper.put(placeId, id, values[i] as Value | number, ats[i] as number, origins?.[i]);
      return ids.every(put) && removed.every((id) => keeper.remove(placeId, id));
    }
    const tokens = this.tokens.get(placeId);
    const put = (id: number, i: number) => {
      const given = values[i];
      const value = typeof given === 'number' ? tokens?.get(given)?.[3] : given;
      return value && tokens?.set(id, [Fact.Put, place, id, value, ats[i] as number, origins?.[i]]);
    };
    return ids.every(put) && removed.every((id) => this.remove(placeId, id, tested));
  }

  private remove(place: string, id: number, isTested = false): boolean {
    const tokens = this.tokens.get(place);
    const value = isTested && tokens?.get(id)?.[3];
    if (value) this.disk.vanish(place, value);
    return this.disk.remove(place, id, tokens?.delete(id) === true);
  }

  /** Forgets the tokens and receipts that the manifest has. */
  private dropWritten(): void {
    const { tables, generation } = this.disk.manifest;
    for (const { place, through } of tables) {
      const tokens = this.tokens.get(place);
      for (const id of tokens?.keys() ?? []) if (id <= through) tokens?.delete(id);
    }
    if (!this.disk.tableOf(RECEIPTS)) return;
    for (const [key, [receipt, stamp]] of this.receipts)
      if (stamp <= generation && !isOfClaim(receipt)) this.receipts.delete(key);
  }

  private dropDelivered(peer: string, through: number): boolean {
    const outbox = this.outboxes.get(peer);
    for (const number of outbox?.keys() ?? []) {
      if (number > through) break;
      outbox?.delete(number);
    }
    return outbox !== undefined;
  }

  private placeId(index: number): string {
    return this.structure?.places[index]?.id ?? '';
  }

  private transitionId(index: number): string {
    return this.structure?.transitions[index]?.id ?? '';
  }
}
