import type { Engine } from '../../engine/engine.js';
import { PetrimeshError } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import { after } from '../../net/place.js';
import { Colours, type Placing } from '../../net/tokens/colour.js';
import type { Confirmations } from '../messaging/confirmations.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Links } from '../messaging/links.js';
import type { Memory } from '../messaging/memory.js';
import type { Pressure } from '../messaging/pressure.js';
import { type Directory, isKeyed, keyOf } from '../routing/directory.js';
import type { Ledger } from '../state/ledger.js';
import type { Lineage } from '../state/lineage.js';
import type { Receipts } from '../state/receipts.js';
import { validTraceparent } from '../stored/origin.js';
import { wirePlacing } from '../stored/parcel.js';
import type { PutRequest } from './requests.js';

/** Puts from outside the net: all are checked before any is put, and a retry puts nothing twice. */
export class Puts {
  private readonly colours: Colours;

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly receipts: Receipts,
    private readonly links: Links,
    private readonly confirmations: Confirmations,
    private readonly pressure: Pressure,
    private readonly memory: Memory,
    private readonly dispatch: Dispatch,
    private readonly lineage: Lineage | undefined,
  ) {
    this.colours = new Colours(engine.limits);
  }

  /** Whether it may be a retry of one that was accepted, and so must never be told that nothing was put. */
  mayHaveAccepted({ idempotency, epoch: layoutEpoch = 0 }: PutRequest): boolean {
    const { route } = this.directory;
    if (idempotency === undefined) return false;
    return (
      this.receipts.get(idempotency.key) !== undefined ||
      layoutEpoch !== route.router.layout.epoch ||
      !!route.donorOf(idempotency.key)
    );
  }

  /**
   * Calls `done` once every token has landed, so that the caller's next put cannot overtake them. Returns false, and
   * does nothing, if some are for keys that are moving.
   */
  put(place: PlaceModel, request: PutRequest, done: (repeated: boolean) => void): boolean {
    const { engine, ledger, directory, links, dispatch, confirmations } = this;
    const { now } = engine;
    const { idempotency } = request;
    this.receipts.expire();
    const receipt = idempotency && this.receipts.get(idempotency.key);
    if (receipt) {
      if (receipt.digest !== idempotency.digest) {
        throw new PetrimeshError(
          'conflict',
          'This idempotency key was used for other tokens. Use a new key for each put.',
        );
      }
      // A removed partition is not asked: it had landed the tokens before it sent its keys away.
      const peers = receipt.peers.filter((peer) => !links.to(peer).stored.gone);
      confirmations.ask(peers, () => done(true));
      return true;
    }
    const placings = this.check(place, request);
    if (isKeyed(place) && placings.some(({ value }) => directory.route.donorOf(keyOf(place, value)))) return false;
    if (ledger.observer) {
      ledger.observe({ is: 'accept', key: idempotency?.key, tokens: placings.map((each) => wirePlacing(each, now)) });
    }
    let from = 0;
    for (const { count, traceparent } of request.queued ?? [
      { count: placings.length, traceparent: request.traceparent },
    ]) {
      this.lineage?.accepted(placings.slice(from, from + count), validTraceparent(traceparent), request.by);
      from += count;
    }
    const peers = dispatch.put(placings);
    if (idempotency) {
      const { key, digest, keepMs = engine.limits.idempotencyMs } = idempotency;
      this.receipts.add([{ key, digest, until: now + keepMs, peers }]);
    }
    for (const { id } of request.queued ?? []) ledger.work.queuedPuts.push(id);
    // Later queued puts follow over the same links, so they keep their order without waiting for a partition that is down.
    confirmations.ask(request.queued ? [] : peers, () => done(false));
    return true;
  }

  private check(place: PlaceModel, { tokens, delays, idempotency, queued }: PutRequest): Placing[] {
    const { engine, directory, links, pressure, memory } = this;
    const { tokensPerPut, idempotencyKeys } = engine.limits;
    if (!place.input) {
      throw new PetrimeshError(
        'forbidden',
        `Place '${place.name}' is not among the net's inputs (S12). Add it to them.`,
      );
    }
    if (tokens.length > tokensPerPut && !queued) {
      throw new PetrimeshError(
        'input',
        `${tokens.length} tokens pass the limit tokensPerPut (${tokensPerPut}). Split them.`,
      );
    }
    const atCapacity = () => full(`Place '${place.name}' is at its capacity of ${place.capacity}`);
    // Refused callers retry often. With one partition the refusal does not depend on the keys, so checking the tokens is saved.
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
}

function full(cause: string): PetrimeshError {
  return new PetrimeshError('full', `${cause}. Nothing was put. Try again later.`);
}
