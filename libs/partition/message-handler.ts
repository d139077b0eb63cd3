import { unhandled } from '../net/errors.js';
import type { Pauses } from './firing/pauses.js';
import type { Loans } from './loans/loans.js';
import type { Confirmations } from './messaging/confirmations.js';
import type { IncomingShares } from './messaging/incoming-shares.js';
import type { Link } from './messaging/link.js';
import type { Links } from './messaging/links.js';
import type { Message } from './messaging/messages.js';
import type { ImportRouting } from './moves/import-routing.js';
import type { KeyReceiver } from './moves/key-receiver.js';
import type { Moves } from './moves/moves.js';
import type { Bootstrap } from './startup/bootstrap.js';
import type { Receipts } from './state/receipts.js';

/** Hands each message from a peer to the part that it is for. */
export class MessageHandler {
  constructor(
    private readonly shares: IncomingShares,
    private readonly bootstrap: Bootstrap,
    private readonly loans: Loans,
    private readonly confirmations: Confirmations,
    private readonly importRouting: ImportRouting,
    private readonly moves: Moves,
    private readonly keyReceiver: KeyReceiver,
    private readonly receipts: Receipts,
    private readonly pauses: Pauses,
    private readonly links: Links,
  ) {}

  /** `current` is false for a message that was sent in an earlier session. */
  handle(link: Link, message: Message, current: boolean): unknown {
    switch (message.is) {
      case 'put':
      case 'return':
        return this.shares.receive(link, message);
      case 'seed':
        return this.shares.receiveSeed(link, message.tokens);
      case 'begin':
        return this.bootstrap.begin();
      case 'grant':
        return this.loans.granted(link, message, current);
      case 'confirm':
        return this.importRouting.asked(link, message);
      case 'confirmed':
        return this.confirmations.answered(link, message);
      case 'turn':
        // A partition that is being added has not begun. A mark shows that the rest of the net has.
        return this.moves.marked(link, message, () => this.bootstrap.hasBegun || this.bootstrap.begin());
      case 'cargo':
        return this.keyReceiver.cargo(link, message);
      case 'firing':
        return this.keyReceiver.firing(message);
      case 'incident':
        return this.keyReceiver.incident(message);
      case 'receipts':
        return this.receipts.add(message.receipts);
      case 'handed':
        return this.moves.handed(link);
      case 'pauses':
        return this.pauses.heard(message);
      case 'farewell':
        return this.links.farewell(link);
      default:
        return unhandled(message);
    }
  }
}
