/**
 * Keeps puts between nets in order while either net's layout changes (S7).
 *
 * A move waits for no other net, so an importer may put by a layout that is long out of date. The partition that it sends
 * to is its *entry* into the other net, and forwards the tokens in order. A removed partition goes on doing so for good.
 * When an importer learns a new layout, it keeps its puts in a lane until the old entry has confirmed the earlier ones.
 */

import type { Model } from '../../net/model.js';
import type { Loans } from '../loans/loans.js';
import type { Confirmations } from '../messaging/confirmations.js';
import type { Lanes } from '../messaging/lanes.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import { type Directory, Route } from '../routing/directory.js';
import { importedNets } from '../routing/imports.js';
import type { Ownership } from '../routing/ownership.js';
import { Router } from '../routing/router.js';
import type { Ledger } from '../state/ledger.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import type { Ticket } from '../stored/parcel.js';
import { type Layout, layoutOf } from '../stored/routing-table.js';

export class ImportRouting {
  /** Confirmations that other nets have asked for, and that this partition has yet to work on. */
  private owed: [Link, Ticket][] = [];

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly links: Links,
    private readonly confirmations: Confirmations,
    private readonly lanes: Lanes,
    private readonly loans: Loans,
  ) {}

  /** After a restart. */
  resume(): void {
    const { directory, links } = this;
    for (const route of directory.routes) this.follow(route);
    for (const route of directory.imported.values()) this.awaitOldEntries(route);
    this.owed = links.all.flatMap((link) => link.stored.owed.map((ticket): [Link, Ticket] => [link, ticket]));
  }

  get idle(): boolean {
    return this.owed.length === 0;
  }

  /** Learns an imported net's layout. It is ignored while an earlier change is under way, so it must be told again later. */
  learn(layout: Layout): void {
    const { model, directory, links, loans } = this;
    const known = directory.imported.get(layout.net);
    if (!known && importedNets(model).includes(layout.net)) this.follow(Route.of(layoutOf(layout)));
    if (!known || known.previous || layout.epoch <= known.router.layout.epoch || !directory.member) return;
    const closed = known.router.donorsTo(new Router(layout)).filter((id) => links.to(id).hasCarriedTokens);
    const route = new Route({
      layout: layoutOf(layout),
      previous: closed.length > 0 ? known.router.layout : null,
      closed,
    });
    this.follow(route);
    this.awaitOldEntries(route);
    loans.reset();
  }

  /** Logs a route, and routes by it. */
  follow(route: Route): void {
    const { directory, links, ledger } = this;
    const { net, partitions } = route.router.layout;
    directory.set(route);
    ledger.record([Fact.Route, route.stored]);
    for (const { id } of partitions) if (id !== directory.self.id) links.open(id, net);
  }

  /** A peer asks for a confirmation. A partition of this net routes by the current layout, so it gets that at once. */
  asked(link: Link, { epoch, ticket }: Ticket): void {
    const { directory, confirmations, links } = this;
    if (directory.peers.includes(link.peer)) {
      confirmations.answer(link, { epoch, ticket });
      return;
    }
    // Logged, since the peer will not ask again unless it restarts itself.
    const owed = { epoch, ticket };
    links.owe(link, [...link.stored.owed.filter((earlier) => earlier.epoch === epoch), owed]);
    this.owed.push([link, owed]);
  }

  /**
   * Confirms to other nets once every mark is in and all that was forwarded has arrived. From then on nothing that comes
   * through another entry can overtake it. It may still be in a lane: to wait for the end of the move would deadlock two
   * nets that import from each other.
   */
  step(): void {
    const { ownership, confirmations, links, directory, ledger } = this;
    if (this.owed.length === 0 || ownership.awaitedMarks.size > 0 || ledger.phase !== 'begun') return;
    const owed = this.owed.splice(0);
    const peers = directory.own.layout.partitions
      .map(({ id }) => id)
      .filter((id) => id !== directory.self.id && links.to(id).hasCarriedTokens);
    confirmations.ask(peers, () => {
      for (const [link, ticket] of owed) {
        confirmations.answer(link, ticket);
        links.owe(
          link,
          link.stored.owed.filter((other) => other !== ticket),
        );
      }
    });
  }

  *snapshot(): Generator<AnyFact> {
    for (const route of this.directory.routes) yield [Fact.Route, route.stored];
  }

  private awaitOldEntries(route: Route): void {
    const { confirmations, lanes } = this;
    for (const entry of route.closed) {
      const emptied = () => {
        route.closed.delete(entry);
        this.follow(route.closed.size > 0 ? route : Route.of(route.router.layout));
      };
      confirmations.ask([entry], () => lanes.open(entry, emptied));
    }
  }
}
