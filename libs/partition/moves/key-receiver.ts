/** The new owner's side of a move: it keeps what arrives from firing until the old owner has sent the last of it. */

import type { Token } from '../../engine/token.js';
import { nameInId } from '../../net/compile/compile.js';
import { invariant } from '../../net/errors.js';
import type { Model } from '../../net/model.js';
import type { InterruptedFirings } from '../firing/interrupted-firings.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { Link } from '../messaging/link.js';
import type { Message, Named } from '../messaging/messages.js';
import { isKeyed } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { SuspendedTokens } from '../state/suspended-tokens.js';
import type { WireToken } from '../stored/parcel.js';
import { shapeOf } from '../stored/structure.js';

export class KeyReceiver {
  /** Tokens that this owner has received in this move. */
  received = 0;

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly ownership: Ownership,
    private readonly suspended: SuspendedTokens,
    private readonly incidents: Incidents,
    private readonly arrivals: Arrivals,
    private readonly interrupted: InterruptedFirings,
  ) {}

  cargo(donor: Link, { tokens }: Named<Message, 'cargo'>): void {
    const { ownership, suspended, arrivals } = this;
    invariant(ownership.awaitedDonors.has(donor.peer), "keys arrive between their old owner's `turn` and its `handed`");
    this.received += tokens.length;
    for (const token of this.receive(arrivals.rerouteMigrated(tokens))) {
      suspended.unlock(token, isKeyed(token.place) ? donor.peer : undefined);
    }
  }

  /** An interrupted firing runs again here, under the same idempotency key (S9). */
  firing(moved: Named<Message, 'firing'>): void {
    const { transition: name, shape, key, ids, tokens } = moved;
    const { model, interrupted, incidents, ledger } = this;
    const transition = model.transitions.find((each) => each.id === name);
    const { taken, strays } = this.receiveHeld(tokens);
    if (transition && shapeOf(transition) === shape && taken.length === tokens.length) {
      interrupted.adopt(moved, transition, new Map(taken.map((token, i) => [ids[i] as number, token])));
    } else if (taken.length + strays.length > 0) {
      const message = `A firing of '${nameInId(name)}' has moved here, where the net's code has no such transition.`;
      incidents.adopt({ transition: name, key, message, at: ledger.marking.now, strays }, taken);
    }
  }

  incident({ incident, tokens }: Named<Message, 'incident'>): void {
    const { taken, strays } = this.receiveHeld(tokens);
    this.incidents.adopt({ ...incident, strays: [...incident.strays, ...strays] }, taken);
  }

  /** The old owner has sent everything. `resumed` is called once all the tokens can be found by the search. */
  complete(donor: Link, resumed: () => void): void {
    this.interrupted.resume();
    this.suspended.resume(donor.peer, resumed);
  }

  /** Tokens of a place that has a migration become strays, which are converted when an operator releases them. */
  private receiveHeld(tokens: readonly WireToken[]) {
    const isOld = ([place]: WireToken) => this.model.migrations.has(place);
    this.received += tokens.length;
    return {
      taken: this.receive(tokens.filter((wire) => !isOld(wire))),
      strays: tokens.filter(isOld).map(([place, value, at]) => [place, 0, value, at] as const),
    };
  }

  private receive(tokens: readonly WireToken[]): Token[] {
    const { arrivals } = this;
    return arrivals.admit(tokens).map((wire) => arrivals.receive(wire, true) as Token);
  }
}
