/** Gathers a step's entries for the history, and logs them with the step's other facts. */
import type { PlaceModel, Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import { isScalar } from '../../net/tokens/colour.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { encode } from '../stored/codec.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import { type Batch, type Details, HISTORY, type KeptToken, type StoredEntry, termsOf } from '../stored/history.js';
import { makerIn } from '../stored/origin.js';
import type { Member } from '../stored/routing-table.js';
import type { Ledger } from './ledger.js';

/** A reader decodes whole batches, so they are small. */
const BATCH_TOKENS = 200;
/** Of an entry's further tokens only the keys are kept. */
export const MAX_VALUES = 100;
const MAX_CUT_TEXT = 256;

/** A token, or a placing. */
export interface Involved {
  readonly place: PlaceModel;
  readonly value: Value;
  readonly origin?: string | undefined;
}

export class History {
  /** How many entries this owner has made. */
  count = 0;
  private entries: StoredEntry[] = [];

  /** `batches` is how many the partition has logged. */
  constructor(
    private readonly self: Member,
    private readonly ledger: Ledger,
    private readonly limits: { readonly historyMs: number; readonly historyTokenBytes: number },
    public batches: number,
  ) {}

  get isOn(): boolean {
    return this.limits.historyMs > 0 && this.ledger.mayRecord(Fact.History);
  }

  /** For what is no firing. It shares their numbers, so that an id names one entry. */
  newId(): string {
    return `${this.self.id}-${this.ledger.nextFiring++}`;
  }

  add(
    id: string,
    {
      transition = null,
      outcome = null,
      tookMs = null,
    }: Partial<Pick<StoredEntry, 'transition' | 'outcome' | 'tookMs'>>,
    taken: readonly Involved[],
    put: readonly Involved[],
    details: Details | null,
  ): void {
    this.entries.push({
      id,
      transition,
      outcome,
      at: Math.floor(this.ledger.marking.now),
      tookMs,
      taken: taken.map((token, i) => this.kept(token, i, token.origin ? makerIn(token.origin) : null)),
      put: put.map((token, i) => {
        const same =
          taken.length > MAX_VALUES
            ? -1
            : taken.findIndex(({ place, value }) => value === token.value && place === token.place);
        return same < 0 ? this.kept(token, i, null) : same;
      }),
      details,
    });
  }

  /** What an operator or a consumer has done. */
  action(
    action: string,
    by: string | undefined,
    about: { transition?: string | undefined; key?: Scalar | undefined; tokens?: readonly Involved[] },
  ): void {
    if (!this.isOn) return;
    const { transition, key, tokens = [] } = about;
    const details: Details = { is: 'action', action, ...(by && { by }), ...(key !== undefined && { key }) };
    this.add(this.newId(), { transition }, tokens, [], details);
  }

  /** Ends a step. */
  seal(): void {
    const { ledger } = this;
    if (this.entries.length === 0) return;
    for (let from = 0, to = 0; from < this.entries.length; from = to) {
      for (let tokens = 0; tokens < BATCH_TOKENS && to < this.entries.length; to++) {
        const { taken, put } = this.entries[to] as StoredEntry;
        tokens += 1 + taken.length + put.length;
      }
      const entries = this.entries.slice(from, to);
      const values = encode([
        { partition: this.self.name, at: (entries[0] as StoredEntry).at, entries: encode(entries) } satisfies Batch,
      ]);
      ledger.record([Fact.History, this.batches, values]);
      ledger.work.archivings.push({ place: HISTORY, first: this.batches++, count: 1, values, terms: termsOf(entries) });
    }
    this.count += this.entries.length;
    this.entries = [];
  }

  *snapshot(): Generator<AnyFact> {
    if (this.batches > 0) yield [Fact.RemovedArchive, HISTORY, this.batches];
  }

  private kept({ place, value }: Involved, position: number, madeBy: string | null): KeptToken {
    const key = place.key === undefined ? null : (value[place.key] as Scalar);
    const isKept = place.history && position < MAX_VALUES;
    const isWhole = isKept && sizeOf(value) <= this.limits.historyTokenBytes;
    if (isWhole && !place.external) return madeBy ? [place.name, key, value, madeBy] : [place.name, key, value];
    const shown = isWhole
      ? value
      : { ...(isKept && this.cut(value)), ...(place.key !== undefined && { [place.key]: key }) };
    const token = [place.name, key, shown, madeBy, !isWhole] as const;
    return place.external ? [...token, place.net] : token;
  }

  /** Keeps the fields that hold scalars, with long strings shortened, for as long as there is room. */
  private cut(value: Value): Value {
    let room = this.limits.historyTokenBytes;
    const fields = Object.entries(value).flatMap(([field, item]) => {
      const isLong = typeof item === 'string' && item.length > MAX_CUT_TEXT;
      const short = isLong ? `${item.slice(0, MAX_CUT_TEXT).toWellFormed()}…` : item;
      if (!isScalar(short) || sizeOf(short) + field.length > room) return [];
      room -= sizeOf(short) + field.length;
      return [[field, short] as const];
    });
    return Object.fromEntries(fields);
  }
}
