import { Timers } from '../engine/timers.js';
import { Colours, type Placing } from '../net/colour.js';
import { PetrimeshError } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { PlaceModel } from '../net/model.js';
import { after } from '../net/place.js';
import { type Dispatch, wirePlacing } from './dispatch.js';
import type { Ledger } from './ledger.js';
import type { Links } from './links.js';
import type { Pressure } from './pressure.js';
import type { PutRequest } from './requests.js';
import type { Directory } from './routing.js';
import { type AnyFact, Fact, type StoredReceipt } from './stored/facts.js';
import type { Image } from './stored/image.js';

/** Puts from outside the net: all are checked before any is put, and a retry puts nothing twice. */
export class Intake {
  private readonly receipts = new Map<string, StoredReceipt>();
  /** Apart from the engine's timers: forgetting a key can wait for the next put, and wakes nothing. */
  private readonly expiries = new Timers();
  private readonly colours: Colours;

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly links: Links,
    private readonly dispatch: Dispatch,
    private readonly pressure: Pressure,
    private readonly limits: Limits,
  ) {
    this.colours = new Colours(limits);
  }

  restore(image: Image): void {
    for (const receipt of image.receipts.values()) this.keep(receipt);
    this.expiries.advance(this.ledger.marking.now);
  }

  /** Whether it is a retry of one that was accepted, and so must never be told that nothing was put. */
  remembers({ idempotency }: PutRequest): boolean {
    return idempotency !== undefined && this.receipts.has(idempotency.key);
  }

  /** Calls `done` once every token has landed, so that the caller's next put cannot overtake them. */
  put(place: PlaceModel, request: PutRequest, done: (repeated: boolean) => void): void {
    const { now } = this.ledger.marking;
    const { idempotency } = request;
    this.expiries.advance(now);
    const receipt = idempotency && this.receipts.get(idempotency.key);
    if (receipt) {
      if (receipt.digest !== idempotency.digest) {
        throw new PetrimeshError(
          'conflict',
          'This idempotency key was used for other tokens. Use a new key for each put.',
        );
      }
      this.links.confirm(receipt.peers, () => done(true));
      return;
    }
    const placings = this.check(place, request);
    if (this.ledger.observer) {
      this.ledger.observe({
        is: 'accept',
        key: idempotency?.key,
        tokens: placings.map((each) => wirePlacing(each, now)),
      });
    }
    const peers = this.dispatch.put(placings);
    if (idempotency) {
      const { key, digest, keepMs = this.limits.idempotencyMs } = idempotency;
      const kept = { key, digest, until: now + keepMs, peers };
      this.keep(kept);
      this.ledger.record([Fact.Receipt, kept]);
    }
    this.links.confirm(peers, () => done(false));
  }

  snapshot(): Iterable<AnyFact> {
    const receipts = [...this.receipts.values()];
    return (function* () {
      for (const receipt of receipts) yield [Fact.Receipt, receipt];
    })();
  }

  private check(place: PlaceModel, { tokens, delays, idempotency }: PutRequest): Placing[] {
    const { tokensPerPut, idempotencyKeys } = this.limits;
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
    const timed = delays ? tokens.map((token, i) => after(delays[i] ?? 0, token)) : tokens;
    const placings = this.colours.placings(place, timed);
    if (idempotency && this.receipts.size >= idempotencyKeys) {
      throw full(`The limit idempotencyKeys (${idempotencyKeys}) is reached`);
    }
    for (const peer of new Set(placings.map(({ value }) => this.directory.destinationOf(place, value)))) {
      const link = peer === this.directory.self.id ? undefined : this.links.to(peer);
      if (link ? this.pressure.isFullAt(place, link) : this.pressure.isFull(place)) {
        throw full(`Place '${place.name}' is at its capacity of ${place.capacity}`);
      }
      if (link && this.links.congested.has(link)) throw full('A partition that owns some of the tokens is far behind');
    }
    return placings;
  }

  private keep(receipt: StoredReceipt): void {
    this.receipts.set(receipt.key, receipt);
    this.expiries.at(receipt.until, () => this.receipts.delete(receipt.key));
  }
}

function full(cause: string): PetrimeshError {
  return new PetrimeshError('full', `${cause}. Nothing was put. Try again later.`);
}
