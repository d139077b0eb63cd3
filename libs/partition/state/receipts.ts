import { prefixOf, START } from '../../engine/disk/keys.js';
import { BY_TIME } from '../../engine/disk/table-layout.js';
import type { TableChanges, TableReader, WrittenRows } from '../../engine/disk/written-rows.js';
import { Timers } from '../../engine/timers.js';
import type { Value } from '../../net/model.js';
import { type AnyFact, Fact, type StoredReceipt } from '../stored/facts.js';
import type { Ledger } from './ledger.js';

export const RECEIPT_BYTES = 450;
/** A checkpoint removes as many expired receipts as it adds, and this many more. */
const EXTRA_EXPIRIES = 10_000;

/**
 * The idempotency keys of puts from outside, each kept until it expires, so that a retry puts nothing twice. Once there
 * are many, checkpoints move them to disk.
 */
export class Receipts {
  private readonly byKey = new Map<string, StoredReceipt>();
  /** Apart from the engine's timers, since an expiry is no reason to wake an idle partition. */
  private expiries = new Timers();
  /** Those that a checkpoint is writing. */
  private captured: readonly StoredReceipt[] = [];

  constructor(
    private readonly ledger: Ledger,
    readonly rows: WrittenRows,
  ) {}

  get inMemory(): number {
    return this.byKey.size;
  }

  /** It counts those on disk that have expired, until a checkpoint removes them. */
  get size(): number {
    return this.byKey.size + (this.rows.table?.count ?? 0);
  }

  get hasExpiredRows(): boolean {
    return !this.expiredRows().next().done;
  }

  get(key: string): StoredReceipt | undefined {
    const known = this.byKey.get(key);
    if (known || !this.rows.table) return known;
    for (const listed of this.rows.scan(0, prefixOf(['key'], { key }), START, 1))
      if (listed.at > this.ledger.marking.now) return receiptOf(listed.read().value);
    return undefined;
  }

  /**
   * Removes those whose keys are leaving, and gives each as its new owner is to keep it. It gives undefined for each that
   * stays, so that the caller can pause. Those on disk come last, since a checkpoint may move others there meanwhile.
   */
  *depart(leaves: (key: string) => boolean): Generator<StoredReceipt | undefined> {
    this.expire();
    for (const receipt of this.byKey.values())
      yield leaves(receipt.key) && this.byKey.delete(receipt.key) ? { ...receipt, peers: [] } : undefined;
    // No fact says that one on disk has left, so it stays there until it expires. A retry never asks for it here.
    for (let from = 0; from <= this.rows.through; ) {
      const page = this.rows.page(from);
      from = (page.at(-1)?.id ?? Infinity) + 1;
      for (const { value, at } of page) {
        const receipt = receiptOf(value);
        yield at > this.ledger.marking.now && leaves(receipt.key) ? { ...receipt, peers: [] } : undefined;
      }
    }
  }

  add(receipts: readonly StoredReceipt[]): void {
    for (const receipt of receipts) {
      this.restore(receipt);
      this.ledger.record([Fact.Receipt, receipt]);
    }
  }

  /** For one that is in the log already. */
  restore(receipt: StoredReceipt): void {
    const { key, until } = receipt;
    this.byKey.set(key, receipt);
    this.expiries.at(until, () => this.byKey.get(key)?.until === until && this.byKey.delete(key));
  }

  expire(): void {
    this.expiries.advance(this.ledger.marking.now);
  }

  snapshot(): Iterable<AnyFact> {
    const receipts = [...this.byKey.values()];
    return (function* () {
      for (const receipt of receipts) yield [Fact.Receipt, receipt];
    })();
  }

  changes(): TableChanges {
    this.captured = [...this.byKey.values()];
    const removed: number[] = [];
    for (const id of this.expiredRows()) if (removed.push(id) >= this.captured.length + EXTRA_EXPIRIES) break;
    const added = this.captured.map((each, i) => ({
      id: this.rows.through + 1 + i,
      value: { ...each },
      at: each.until,
    }));
    return { added, removed };
  }

  written(table: TableReader, through: number, stamp: number): void {
    this.rows.written(table, through, stamp);
    for (const receipt of this.captured) if (this.byKey.get(receipt.key) === receipt) this.byKey.delete(receipt.key);
    this.captured = [];
    this.expiries = new Timers();
    for (const receipt of this.byKey.values()) this.restore(receipt);
  }

  private *expiredRows(): Generator<number> {
    for (const { id, at } of this.rows.scan(BY_TIME, '', START)) {
      if (at > this.ledger.marking.now) return;
      yield id;
    }
  }
}

export function receiptOf(value: Value): StoredReceipt {
  return value as unknown as StoredReceipt;
}
