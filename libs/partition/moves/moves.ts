/**
 * One partition's part in a change of its net's layout. `docs/guarantees.md` has the protocol and its reasons.
 *
 * It *turns* when it learns of the change: it sends a mark to every other partition, and from then on routes by the
 * new layout. What came before a peer's mark was routed by the old one, and lands here. So once all marks are in,
 * nothing more can come for the keys that leave, and they are handed over. What is put to them meanwhile waits in a
 * lane at their new owner.
 */

import type { Link } from '../messaging/links.js';
import type { Message, Named } from '../messaging/messages.js';
import type { Parts } from '../parts.js';
import type { MoveReport } from '../requests/requests.js';
import { Route } from '../routing/directory.js';
import { type AnyFact, Fact, type StoredMove } from '../stored/facts.js';
import { damaged } from '../stored/records.js';
import { type Layout, layoutOf, Router, type RoutingTable, unionOf } from '../stored/routing-table.js';
import { KeyReceiver } from './key-receiver.js';
import { KeySender } from './key-sender.js';

export class Moves {
  readonly takeover: KeyReceiver;
  /** Peers whose marks have not come. */
  readonly unturned: Set<string>;
  /** Whether it has yet to hand its own keys over. */
  giving: boolean;
  /** It has been removed, has handed everything over, and only passes on what still reaches it. */
  gone: boolean;
  /** Old owners that have not sent all of their keys. */
  private readonly unhanded: Set<string>;
  private handover: KeySender | undefined;
  private waiting = new Set<() => void>();

  constructor(
    private readonly parts: Parts,
    stored: StoredMove,
  ) {
    this.takeover = new KeyReceiver(parts);
    [this.unturned, this.unhanded] = [new Set(stored.unturned), new Set(stored.unhanded)];
    [this.giving, this.gone] = [stored.giving, stored.gone];
  }

  /** After a restart, once the marking and the firings are back. */
  resume(): void {
    if (this.giving) this.handover = new KeySender(this.parts);
    for (const donor of this.parts.directory.route.closed) if (!this.unhanded.has(donor)) this.openLane(donor);
  }

  get underWay(): boolean {
    return this.parts.directory.route.previous !== undefined;
  }

  get busy(): boolean {
    return this.giving && this.unturned.size === 0 && (this.handover as KeySender).busy;
  }

  get nextWake(): number {
    return this.giving && this.unturned.size === 0 ? (this.handover as KeySender).nextWake : Infinity;
  }

  /** The other partitions of the layout and, during a move, of the one before. */
  get peers(): string[] {
    const { route, self } = this.parts.directory;
    return unionOf(route.router.layout, route.previous?.layout).flatMap(({ id }) => (id === self.id ? [] : id));
  }

  /** For a key that is coming here: the old owner, while it has yet to send all of it. */
  awaitedFor(key: unknown): string | undefined {
    const { route, self } = this.parts.directory;
    const donor = this.unhanded.size > 0 && route.router.ownerOf(key).id === self.id ? route.donorOf(key) : undefined;
    return donor !== undefined && this.unhanded.has(donor) ? donor : undefined;
  }

  /** Whether the key is this partition's, and all of it is here. */
  holds(key: unknown): boolean {
    const { own, self } = this.parts.directory;
    return own.ownerOf(key).id === self.id && this.awaitedFor(key) === undefined;
  }

  /** Calls back when the partition next turns, or learns that a move has ended. Returns how to cancel. */
  whenChanged(then: () => void): () => void {
    this.waiting.add(then);
    return () => this.waiting.delete(then);
  }

  learn(table: RoutingTable): void {
    const { directory, founding } = this.parts;
    const { epoch } = directory.own.layout;
    if (this.underWay && (table.epoch > epoch || (table.epoch === epoch && !table.move))) this.settle();
    if (table.epoch <= epoch || this.gone) return;
    if (table.move?.from.epoch !== epoch) {
      throw damaged(`The routing table has reached epoch ${table.epoch}, and this partition's log only ${epoch}`);
    }
    // A partition that is being added waits for a mark instead, which shows that `initial` has landed.
    if (founding.phase === 'begun') this.turn(layoutOf(table));
  }

