/**
 * Routes between nets. A move waits for no other net, so an importer may put by a layout that is long out of date. The
 * partition that it names is then its *door*, which passes the tokens on like puts of its own, in order. A removed
 * partition stays a door for good.
 *
 * An importer that changes a key's door sets its puts aside until the old door has confirmed (S7).
 */
import type { TransitionModel } from '../../net/model.js';
import type { Link } from '../messaging/links.js';
import type { Ticket } from '../messaging/messages.js';
import type { Parts } from '../parts.js';
import { Route } from '../routing/directory.js';
import { importedNets } from '../routing/imports.js';
import { type AnyFact, Fact } from '../stored/facts.js';
import { type Layout, layoutOf, Router } from '../stored/routing-table.js';

export class ImportRouting {
  /** Transitions that use a net which has not been deployed yet. */
  unrouted = new Set<TransitionModel>();
  private owed: [Link, Ticket][] = [];

  constructor(private readonly parts: Parts) {}

  /** After a restart. */
  resume(): void {
    const { directory, links } = this.parts;
    for (const route of directory.routes) this.follow(route);
    for (const route of directory.imported.values()) this.awaitOldDoors(route);
    this.owed = links.all.flatMap((link) => link.stored.owed.map((ticket): [Link, Ticket] => [link, ticket]));
  }

  get idle(): boolean {
    return this.owed.length === 0;
  }

  /** An imported net's layout. One that comes during a change of doors is passed over, and must be told again. */
  learn(layout: Layout): void {
    const { model, directory, links, borrower } = this.parts;
    const known = directory.imported.get(layout.net);
    if (!known && importedNets(model).includes(layout.net)) this.follow(Route.settled(layoutOf(layout)));
    if (!known || known.previous || layout.epoch <= known.router.layout.epoch || !directory.member) return;
    const closed = known.router.donorsTo(new Router(layout)).filter((id) => links.to(id).hasCarriedTokens);
    const route = new Route({
      layout: layoutOf(layout),
      previous: closed.length > 0 ? known.router.layout : null,
      closed,
    });
    this.follow(route);
    this.awaitOldDoors(route);
    borrower.reset();
  }

  /** Logs a route, and routes by it. */
  follow(route: Route): void {
    const { model, directory, links, ledger } = this.parts;
    const { net, partitions } = route.router.layout;
    directory.set(route);
    ledger.record([Fact.Route, route.stored]);
    for (const { id } of partitions) if (id !== directory.self.id) links.open(id, net);
    this.unrouted = new Set(
      model.transitions.filter(({ arcs, outcomes }) =>
        [...arcs, ...outcomes.flatMap((outcome) => outcome.arcs)].some(({ place }) => !directory.knows(place)),
      ),
    );
  }

  /** A peer wants to know when all that it sent is in order here. One of this layout never needs a door. */
  asked(link: Link, { epoch, ticket }: Ticket): void {
    const { moves, confirmations, links } = this.parts;
    if (moves.peers.includes(link.peer)) {
      confirmations.answer(link, { epoch, ticket });
      return;
    }
    // Logged, since the peer will not ask again unless it restarts itself.
    const owed = { epoch, ticket };
    links.owe(link, [...link.stored.owed.filter((earlier) => earlier.epoch === epoch), owed]);
    this.owed.push([link, owed]);
  }

  /**
   * What was passed on is ahead of anything that another door may pass on, once it has arrived and every partition has
   * turned. It may still be in a lane: waiting for the move to end would deadlock two nets that import each other.
   */
  step(): void {
    const { moves, confirmations, links, directory, founding } = this.parts;
    if (this.owed.length === 0 || moves.unturned.size > 0 || founding.phase !== 'begun') return;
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
    for (const route of this.parts.directory.routes) yield [Fact.Route, route.stored];
  }

  private awaitOldDoors(route: Route): void {
    const { confirmations, lanes } = this.parts;
    for (const door of route.closed) {
      const emptied = () => {
        route.closed.delete(door);
        this.follow(route.closed.size > 0 ? route : Route.settled(route.router.layout));
      };
      confirmations.ask([door], () => lanes.open(door, emptied));
    }
  }
}
