import { Timers } from '../../engine/timers.js';
import { type AnyFact, Fact, type StoredReceipt } from '../stored/facts.js';
import type { Ledger } from './ledger.js';

/** The idempotency keys of puts from outside, each kept until it expires, so that a retry puts nothing twice. */
export class Receipts {
  private readonly byKey = new Map<string, StoredReceipt>();
  /** Apart from the engine's timers, since an expiry is no reason to wake an idle partition. */
  private readonly expiries = new Timers();

  constructor(private readonly ledger: Ledger) {}

  get size(): number {
    return this.byKey.size;
  }

  get(key: string): StoredReceipt | undefined {
    return this.byKey.get(key);
  }

  /** A live view: it leaves out receipts that are removed before the caller comes to them. */
  all(): Iterable<StoredReceipt> {
    this.expire();
    return this.byKey.values();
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

  /** Removes one whose key is moving, and returns it as the new owner is to keep it. */
  depart(receipt: StoredReceipt): StoredReceipt {
    this.byKey.delete(receipt.key);
    return { ...receipt, peers: [] };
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
}