  marked(link: Link, { layout, imports }: Named<Message, 'turn'>): void {
    const { directory, founding, doors } = this.parts;
    for (const imported of imports) doors.learn(imported);
    if (layout.epoch > directory.own.layout.epoch) {
      if (founding.phase !== 'begun') founding.begin();
      this.turn(layout);
    }
    this.unturned.delete(link.peer);
    this.log();
  }

  handed(donor: Link): void {
    const { wings, firings, borrower, model } = this.parts;
    this.unhanded.delete(donor.peer);
    this.log();
    firings.wake();
    wings.call(donor.peer, () => this.openLane(donor.peer));
    // Copies of another net's tokens were left out of the indexes while their keys were not here.
    if (model.transitions.some(({ key, arcs }) => key && arcs[key.slot]?.place.external)) borrower.reset();
  }

  step(): void {
    const { directory, links, incidents, pauses } = this.parts;
    if (this.giving && this.unturned.size === 0) this.handover?.step();
    if (this.giving && this.handover?.finished) {
      for (const { id } of directory.own.layout.partitions) {
        if (id === directory.self.id) continue;
        pauses.tell(links.to(id));
        links.send(links.to(id), { is: 'handed' });
      }
      [this.giving, this.gone] = [false, !directory.member];
      this.log();
      if (this.gone) links.leave();
    }
    if (!this.gone) return;
    // Late arrivals that fit no place.
    for (const incident of incidents.all()) links.send(links.to(directory.own.home.id), incidents.depart(incident));
  }

  report(): MoveReport | null {
    const { directory, confirmations, lanes } = this.parts;
    if (!this.underWay) return null;
    const counts = { sent: this.handover?.sent ?? 0, received: this.takeover.received, aside: lanes.tokens };
    if (this.unturned.size > 0) return { ...counts, stage: 'waiting for partitions', waitingFor: [...this.unturned] };
    if (this.giving) return { ...counts, stage: (this.handover as KeySender).stage, waitingFor: confirmations.awaited };
    return { ...counts, stage: directory.route.closed.size > 0 ? 'receiving' : 'done', waitingFor: [...this.unhanded] };
  }

  *snapshot(): Generator<AnyFact> {
    const { unturned, unhanded, giving, gone } = this;
    yield [Fact.Move, { unturned: [...unturned], unhanded: [...unhanded], giving, gone }];
  }

  private turn(layout: Layout): void {
    const { directory, links, engine, borrower, doors } = this.parts;
    const { own: before, self } = directory;
    const after = new Router(layout);
    const donors = before.donorsTo(after);
    const closed = layout.partitions.some(({ id }) => id === self.id) ? donors.filter((id) => id !== self.id) : [];
    doors.follow(new Route({ layout, previous: before.layout, closed }));
    const imports = Array.from(directory.imported.values(), (route) => route.router.layout);
    for (const peer of this.peers) {
      this.unturned.add(peer);
      links.send(links.open(peer, layout.net), { is: 'turn', layout, imports });
    }
    for (const donor of closed) this.unhanded.add(donor);
    this.giving = donors.includes(self.id);
    this.handover = this.giving ? new KeySender(this.parts) : undefined;
    this.takeover.received = 0;
    this.log();
    if (after.home.id === self.id) engine.becomeHome();
    borrower.reset();
    this.changed();
  }

  private settle(): void {
    const { directory, doors } = this.parts;
    doors.follow(Route.settled(directory.own.layout));
    this.changed();
  }

  private openLane(donor: string): void {
    const { directory, lanes, doors } = this.parts;
    lanes.open(donor, () => {
      directory.route.closed.delete(donor);
      doors.follow(directory.route);
    });
  }

  private changed(): void {
    const { waiting } = this;
    this.waiting = new Set();
    for (const then of waiting) then();
  }

  private log(): void {
    for (const fact of this.snapshot()) this.parts.ledger.record(fact);
  }
}
