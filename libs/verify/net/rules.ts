/** What a step does to the rest of the state: absorption (S6), transit (S7), cancellation, and what promises owe. */
import type { Model } from '../../net/model.js';
import type { Atoms, FiringAtom, Share, TokenAtom, TransitAtom } from './atoms.js';
import { Choice, type Choices } from './choices.js';
import type { State } from './state.js';

/** A step of a net: a start or an ending, or the arrival of the oldest put of a transit. */
export type Move = Choice | TransitAtom;

export class Rules {
  /** If given, it collects the tokens that land. */
  landed: TokenAtom[] | undefined = undefined;
  private readonly cancels: boolean;
  private readonly hasPromises: boolean;

  constructor(
    model: Model,
    private readonly state: State,
    private readonly atoms: Atoms,
    private readonly choices: Choices,
  ) {
    this.cancels = model.transitions.some(({ cancels }) => cancels.length > 0);
    this.hasPromises = atoms.promises.length > 0;
  }

  apply(move: Move): void {
    const { state } = this;
    if (move instanceof Choice) {
      const change = this.choices.changeOf(move);
      const { removes, adds, spends, lands, shares } = change;
      for (const atom of removes) state.change(atom, -1);
      if (this.hasPromises) for (const owed of this.choices.settledBy(change)) state.change(owed, -state.count(owed));
      if (adds) state.change(adds, 1);
      if (spends) state.change(spends, 1);
      if (lands) this.land(lands);
      if (shares) for (const share of shares) this.send(share);
    } else {
      state.change(move, -1);
      if (move.shares.length > 1) state.change(this.atoms.transit(move.shares.slice(1)), 1);
      this.land(move.shares[0]!.tokens);
    }
    if (this.cancels) this.cancelDue();
  }

  /** Adds tokens, except those that a unique place absorbs. */
  land(tokens: readonly TokenAtom[]): void {
    const { state } = this;
    for (const token of tokens) {
      const { identity } = token;
      if (!(identity && state.find(({ holds }) => holds.some((held) => held.identity === identity)))) this.add(token);
    }
  }

  add(token: TokenAtom): void {
    const { state } = this;
    state.change(token, 1);
    this.landed?.push(token);
    if (this.hasPromises) for (const owed of this.atoms.owedFor(token)) state.change(owed, 1 - state.count(owed));
  }

  transitOf({ channel }: Share): TransitAtom | undefined {
    return this.state.transits.find(({ shares }) => shares[0]!.channel === channel);
  }

  /**
   * A put to untested places lands at once, since no arc could observe its delay (S8). But puts between two keys keep
   * their order, so it waits if an earlier one is still in transit.
   */
  private send(share: Share): void {
    const ahead = this.transitOf(share);
    if (ahead) this.state.change(ahead, -1);
    if (ahead || share.tested) this.state.change(this.atoms.transit([...(ahead?.shares ?? []), share]), 1);
    else this.land(share.tokens);
  }

  /** Marks each running firing whose `cancelledBy` arc now sees a token. */
  private cancelDue(): void {
    const { state } = this;
    const seen = ({ match, cancelled }: FiringAtom) =>
      match.transition.cancels.filter((arc) => cancelled.includes(arc) || match.sees(arc, state));
    for (;;) {
      const due = state.find((atom) => atom.is === 'firing' && seen(atom).length > atom.cancelled.length);
      if (due?.is !== 'firing') return;
      const cancelled = this.atoms.firing(due.match, seen(due), due.progress, due.ticket);
      state.change(due, -1);
      state.change(cancelled, 1);
    }
  }
}
