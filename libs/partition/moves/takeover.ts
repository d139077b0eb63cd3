/** The new owner's side of a move: it keeps what arrives out of sight until the old owner has sent the last of it. */
import type { Token } from '../../engine/token.js';
import { nameInId } from '../../net/compile.js';
import { isKeyed } from '../directory.js';
import type { Link } from '../links.js';
import type { Message, Named, WireToken } from '../messages.js';
import type { Parts } from '../parts.js';
import { shapeOf } from '../stored/structure.js';

export class Takeover {
  /** Tokens received since this owner started. */
  received = 0;

  constructor(private readonly parts: Parts) {}

  cargo(donor: Link, { tokens }: Named<Message, 'cargo'>): void {
    const { ledger, wings } = this.parts;
    for (const token of this.receive(tokens)) {
      ledger.marking.unlock(token, !isKeyed(token.place));
      if (isKeyed(token.place)) wings.keep(token, donor.peer);
    }
  }

  /** An interrupted firing runs again here, under the same idempotency key (S9). */
  firing({ id, transition: name, shape, key, binding, ids, tokens }: Named<Message, 'firing'>): void {
    const { model, firings, incidents, ledger } = this.parts;
    const transition = model.transitions.find((each) => each.id === name);
    const taken = this.receive(tokens);
    if (transition && shapeOf(transition) === shape && taken.length === tokens.length) {
      firings.adopt(id, transition, binding, new Map(taken.map((token, i) => [ids[i] as number, token])));
    } else if (taken.length > 0) {
      const message = `A firing of '${nameInId(name)}' has moved here, where the net's code has no such transition.`;
      incidents.adopt({ transition: name, key, message, at: ledger.marking.now, strays: [] }, taken);
    }
  }

  incident({ incident, tokens }: Named<Message, 'incident'>): void {
    this.parts.incidents.adopt(incident, this.receive(tokens));
  }

  private receive(tokens: readonly WireToken[]): Token[] {
    const { arrivals } = this.parts;
    this.received += tokens.length;
    return arrivals.admit(tokens).map((wire) => arrivals.receive(wire, true) as Token);
  }
}
