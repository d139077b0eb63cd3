import type { Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import type { EffectError } from '../../net/transition-types.js';
import {
  type AnyFact,
  type Archiving,
  Fact,
  type Phase,
  type StoredBinding,
  type StoredIncident,
  type StoredInitial,
  type StoredLink,
  type StoredMove,
  type StoredPauses,
  type StoredReceipt,
  type StoredRoute,
} from './facts.js';
import type { Parcel, Share } from './parcel.js';
import { damaged, FIRST_FORMAT, unknownKind } from './records.js';
import type { Structure, TransitionStructure } from './structure.js';

type FactOf<Kind extends Fact> = Extract<AnyFact, readonly [Kind, ...unknown[]]>;

export interface StoredFiring {
  readonly transition: string;
  readonly binding: StoredBinding;
  readonly id: string | undefined;
  readonly crashes: number;
  readonly alone: boolean;
  readonly stopping: EffectError | undefined;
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
  /** By place id, then token id, in order of arrival. */
  readonly tokens = new Map<string, Map<number, FactOf<Fact.Put>>>();
  readonly archived = new Map<string, number>();
  /** Put since the last snapshot, and so perhaps not in the archive yet. */
  readonly archivings: Archiving[] = [];
  readonly firings = new Map<number, StoredFiring>();
  readonly fired = new Map<string, number>();
  readonly incidents = new Map<number, StoredIncident>();
  readonly links = new Map<string, StoredLink>();
  readonly outboxes = new Map<string, Map<number, Parcel>>();
  readonly receipts = new Map<string, StoredReceipt>();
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
        return this.tokens.get(this.placeId(fact[1]))?.set(fact[2], fact);
      case Fact.PlaceDelta:
        return this.change(fact);
      case Fact.Archive:
        this.archivings.push({ place: this.placeId(fact[1]), first: fact[2], count: fact[3], values: fact[4] });
        return this.archived.set(this.placeId(fact[1]), fact[2] + fact[3]);
      case Fact.Archived:
        return this.archived.set(this.placeId(fact[1]), fact[2]);
      case Fact.Start: {
        const [, number, transition, binding, id, crashes = 1, alone = false, stopping] = fact;
        return this.firings.set(number, {
          transition: this.transitionId(transition),
          binding,
          id,
          crashes,
          alone,
          stopping,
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
        return this.receipts.set(fact[1].key, fact[1]);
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
        return this.tokens.delete(fact[1]);
      case Fact.RemovedArchive:
        return this.archived.set(fact[1], fact[2]);
      case Fact.Format:
        this.format = fact[1];
        return true;
      case Fact.Initial:
        this.initial = fact[1];
        return true;
      case Fact.Note:
        return true;
      default:
        throw unknownKind(where, 'a fact', (fact satisfies never)[0]);
    }
  }

  *tokensOf(place: string): Generator<[id: number, value: Value, at: number]> {
    for (const [, , id, value, at] of this.tokens.get(place)?.values() ?? []) yield [id, revive(value), at];
  }

  /** As they were when the last owner ran. Those that bind tokens come first, by slot. */
  arcsOf(transition: string): TransitionStructure['arcs'] {
    return this.structure?.transitions.find(({ id }) => id === transition)?.arcs ?? [];
  }

  /** As `tokensOf`, but forgets each, so that this state and the marking that is built from it do not both fill the heap. */
  *takeTokensOf(place: string): Generator<[id: number, value: Value, at: number]> {
    for (const token of this.tokensOf(place)) {
      this.tokens.get(place)?.delete(token[0]);
      yield token;
    }
  }

  /** Lets go of all that can be large, once a partition has been built from it. */
  clear(): void {
    for (const map of [this.tokens, this.firings, this.incidents, this.outboxes, this.receipts, this.lanes])
      map.clear();
    this.archivings.length = 0;
  }

  private change([, place, ids, values, ats, removed]: FactOf<Fact.PlaceDelta>): boolean {
    const tokens = this.tokens.get(this.placeId(place));
    const put = (id: number, i: number) => {
      const given = values[i];
      const value = typeof given === 'number' ? tokens?.get(given)?.[3] : given;
      return value && tokens?.set(id, [Fact.Put, place, id, value, ats[i] as number]);
    };
    return ids.every(put) && removed.every((id) => tokens?.delete(id));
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
