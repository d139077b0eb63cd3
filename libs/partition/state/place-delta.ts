import type { Token } from '../../engine/token.js';
import type { Value } from '../../net/model.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import { originsOf } from '../stored/origin.js';

/** What one step does to one place. A step is stored whole or not at all, so only its outcome is logged. */
export class PlaceDelta {
  private arrived: Token[] = [];
  /** For each of those: its value, or the id of an older token that had the same. */
  private values: (Value | number)[] = [];
  /** The ids of tokens that were there before the step. */
  private removed: number[] = [];
  private lastRemoved: Token | undefined = undefined;

  /** A disk place logs every value in full, since the token that had it may be on disk when the log is replayed. */
  constructor(
    private readonly place: number,
    private readonly isOnDisk = false,
  ) {}

  put(token: Token): void {
    this.arrived.push(token);
    // Most firings put some resource back unchanged. Its value is in the log already, so the old token's id will do.
    this.values.push(this.lastRemoved?.value === token.value ? this.lastRemoved.id : token.value);
  }

  remove(token: Token): void {
    // A token that arrived in this very step is just left out of the fact.
    if (token.id >= (this.arrived[0]?.id ?? Infinity)) return;
    this.removed.push(token.id);
    if (!this.isOnDisk) this.lastRemoved = token;
  }

  /** Ends the step. */
  seal(): AnyFact | undefined {
    const { arrived, removed } = this;
    if (arrived.length + removed.length === 0) return undefined;
    const values = this.values.filter((_, i) => arrived[i]?.state !== 'gone');
    const staying = values.length === arrived.length ? arrived : arrived.filter(({ state }) => state !== 'gone');
    this.arrived = [];
    this.values = [];
    this.removed = [];
    this.lastRemoved = undefined;
    if (staying.length + removed.length === 0) return undefined;
    return [
      Fact.PlaceDelta,
      this.place,
      staying.map(({ id }) => id),
      values,
      staying.map(({ at }) => at),
      removed,
      ...originsOf(staying),
    ];
  }
}
