/** The owner's side of a fetch: it books the keys for the peer, and answers all of a step's requests together. */
import type { PlaceModel } from '../../../net/model.js';
import type { Link } from '../../messaging/link.js';
import type { Links } from '../../messaging/links.js';
import type { Named, Signal, WireNeed } from '../../messaging/messages.js';
import type { Directory } from '../../routing/directory.js';
import type { Ledger } from '../../state/ledger.js';
import { type WireToken, wireToken } from '../../stored/parcel.js';
import type { Booking, Bookings } from './bookings.js';
import type { Need } from './needs.js';

/** Grants are joined into messages of about this size. */
const GRANT_BYTES = 256 * 1024;

/** What one peer has asked for in this session, and has yet to be told. */
class Account {
  readonly bookings = new Map<number, Booking>();
  declined: [request: number, need: number, busy: boolean][] = [];
  fetched: [request: number, count: number][] = [];
  tokens: WireToken[] = [];
  bytes = 0;
}

export class Supplier {
  private readonly accounts = new Map<Link, Account>();
  private readonly toAnswer = new Map<Link, Account>();

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly links: Links,
    private readonly bookings: Bookings,
  ) {}

  asked(link: Link, { requests }: Named<Signal, 'fetch'>): void {
    const account = this.accounts.get(link) ?? new Account();
    this.accounts.set(link, account);
    for (const [request, wired] of requests) {
      const needs = wired.map((wire) => this.needOf(link, wire));
      const declined = (need: number, busy: boolean) => {
        account.bookings.delete(request);
        account.declined.push([request, need, busy]);
        this.toAnswer.set(link, account);
      };
      const booked = (booking: Booking) => this.grant(link, account, request, booking);
      if (needs.includes(undefined)) declined(needs.indexOf(undefined), false);
      else account.bookings.set(request, this.bookings.book(needs as Need[], { isLocal: false, booked, declined }));
    }
  }

  /** The peer has restarted, and awaits no answer. */
  forget(link: Link): void {
    for (const booking of this.accounts.get(link)?.bookings.values() ?? []) this.bookings.release(booking);
    this.accounts.delete(link);
    this.toAnswer.delete(link);
  }

  /** A layout has changed, and with it the order of keys. */
  reset(): void {
    for (const booking of [...this.accounts.values()].flatMap(({ bookings }) => [...bookings.values()])) {
      this.bookings.release(booking);
      booking.booker.declined(0, false);
    }
  }

  endStep(): void {
    this.bookings.serve(true);
    for (const [link, account] of this.toAnswer) {
      this.sendGrants(link, account);
      if (account.declined.length > 0) this.links.send(link, { is: 'declined', requests: account.declined.splice(0) });
    }
    this.toAnswer.clear();
  }

  /** Undefined if it cannot be served. During a move none can, since earlier puts to the key may still wait in a lane. */
  private needOf(link: Link, [id, where, count, early, brief]: WireNeed): Need | undefined {
    const { directory } = this;
    const place = directory.place(id);
    const isServed = place?.lent && !place.external && place.key === where[0]?.[0] && !directory.route.previous;
    return isServed && link.stored.net === directory.own.layout.net
      ? { place: place as PlaceModel, where, count, early, brief }
      : undefined;
  }

  private grant(link: Link, account: Account, request: number, booking: Booking): void {
    const tokens = this.bookings.lend(booking);
    if (!tokens) return;
    account.bookings.delete(request);
    account.fetched.push([request, tokens.length]);
    for (const token of tokens) {
      account.tokens.push(wireToken(token, this.ledger.marking.now));
      account.bytes += token.bytes;
      this.ledger.remove(token);
    }
    if (account.bytes >= GRANT_BYTES) this.sendGrants(link, account);
    this.toAnswer.set(link, account);
  }

  private sendGrants(link: Link, account: Account): void {
    const { fetched, tokens } = account;
    if (fetched.length > 0) this.links.send(link, { is: 'grant', request: 0, tokens, fetched });
    Object.assign(account, { fetched: [], tokens: [], bytes: 0 });
  }
}
