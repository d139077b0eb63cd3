/**
 * One partition's part in a change of its net's layout. `docs/architecture.md` has the protocol and its reasons.
 *
 * When it learns of the change it *turns*: it sends a mark to every other partition, and from then on routes by the new
 * layout. Whatever a peer sent before its mark was routed by the old layout, and lands here. So once all marks are in,
 * nothing more can come for the keys that leave, and they are sent to their new owners. What is put to them meanwhile
 * waits in a lane at the new owner.
 */

import type { Engine } from '../../engine/engine.js';
import { invariant } from '../../net/errors.js';
import type { Pauses } from '../firing/pauses.js';
import type { Loans } from '../loans/loans.js';
import type { Lanes } from '../messaging/lanes.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Message, Named } from '../messaging/messages.js';
import { type Directory, Route } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import { Router } from '../routing/router.js';
import type { Ledger } from '../state/ledger.js';
import { LEAVING, type SuspendedTokens } from '../state/suspended-tokens.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import { damaged } from '../stored/records.js';
import { type Layout, layoutOf, type RoutingTable } from '../stored/routing-table.js';
import type { ImportRouting } from './import-routing.js';
import type { KeyReceiver } from './key-receiver.js';
import type { KeySender } from './key-sender.js';

export interface MoveReport {
  readonly stage:
    | 'waiting for partitions'
    | 'waiting for running firings'
    | 'sending'
    | 'waiting for its puts to land'
    | 'receiving'
    | 'done';
  /** Partitions' ids. */
  readonly waitingFor: readonly string[];
  /** Tokens, since the worker started. */
  readonly sent: number;
  readonly received: number;
  readonly aside: number;
}

export class Moves {
  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly links: Links,
    private readonly lanes: Lanes,
    private readonly pauses: Pauses,
    private readonly suspended: SuspendedTokens,
    private readonly loans: Loans,
    private readonly routes: ImportRouting,
    private readonly sender: KeySender,
    private readonly receiver: KeyReceiver,
  ) {}

  /** After a restart, once the marking and the firings are back. */
  resume(): void {
    const { directory, ownership, sender } = this;
    if (ownership.giving) sender.begin();
    for (const donor of directory.route.closed) if (!ownership.awaitedDonors.has(donor)) this.openLane(donor);
  }

  get underWay(): boolean {
    return this.directory.route.previous !== undefined;
  }

  get busy(): boolean {
    return this.maySend && this.sender.busy;
  }

  get nextWake(): number {
    return this.maySend ? this.sender.nextWake : Infinity;
  }

  learn(table: RoutingTable): void {
    const { directory, ownership, ledger } = this;
    const layoutEpoch = directory.own.layout.epoch;
    if (this.underWay && (table.epoch > layoutEpoch || (table.epoch === layoutEpoch && !table.move))) this.endMove();
    if (table.epoch <= layoutEpoch || ownership.gone) return;
    if (table.move?.from.epoch !== layoutEpoch) {
      throw damaged(`The routing table has reached epoch ${table.epoch}, and this partition's log only ${layoutEpoch}`);
    }
    // A partition that is being added waits for a peer's mark instead, which shows that `initial` has landed.
    if (ledger.phase === 'begun') this.turn(layoutOf(table));
  }

  /** A peer's mark has come. `beforeTurning` is called if it is the first news of the move. */
  marked(link: Link, { layout, imports }: Named<Message, 'turn'>, beforeTurning: () => void): void {
    for (const imported of imports) this.routes.learn(imported);
    if (layout.epoch > this.directory.own.layout.epoch) {
      beforeTurning();
      this.turn(layout);
    }
    this.ownership.awaitedMarks.delete(link.peer);
    this.log();
  }

  handed(donor: Link): void {
    const { engine, ownership, receiver, loans } = this;
    invariant(!ownership.awaitedMarks.has(donor.peer), "an old owner's `turn` comes before its `handed`");
    ownership.awaitedDonors.delete(donor.peer);
    this.log();
    receiver.complete(donor, () => this.openLane(donor.peer));
    // A transition whose key comes from an imported place has ignored the copies whose keys were not here yet.
    if (engine.queries.some(({ transition: { key, arcs } }) => key && arcs[key.slot]?.place.external)) loans.reset();
  }

  step(): void {
    const { directory, ownership, links, pauses, sender } = this;
    if (this.maySend) sender.step();
    if (ownership.giving && sender.finished) {
      for (const { id } of directory.own.layout.partitions) {
        if (id === directory.self.id) continue;
        pauses.tell(links.to(id));
        links.send(links.to(id), { is: 'handed' });
      }
      ownership.giving = false;
      if (this.engine.pager) this.suspended.resume(LEAVING);
      ownership.gone = !directory.member;
      this.log();
      if (ownership.gone) links.leave();
    }
    if (ownership.gone) sender.forwardIncidents();
  }

  report(): MoveReport | null {
    const { directory, ownership, lanes, sender, receiver } = this;
    if (!this.underWay) return null;
    const counts = { sent: sender.sent, received: receiver.received, aside: lanes.tokens };
    if (ownership.awaitedMarks.size > 0)
      return { ...counts, stage: 'waiting for partitions', waitingFor: [...ownership.awaitedMarks] };
    if (ownership.giving) return { ...counts, stage: sender.stage, waitingFor: sender.awaitedPeers };
    const stage = directory.route.closed.size > 0 ? 'receiving' : 'done';
    return { ...counts, stage, waitingFor: [...ownership.awaitedDonors] };
  }

  snapshot(): AnyFact[] {
    return [[Fact.Move, this.ownership.stored]];
  }

  private get maySend(): boolean {
    return this.ownership.giving && this.ownership.awaitedMarks.size === 0;
  }

  private turn(layout: Layout): void {
    const { directory, ownership, links, engine, loans, routes, sender, receiver } = this;
    const { own: before, self } = directory;
    invariant(!ownership.giving && ownership.awaitedDonors.size === 0, 'a move begins only once the last has ended');
    const after = new Router(layout);
    const donors = before.donorsTo(after);
    const closed = layout.partitions.some(({ id }) => id === self.id) ? donors.filter((id) => id !== self.id) : [];
    routes.follow(new Route({ layout, previous: before.layout, closed }));
    const imports = Array.from(directory.imported.values(), (route) => route.router.layout);
    for (const peer of directory.peers) {
      ownership.awaitedMarks.add(peer);
      links.send(links.open(peer, layout.net), { is: 'turn', layout, imports });
    }
    for (const donor of closed) ownership.awaitedDonors.add(donor);
    ownership.giving = donors.includes(self.id);
    if (ownership.giving) sender.begin();
    sender.sent = 0;
    receiver.received = 0;
    this.log();
    if (after.home.id === self.id) engine.becomeHome();
    loans.reset();
    ownership.announceChange();
  }

  private endMove(): void {
    this.routes.follow(Route.of(this.directory.own.layout));
    this.ownership.announceChange();
  }

  private openLane(donor: string): void {
    const { directory, lanes, routes } = this;
    lanes.open(donor, () => {
      directory.route.closed.delete(donor);
      routes.follow(directory.route);
    });
  }

  private log(): void {
    this.ledger.record([Fact.Move, this.ownership.stored]);
  }
}
