import { unhandled } from '../net/errors.js';
import type { Loans } from './loans/loans.js';
import type { Link } from './messaging/link.js';
import type { Memory } from './messaging/memory.js';
import type { Signal } from './messaging/messages.js';
import type { Pressure } from './messaging/pressure.js';
import type { Directory } from './routing/directory.js';

/** Hands each signal from a peer to the part that it is for. */
export class SignalHandler {
  constructor(
    private readonly directory: Directory,
    private readonly loans: Loans,
    private readonly pressure: Pressure,
    private readonly memory: Memory,
  ) {}

  /** Every part that keeps something from a signal must forget it here. */
  sessionEnded(link: Link): void {
    this.loans.forget(link);
    this.pressure.forget(link);
    this.memory.heard(link, 0);
  }

  handle(link: Link, signal: Signal): unknown {
    const { directory, loans, pressure, memory } = this;
    const { lender, borrower } = loans;
    // Undefined too for a place that only the peer's code has, as during a rolling upgrade.
    const place = 'place' in signal ? directory.place(signal.place) : undefined;
    switch (signal.is) {
      case 'hello':
        return memory.greeted(link);
      case 'watch': {
        // Another net may borrow only from outputs (S12).
        const mayBorrow = link.stored.net === directory.own.layout.net ? place?.lent : place?.output;
        return place && mayBorrow && lender.watch(link, place, signal);
      }
      case 'pass':
        return lender.pass(link, signal.watch);
      case 'unwatch':
        return lender.unwatch(link, signal.watch);
      case 'request':
        return lender.request(link, signal);
      case 'offer':
        return loans.offered(link, signal);
      case 'none':
        return borrower.refused(link, signal);
      case 'fetch':
        return loans.supplier.asked(link, signal);
      case 'declined':
        return loans.fetcher.declined(link, signal);
      case 'full':
      case 'room':
        return place && pressure.heard(link, place, signal.is === 'full');
      case 'crowded':
        return pressure.heardCrowded(link, signal.crowded);
      case 'memory':
        return memory.heard(link, signal.percent);
      default:
        return unhandled(signal);
    }
  }
}
