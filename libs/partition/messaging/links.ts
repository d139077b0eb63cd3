/**
 * Exactly-once, ordered links between partitions.
 *
 * A parcel is numbered and logged in the batch that causes it, and kept until the receiver's inbox has it. The receiver
 * applies only the next number, and logs that in its own batch. So a resend, even by a deposed owner, is harmless.
 *
 * Signals travel in the same parcels, but count only within a *session*, which lasts while both ends keep their owners.
 * What signals set up, such as a watch, is not logged. So when either end gets a new owner, both set it up again.
 */

import { invariant } from '../../net/errors.js';
import type { Ledger } from '../state/ledger.js';
import { encode } from '../stored/codec.js';
import type { DurableState } from '../stored/durable-state.js';
import { type AnyFact, Fact, type StoredLink } from '../stored/facts.js';
import type { Parcel, Ticket } from '../stored/parcel.js';
import { checkVersion, damaged, FIRST_FORMAT } from '../stored/records.js';
import { Link, type LinkReport } from './link.js';
import {
  type Envelope,
  FEATURES,
  featureFor,
  formatFor,
  isMessage,
  itemsIn,
  type Message,
  type Signal,
} from './messages.js';

/** A step's messages are cut into parcels of about this size, so that each usually fits one NATS message. */
const PARCEL_BYTES = 256 * 1024;
const PARCEL_OVERHEAD_BYTES = 64;

export interface LinkListener {
  /** Whatever signals had set up with this peer must be forgotten. */
  sessionEnded(link: Link): void;
  /** `current` is false for a message that was sent in an earlier session. */
  message(link: Link, message: Message, current: boolean): void;
  signal(link: Link, signal: Signal): void;
}

export class Links {
  readonly congested = new Set<Link>();
  /** Tokens that this owner has lent. */
  lent = 0;
  private readonly links = new Map<string, Link>();
  /** Links with something to send, and those whose stored counts have changed. */
  private readonly sending = new Set<Link>();
  private readonly changed = new Set<Link>();
  private readonly delivered = new Map<string, number>();
  /** Whether this partition has been removed. It then runs only when it has mail, and signals would start it for nothing. */
  private gone = false;
  private listener!: LinkListener;

  constructor(
    private readonly ledger: Ledger,
    private readonly net: string,
    readonly ownerEpoch: number,
    private readonly outboxLimit: number,
  ) {}

  /** Not given to the constructor, since the parts that handle messages need the links to send their own. */
  listen(listener: LinkListener): void {
    this.listener = listener;
  }

  get all(): Link[] {
    return [...this.links.values()];
  }

  /** Whether all that was sent is in its receiver's inbox. */
  get idle(): boolean {
    return this.sending.size === 0 && this.all.every((link) => link.outbox.length === 0);
  }

  restore(durable: DurableState): void {
    this.gone = durable.move.gone;
    for (const stored of durable.links.values()) {
      const link = this.add({ ...stored });
      for (const parcel of durable.outboxes.get(stored.peer)?.values() ?? []) this.enqueue(link, parcel);
    }
  }

  /** A link is logged from its first use, so that after a restart the peer is greeted and renews its watches. */
  open(peer: string, net: string): Link {
    const known = this.links.get(peer);
    if (known) return known;
    const link = this.add({ peer, net, sent: 0, received: 0, tokensSent: 0, tokensReceived: 0, gone: false, owed: [] });
    this.changed.add(link);
    if (this.gone) this.send(link, { is: 'farewell' });
    return link;
  }

  to(peer: string): Link {
    const link = this.links.get(peer);
    invariant(link, 'there is a link to every partition that can be routed to');
    return link;
  }

  /** The format of what is sent to the peer. Another net raises its format in its own time, so it gets the first. */
  formatOf({ stored }: Link): number {
    return stored.net === this.net ? this.ledger.format : FIRST_FORMAT;
  }

  /** A signal is left out if the peer has not announced that it knows its kind. */
  send(link: Link, item: Message | Signal): void {
    if (isMessage(item)) {
      invariant(formatFor(item) <= this.formatOf(link), "a message is sent only once the net's format allows its kind");
    } else {
      const feature = featureFor(item);
      if (this.gone || link.stored.gone || (feature !== null && !link.features.includes(feature))) return;
    }
    if (item.is === 'grant') this.lent += item.tokens.length;
    link.open.push(item);
    this.sending.add(link);
  }

  /** Logs the confirmations that the peer waits for and that cannot be given yet. */
  owe(link: Link, tickets: readonly Ticket[]): void {
    link.stored.owed = tickets;
    this.changed.add(link);
  }

  /** This partition has handed everything over. */
  leave(): void {
    this.gone = true;
    for (const link of this.all) {
      this.listener.sessionEnded(link);
      this.send(link, { is: 'farewell' });
    }
  }

  /** The peer has been removed. */
  farewell(link: Link): void {
    link.stored.gone = true;
    this.listener.sessionEnded(link);
  }

  receive({ format, from, net, parcels }: Envelope): void {
    checkVersion(format, `A message from net '${net}'`);
    const link = this.open(from, net);
    for (const parcel of parcels) {
      if (parcel.epoch > link.peerEpoch) this.beginSession(link, parcel.epoch);
      const fresh = parcel.epoch === link.peerEpoch && parcel.serial > link.serialSeen;
      if (fresh) link.serialSeen = parcel.serial;
      if (parcel.number > 0 && !this.isNext(link, parcel)) continue;
      const current = fresh && parcel.to === this.ownerEpoch;
      // It holds only signals of a session that has ended, perhaps with a later release in this worker's place.
      if (!current && parcel.number === 0) continue;
      for (const item of itemsIn(parcel, `A parcel from net '${net}'`)) {
        if (current || isMessage(item)) this.apply(link, item, current);
      }
    }
  }

