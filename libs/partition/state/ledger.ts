import type { Marking } from '../../engine/marking.js';
import { isToken } from '../../engine/stock.js';
import { NOT_RESIDENT, type Tenure, Token } from '../../engine/token.js';
import { invariant } from '../../net/errors.js';
import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Produced } from '../../net/outputs.js';
import type { Placing } from '../../net/tokens/colour.js';
import type { Result } from '../../net/transition-types.js';
import { encode } from '../stored/codec.js';
import type { DurableState } from '../stored/durable-state.js';
import { type AnyFact, allows, Fact, type Phase } from '../stored/facts.js';
import { ifAny } from '../stored/origin.js';
import type { WireToken } from '../stored/parcel.js';
import { PlaceDelta } from './place-delta.js';
import { Work } from './work.js';

/** A step of the net, as the rules in `docs/semantics.md` know it. */
export type Happening =
  /** `fault` is a binding at which a guard or count threw. */
  | {
      readonly is: 'start' | 'fault';
      readonly firing: string;
      readonly transition: TransitionModel;
      readonly bound: readonly (Token | readonly Token[])[];
      readonly fault: string | undefined;
    }
  | {
      readonly is: 'finish';
      readonly firing: string;
      readonly result: Result<unknown> | undefined;
      readonly produced: Produced;
    }
  /** A firing whose outputs failed, or whose effect is blamed for crashing the process. That one has no result. */
  | {
      readonly is: 'incident';
      readonly firing: string;
      readonly result: Result<unknown> | undefined;
      readonly fault: string;
    }
  /** An update arc has replaced a key's token (S19). */
  | { readonly is: 'update'; readonly place: PlaceModel; readonly from: Value; readonly to: Value }
  /** A firing has begun or ended a wait between two tries (S21). */
  | { readonly is: 'wait'; readonly firing: string; readonly isWaiting: boolean }
  /** These two are a firing's changes beside its arcs: for its parts, and to its ticket. */
  | { readonly is: 'put'; readonly placings: readonly Placing[] }
  | { readonly is: 'drop'; readonly token: Token }
  | { readonly is: 'seed'; readonly tokens: readonly WireToken[] }
  | { readonly is: 'accept'; readonly key: string | undefined; readonly tokens: readonly WireToken[] }
  /** Puts reach their places, at once or after their time in transit. */
  | { readonly is: 'land'; readonly tokens: readonly WireToken[] };

/** What it returns is logged as a note in the same batch, so a checker can tell what was committed. */
export type Observer = (happening: Happening, now: number) => unknown;

/** Every lasting change to the marking goes through here, which also records it as facts. So the log always agrees with the marking. */
export class Ledger {
  work: Work;
  /** The stored format that this partition may use. */
  format: number;
  phase: Phase;
  nextToken: number;
  nextFiring: number;
  /** By place index: how many tokens this partition has archived. */
  readonly archived: number[];
  /** By place index: what this step has put to archives. */
  private readonly archiving: Value[][];
  /** By place index. */
  private readonly deltas: readonly PlaceDelta[];
  /** The counts of archives that the code no longer has. */
  private readonly removedArchives: readonly AnyFact[];

  constructor(
    private readonly model: Model,
    readonly marking: Marking,
    durable: DurableState,
    private readonly logged: boolean,
    readonly observer: Observer | undefined,
  ) {
    this.work = new Work(logged);
    this.format = durable.format;
    this.phase = durable.phase;
    this.nextToken = durable.nextToken;
    this.nextFiring = durable.nextFiring;
    this.archived = model.places.map((place) => durable.archived.get(place.id) ?? 0);
    this.archiving = model.places.map(() => []);
    this.deltas = model.places.map(({ index, disk }) => new PlaceDelta(index, disk));
    const gone = [...durable.archived].filter(([id]) => !model.places.some((place) => place.id === id));
    this.removedArchives = gone.map(([id, count]) => [Fact.RemovedArchive, id, count]);
  }

  record(fact: AnyFact): void {
    invariant(this.mayRecord(fact[0]), "a fact is logged only once the net's format allows its kind");
    this.work.facts?.push(fact);
  }

  mayRecord(kind: Fact): boolean {
    return allows(this.format, kind);
  }

  enter(phase: Phase): void {
    this.phase = phase;
    this.record([Fact.Phase, phase]);
  }

  /** For when the routing table allows this format. */
  raiseFormat(format: number): void {
    this.format = format;
    this.record([Fact.Format, format]);
  }

  /** For the operator's log. */
  warn(message: string): void {
    this.work.warnings.push(message);
  }

  observe(happening: Happening): void {
    const note = this.observer?.(happening, this.marking.now);
    if (note !== undefined) this.record([Fact.Note, note]);
  }

  /** Returns nothing if the token went to an archive, or was absorbed by an equal one in a `unique` place (S6). */
  put(place: PlaceModel, value: Value, at: number, tenure: Tenure = 'own', origin?: string): Token | undefined {
    if (place.archive && tenure === 'own') {
      this.archiving[place.index]?.push(value);
      return undefined;
    }
    if (this.marking.absorbs(place, value)) return undefined;
    const token = this.putLocked(place, value, at, tenure, origin);
    this.marking.unlock(token);
    return token;
  }

  putLocked(place: PlaceModel, value: Value, at: number, tenure: Tenure, origin?: string): Token {
    const token = new Token(this.nextToken++, place, value, at, tenure, origin);
    if (this.logged) this.deltas[place.index]?.put(token);
    this.marking.add(token);
    return token;
  }

  remove(token: Token): void {
    invariant(
      token.state !== 'gone' && token.position !== NOT_RESIDENT && token.tenure !== 'copy',
      'only a token that is present and in memory is removed',
    );
    if (this.logged) this.deltas[token.place.index]?.remove(token);
    this.marking.remove(token);
  }

  /** How many tokens this partition has put to the archive, this step's included. */
  archivedCount({ index }: PlaceModel): number {
    return (this.archived[index] as number) + (this.archiving[index]?.length ?? 0);
  }

  /** Ends a step, and returns all that it has done. */
  seal(): Work {
    const { work } = this;
    for (const delta of this.deltas) {
      const fact = delta.seal();
      if (fact) this.record(fact);
    }
    for (const place of this.model.places) {
      const count = this.archiving[place.index]?.length;
      if (!count) continue;
      const first = this.archived[place.index] as number;
      const values = encode(this.archiving[place.index]);
      this.archived[place.index] = first + count;
      this.archiving[place.index] = [];
      this.record([Fact.Archive, place.index, first, count, values]);
      work.archivings.push({ place: place.id, first, count, values });
    }
    if (work.facts?.length) this.record([Fact.Counters, this.nextToken, this.nextFiring]);
    work.format = this.format;
    this.work = new Work(this.logged);
    return work;
  }

  /** With these places' tokens as they are now. They become facts only as the caller asks for them, which may be much later. */
  snapshot(places: readonly PlaceModel[]): Iterable<AnyFact> {
    const small: AnyFact[] = [[Fact.Counters, this.nextToken, this.nextFiring], ...this.removedArchives];
    if (this.mayRecord(Fact.Format)) small.push([Fact.Format, this.format]);
    for (const [place, count] of this.archived.entries()) if (count > 0) small.push([Fact.Archived, place, count]);
    const stocks = places.map((place) => this.marking.stock(place).freeze());
    return (function* () {
      yield* small;
      for (const tokens of stocks) {
        for (const token of tokens)
          if (isToken(token))
            yield [Fact.Put, token.place.index, token.id, token.value, token.at, ...ifAny(token.origin)];
      }
    })();
  }
}
