import { forEach, type Sliced } from '../../engine/slices.js';
import { Timers } from '../../engine/timers.js';
import { Colours, type Placing } from '../../net/colour.js';
import { PetrimeshError } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import { after } from '../../net/place.js';
import { wirePlacing } from '../messaging/dispatch.js';
import type { Parts } from '../parts.js';
import { isKeyed, keyOf } from '../routing/directory.js';
import type { DurableState } from '../stored/durable-state.js';
import { type AnyFact, Fact, type StoredReceipt } from '../stored/facts.js';
import { isOfClaim } from './claims.js';
import type { PutRequest } from './requests.js';

/** Puts from outside the net: all are checked before any is put, and a retry puts nothing twice. */
export class Puts {
  private readonly receipts = new Map<string, StoredReceipt>();
  /** Apart from the engine's timers: forgetting a key can wait for the next step, and wakes nothing. */
  private readonly expiries = new Timers();
  private readonly colours: Colours;

  constructor(private readonly parts: Parts) {
    this.colours = new Colours(parts.engine.limits);
  }

  get receiptCount(): number {
    return this.receipts.size;
  }

  *restore({ receipts }: DurableState): Sliced<void> {
    const { moves, directory, engine, claims } = this.parts;
    yield* forEach(receipts.values(), (receipt) => {
      receipts.delete(receipt.key);
      if (isOfClaim(receipt)) claims.remember(receipt);
      // No fact says that one has been handed over.
      else if (
        receipt.until > engine.now &&
        (moves.giving || directory.own.ownerOf(receipt.key).id === directory.self.id)
      )
        this.keep(receipt);
    });
  }

  /** Forgets the idempotency keys whose time is up. */
  expire(): void {
    this.expiries.advance(this.parts.engine.now);
  }

  /** Whether it may be a retry of one that was accepted, and so must never be told that nothing was put. */
  mayHaveAccepted({ idempotency, epoch = 0 }: PutRequest): boolean {
    const { route } = this.parts.directory;
    if (idempotency === undefined) return false;
    return (
      this.receipts.has(idempotency.key) || epoch !== route.router.layout.epoch || !!route.donorOf(idempotency.key)
    );
  }

  /**
   * Calls `done` once every token has landed, so that the caller's next put cannot overtake them. Returns false, and
   * does nothing, if some are for keys that are moving.
   */
  put(place: PlaceModel, request: PutRequest, done: (repeated: boolean) => void): boolean {
    const { engine, ledger, directory, links, dispatch, confirmations } = this.parts;
    const { now } = engine;
    const { idempotency } = request;
    this.expire();
    const receipt = idempotency && this.receipts.get(idempotency.key);
    if (receipt) {
      if (receipt.digest !== idempotency.digest) {
        throw new PetrimeshError(
          'conflict',
          'This idempotency key was used for other tokens. Use a new key for each put.',
        );
      }
      // A partition that is gone had landed them before it handed its keys over.
      const peers = receipt.peers.filter((peer) => !links.to(peer).stored.gone);
      confirmations.ask(peers, () => done(true));
      return true;
    }
    const placings = this.check(place, request);
    if (isKeyed(place) && placings.some(({ value }) => directory.route.donorOf(keyOf(place, value)))) return false;
    if (ledger.observer) {
      ledger.observe({ is: 'accept', key: idempotency?.key, tokens: placings.map((each) => wirePlacing(each, now)) });
    }
    const peers = dispatch.put(placings);
    if (idempotency) {
      const { key, digest, keepMs = engine.limits.idempotencyMs } = idempotency;
      this.adopt([{ key, digest, until: now + keepMs, peers }]);
    }
    confirmations.ask(peers, () => done(false));
    return true;
  }

  /** Those that are kept as the caller comes to them. */
  all(): Iterable<StoredReceipt> {
    this.expire();
    return this.receipts.values();
  }

  depart(receipt: StoredReceipt): StoredReceipt {
    this.receipts.delete(receipt.key);
    return { ...receipt, peers: [] };
  }

  adopt(receipts: readonly StoredReceipt[]): void {
    for (const receipt of receipts) {
      this.keep(receipt);
      this.parts.ledger.record([Fact.Receipt, receipt]);
    }
  }

  snapshot(): Iterable<AnyFact> {
    const receipts = [...this.receipts.values()];
    return (function* () {
      for (const receipt of receipts) yield [Fact.Receipt, receipt];
    })();
  }

  private check(place: PlaceModel, { tokens, delays, idempotency }: PutRequest): Placing[] {
    const { engine, directory, links, pressure, memory } = this.parts;
    const { tokensPerPut, idempotencyKeys } = engine.limits;
    if (!place.input) {
      throw new PetrimeshError(
        'forbidden',
        `Place '${place.name}' is not among the net's inputs (S12). Add it to them.`,
      );
    }
    if (tokens.length > tokensPerPut) {
      throw new PetrimeshError(
        'input',
        `${tokens.length} tokens pass the limit tokensPerPut (${tokensPerPut}). Split them.`,
      );
    }
    const atCapacity = () => full(`Place '${place.name}' is at its capacity of ${place.capacity}`);
    // Callers try again and again, so where it is certain they are refused before their tokens are looked at.
    if (tokens.length > 0 && !directory.changing && directory.own.layout.partitions.length === 1) {
      if (pressure.isFull(place)) throw atCapacity();
      if (!place.archive) memory.checkRoom(0);
    }
    const timed = delays ? tokens.map((token, i) => after(delays[i] ?? 0, token)) : tokens;
    const placings = this.colours.placings(place, timed);
    if (idempotency && this.receipts.size >= idempotencyKeys) {
      throw full(`The limit idempotencyKeys (${idempotencyKeys}) is reached`);
    }
    const bytesFor = new Map<string, number>();
    for (const { value } of placings) {
      const peer = directory.destinationOf(place, value);
      bytesFor.set(peer, (bytesFor.get(peer) ?? 0) + engine.marking.bytesFor(place, value));
    }
    for (const [peer, bytes] of bytesFor) {
      const link = peer === directory.self.id ? undefined : links.to(peer);
      if (link) memory.checkRoomAt(link);
      else if (!place.archive) memory.checkRoom(bytes);
      if (link ? pressure.isFullAt(place, link) : pressure.isFull(place)) throw atCapacity();
      if (link && links.congested.has(link)) throw full('A partition that owns some of the tokens is far behind');
    }
    if (idempotency) memory.checkRoomForReceipt();
    return placings;
  }

  private keep(receipt: StoredReceipt): void {
    this.receipts.set(receipt.key, receipt);
    const { key, until } = receipt;
    this.expiries.at(until, () => this.receipts.get(key)?.until === until && this.receipts.delete(key));
  }
}

function full(cause: string): PetrimeshError {
  return new PetrimeshError('full', `${cause}. Nothing was put. Try again later.`);
}
