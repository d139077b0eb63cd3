/** The new owner's side of a move: it keeps what arrives out of sight until the old owner has sent the last of it. */
import type { Token } from '../../engine/token.js';
import { nameInId } from '../../net/compile.js';
import type { Link } from '../messaging/links.js';
import type { Message, Named, WireToken } from '../messaging/messages.js';
import type { Parts } from '../parts.js';
import { isKeyed } from '../routing/directory.js';
import { shapeOf } from '../stored/structure.js';

export class KeyReceiver {
  /** Tokens received since this owner started. */
  received = 0;

  constructor(private readonly parts: Parts) {}

  cargo(donor: Link, { tokens }: Named<Message, 'cargo'>): void {
    const { ledger, wings, arrivals } = this.parts;
    this.received += tokens.length;
    for (const token of this.receive(arrivals.divert(tokens))) {
      ledger.marking.unlock(token, !isKeyed(token.place));
      if (isKeyed(token.place)) wings.keep(token, donor.peer);
    }
  }

  /** An interrupted firing runs again here, under the same idempotency key (S9). */
  firing({ id, transition: name, shape, key, binding, ids, tokens }: Named<Message, 'firing'>): void {
    const { model, firings, incidents, ledger } = this.parts;
    const transition = model.transitions.find((each) => each.id === name);
    const { taken, strays } = this.receiveHeld(tokens);
    if (transition && shapeOf(transition) === shape && taken.length === tokens.length) {
      firings.adopt(id, transition, binding, new Map(taken.map((token, i) => [ids[i] as number, token])));
    } else if (taken.length + strays.length > 0) {
      const message = `A firing of '${nameInId(name)}' has moved here, where the net's code has no such transition.`;
      incidents.adopt({ transition: name, key, message, at: ledger.marking.now, strays }, taken);
    }
  }

  incident({ incident, tokens }: Named<Message, 'incident'>): void {
    const { taken, strays } = this.receiveHeld(tokens);
    this.parts.incidents.adopt({ ...incident, strays: [...incident.strays, ...strays] }, taken);
  }

  /** Those of a place that has a migration are converted only once they are released, since they cannot stay locked. */
  private receiveHeld(tokens: readonly WireToken[]) {
    const isOld = ([place]: WireToken) => this.parts.model.migrations.has(place);
    this.received += tokens.length;
    return {
      taken: this.receive(tokens.filter((wire) => !isOld(wire))),
      strays: tokens.filter(isOld).map(([place, value, at]) => [place, 0, value, at] as const),
    };
  }

  private receive(tokens: readonly WireToken[]): Token[] {
    const { arrivals } = this.parts;
    return arrivals.admit(tokens).map((wire) => arrivals.receive(wire, true) as Token);
  }
}
