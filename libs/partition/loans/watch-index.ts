import { keyOfFields, keyOfValues } from '../../engine/join-key.js';
import type { Token } from '../../engine/token.js';
import type { Where } from '../messaging/messages.js';
import type { Watcher } from './watcher.js';

/** The lendable tokens of one place that have certain values, and those who watch for them. */
export class Stall {
  readonly tokens = new Set<Token>();
  /** In the order in which they will be served. */
  readonly watches: Watcher[] = [];
  /** From when a watcher may have tokens that this partition has work for itself. */
  turnAt = 0;

  constructor(
    private readonly row: Map<unknown, Stall>,
    private readonly key: unknown,
  ) {}

  closeIfUnused(): void {
    if (this.tokens.size === 0 && this.watches.length === 0) this.row.delete(this.key);
  }
}

/** An index of one place on the fields that some watch names. It is made from the watch, so it needs no net code. */
export class Row {
  private readonly stalls = new Map<unknown, Stall>();

  constructor(
    private readonly fields: readonly string[],
    private readonly early: boolean,
  ) {}

  serves(where: Where, early: boolean): boolean {
    const { fields } = this;
    return early === this.early && where.length === fields.length && where.every(([field], i) => field === fields[i]);
  }

  stallFor(where: Where): Stall {
    return this.stallAt(keyOfValues(where.map(([, value]) => value)));
  }

  add(token: Token): Stall | undefined {
    if (token.state === 'delayed' && !this.early) return undefined;
    const stall = this.stallAt(keyOfFields(token.value, this.fields));
    stall.tokens.add(token);
    return stall;
  }

  delete(token: Token): Stall | undefined {
    const stall = this.stalls.get(keyOfFields(token.value, this.fields));
    if (stall?.tokens.delete(token)) stall.closeIfUnused();
    return stall;
  }

  watched(): Stall[] {
    return [...this.stalls.values()].filter((stall) => stall.watches.length > 0);
  }

  private stallAt(key: unknown): Stall {
    let stall = this.stalls.get(key);
    if (!stall) {
      stall = new Stall(this.stalls, key);
      this.stalls.set(key, stall);
    }
    return stall;
  }
}
