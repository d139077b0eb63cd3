/** Hands each message and signal from a peer to the part that it is for. */
import type { Link, LinkListener } from './messaging/links.js';
import type { Message, Signal } from './messaging/messages.js';
import type { Parts } from './parts.js';

export function listenerFor(parts: Parts): LinkListener {
  return {
    sessionEnded(link) {
      parts.lender.forget(link);
      parts.borrower.forget(link);
      parts.pressure.forget(link);
      parts.memory.heard(link, 0);
    },
    message: (link, message, current) => onMessage(parts, link, message, current),
    signal: (link, signal) => onSignal(parts, link, signal),
  };
}

function onMessage(parts: Parts, link: Link, message: Message, current: boolean): unknown {
  const { arrivals, dispatch, moves } = parts;
  switch (message.is) {
    case 'put':
    case 'return': {
      // Before its mark a peer routes by the old layout, and the keys that it names are still here.
      const unturned = moves.unturned.has(link.peer);
      const tokens = unturned ? arrivals.divert(message.tokens) : message.tokens;
      const share = { is: message.is, tokens: arrivals.admit(tokens, link, message.is === 'put') };
      if (share.is === 'put' && parts.founding.phase !== 'begun' && arrivals.isOutsider(link))
        return parts.founding.setAside(link, share);
      return unturned ? dispatch.land(share, { link }) : dispatch.relay(share, { link });
    }
    case 'seed':
      return dispatch.land({ is: 'return', tokens: arrivals.admit(arrivals.divert(message.tokens), link) }, {});
    case 'begin':
      return parts.founding.begin();
    case 'grant':
      return parts.borrower.granted(link, message, current);
    case 'confirm':
      return parts.doors.asked(link, message);
    case 'confirmed':
      return parts.confirmations.answered(link, message);
    case 'turn':
      return moves.marked(link, message);
    case 'cargo':
      return moves.takeover.cargo(link, message);
    case 'firing':
      return moves.takeover.firing(message);
    case 'incident':
      return moves.takeover.incident(message);
    case 'receipts':
      return parts.intake.adopt(message.receipts);
    case 'handed':
      return moves.handed(link);
    case 'pauses':
      return parts.pauses.heard(message);
    case 'farewell':
      return parts.links.farewell(link);
  }
}

function onSignal(parts: Parts, link: Link, signal: Signal): unknown {
  const { lender, borrower, pressure } = parts;
  const place = 'place' in signal ? parts.directory.place(signal.place) : undefined;
  switch (signal.is) {
    case 'watch':
      return (
        place && (parts.arrivals.isOutsider(link) ? place.output : place.lent) && lender.watch(link, place, signal)
      );
    case 'pass':
      return lender.pass(link, signal.watch);
    case 'unwatch':
      return lender.unwatch(link, signal.watch);
    case 'request':
      return lender.request(link, signal);
    case 'offer':
      return borrower.offered(link, signal);
    case 'none':
      return borrower.refused(link, signal);
    case 'full':
    case 'room':
      return place && pressure.heard(link, place, signal.is === 'full');
    case 'crowded':
      return pressure.heardCrowded(link, signal.crowded);
    case 'memory':
      return parts.memory.heard(link, signal.percent);
    case 'hello':
      return parts.memory.greeted(link);
  }
}
