import type { Ticket } from '../stored/parcel.js';
import type { Link } from './link.js';
import type { Links } from './links.js';

/** Asks peers to say when they have all that was sent to them so far. A restart here forgets the wait. */
export class Confirmations {
  private readonly waits = new Map<number, { readonly peers: Set<string>; done(): void }>();
  private lastTicket = 0;

  constructor(
    private readonly links: Links,
    private readonly ownerEpoch: number,
  ) {}

  /** The peers that have yet to answer. */
  get awaited(): string[] {
    return [...new Set([...this.waits.values()].flatMap(({ peers }) => [...peers]))];
  }

  ask(peers: readonly string[], done: () => void): void {
    if (peers.length === 0) {
      done();
      return;
    }
    const ticket = ++this.lastTicket;
    this.waits.set(ticket, { peers: new Set(peers), done });
    for (const peer of peers) this.links.send(this.links.to(peer), { is: 'confirm', epoch: this.ownerEpoch, ticket });
  }

  answer(link: Link, { epoch, ticket }: Ticket): void {
    this.links.send(link, { is: 'confirmed', epoch, ticket });
  }

  answered(link: Link, { epoch, ticket }: Ticket): void {
    const wait = epoch === this.ownerEpoch ? this.waits.get(ticket) : undefined;
    if (!wait?.peers.delete(link.peer) || wait.peers.size > 0) return;
    this.waits.delete(ticket);
    wait.done();
  }
}