  /** The peer's inbox has the first `count` parcels of the outbox. */
  acknowledge(peer: string, count: number): void {
    const link = this.to(peer);
    invariant(count <= link.outbox.length, 'only parcels that were sent are acknowledged');
    for (const parcel of link.outbox.splice(0, count)) {
      link.outboxBytes -= parcel.body.length + PARCEL_OVERHEAD_BYTES;
      if (parcel.number > 0) this.delivered.set(peer, parcel.number);
    }
    if (link.outboxBytes < this.outboxLimit) this.congested.delete(link);
  }

  /** Ends a step: what was sent in it becomes parcels. */
  seal(): void {
    const logged: AnyFact[] = [];
    for (const link of this.sending) {
      for (const parcel of this.pack(link)) {
        if (parcel.number > 0) logged.push([Fact.Sent, link.peer, parcel]);
        this.enqueue(link, parcel);
      }
    }
    for (const link of this.changed) this.ledger.record([Fact.Link, { ...link.stored }]);
    for (const fact of logged) this.ledger.record(fact);
    this.sending.clear();
    this.changed.clear();
    // Deliveries are logged only in a batch that is written anyway, since without them a restart merely resends. But a
    // removed partition logs them at once, or two such would start each other with their resends for ever.
    if (this.delivered.size === 0 || !(this.gone || this.ledger.work.facts?.length)) return;
    for (const [peer, through] of this.delivered) this.ledger.record([Fact.Delivered, peer, through]);
    this.delivered.clear();
  }

  *snapshot(): Generator<AnyFact> {
    for (const { stored, outbox, peer } of this.links.values()) {
      yield [Fact.Link, { ...stored }];
      for (const parcel of outbox) if (parcel.number > 0) yield [Fact.Sent, peer, parcel];
    }
  }

  report(): LinkReport[] {
    return Array.from(this.links.values(), ({ stored, peerEpoch, serialSent, serialSeen }) => ({
      ...stored,
      peerEpoch,
      serialSent,
      serialSeen,
    }));
  }

  private add(stored: StoredLink): Link {
    const link = new Link(stored);
    this.links.set(link.peer, link);
    this.greet(link);
    return link;
  }

  private greet(link: Link): void {
    this.send(link, { is: 'hello', received: link.stored.received, features: FEATURES });
  }

  private beginSession(link: Link, peerEpoch: number): void {
    // What waits to be sent was meant for the old session, and must not be addressed to the new one.
    link.open = link.open.filter(isMessage).map((item) => (item.is === 'grant' ? { ...item, request: 0 } : item));
    link.peerEpoch = peerEpoch;
    link.serialSeen = 0;
    link.features = [];
    this.greet(link);
    this.listener.sessionEnded(link);
  }

  /** False for a duplicate. Otherwise it counts the parcel as received. */
  private isNext(link: Link, { number }: Parcel): boolean {
    const { stored } = link;
    if (number <= stored.received) return false;
    if (number > stored.received + 1) {
      throw damaged(`The inbox has lost parcels ${stored.received + 1} to ${number - 1} from net '${stored.net}'`);
    }
    stored.received = number;
    this.changed.add(link);
    return true;
  }

  private apply(link: Link, item: Message | Signal, current: boolean): void {
    if (isMessage(item) && 'tokens' in item) link.stored.tokensReceived += item.tokens.length;
    if (item.is === 'hello' && item.received > link.stored.sent) {
      throw damaged(
        `The log has lost its end: a peer has received ${item.received} parcels, and it knows of ${link.stored.sent}`,
      );
    }
    if (item.is === 'hello') link.features = item.features ?? [];
    if (isMessage(item)) this.listener.message(link, item, current);
    else if (!this.gone && !link.stored.gone) this.listener.signal(link, item);
  }

  private *pack(link: Link): Generator<Parcel> {
    const { open, stored } = link;
    link.open = [];
    let encoded: Uint8Array[] = [];
    let bytes = 0;
    let numbered = false;
    for (const [i, item] of open.entries()) {
      const part = encode(item);
      encoded.push(part);
      bytes += part.length;
      if (isMessage(item)) {
        numbered = true;
        if ('tokens' in item) stored.tokensSent += item.tokens.length;
        this.changed.add(link);
      }
      // A signal of a later release travels alone. So it is never logged, and an older release that finds it after a rollback can skip it.
      const next = open[i + 1];
      if (next && bytes < PARCEL_BYTES && featureFor(item) === null && featureFor(next) === null) continue;
      const number = numbered ? ++stored.sent : 0;
      yield {
        number,
        epoch: this.ownerEpoch,
        serial: ++link.serialSent,
        to: link.peerEpoch,
        body: Buffer.concat(encoded),
      };
      encoded = [];
      bytes = 0;
      numbered = false;
    }
  }

  private enqueue(link: Link, parcel: Parcel): void {
    link.outbox.push(parcel);
    link.outboxBytes += parcel.body.length + PARCEL_OVERHEAD_BYTES;
    if (link.outboxBytes >= this.outboxLimit) this.congested.add(link);
    this.ledger.work.parcels.push([link.peer, parcel]);
  }
}
