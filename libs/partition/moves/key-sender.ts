/** The old owner's side of a move: it sends the keys that leave, a chunk at a time. After a restart it begins again. */
import { isToken } from '../../engine/stock.js';
import type { Token } from '../../engine/token.js';
import { sizeOf } from '../../net/plain.js';
import { wireToken } from '../messaging/dispatch.js';
import type { Message, WireToken } from '../messaging/messages.js';
import type { Parts } from '../parts.js';
import { isKeyed } from '../routing/directory.js';
import type { Firing } from '../state/firing.js';
import type { StoredReceipt } from '../stored/facts.js';
import type { Key } from '../stored/routing-table.js';
import { shapeOf } from '../stored/structure.js';

/** Chunks that their receivers have not confirmed. More would only make other messages queue behind them. */
const WINDOW = 4;
/** Tokens looked at in one step, whether they leave or not. */
const STEP_TOKENS = 8192;

/** What one step sends. */
class Chunk {
  bytes = 0;
  readonly messages: [peer: string, message: Message][] = [];
  private readonly tokens = new Map<string, WireToken[]>();
  private readonly receipts = new Map<string, StoredReceipt[]>();

  add(peer: string, message: Message): void {
    this.messages.push([peer, message]);
    this.bytes += sizeOf(message);
  }

  addToken(peer: string, token: WireToken): void {
    this.addTo(this.tokens, peer, token, (tokens) => ({ is: 'cargo', tokens }));
  }

  addReceipt(peer: string, receipt: StoredReceipt): void {
    this.addTo(this.receipts, peer, receipt, (receipts) => ({ is: 'receipts', receipts }));
  }

  private addTo<T>(lists: Map<string, T[]>, peer: string, item: T, wrap: (list: T[]) => Message): void {
    const list = lists.get(peer) ?? [];
    if (list.push(item) === 1) this.messages.push([peer, wrap(list)]);
    lists.set(peer, list);
    this.bytes += sizeOf(item);
  }
}

export class KeySender {
  /** Tokens sent since this owner started. */
  sent = 0;
  /** No firing starts for a key that leaves, so this list only shrinks. */
  private readonly firings: Firing[];
  private readonly deadline: number;
  private packing: Generator<void> | undefined;
  private chunk = new Chunk();
  private unconfirmed = 0;
  private packed = false;
  private flushed: 'no' | 'asked' | 'yes' = 'no';

  constructor(private readonly parts: Parts) {
    const { engine, firings } = parts;
    this.firings = firings.running.filter((firing) => this.leaves(firing.key));
    this.deadline = engine.steady + engine.limits.moveGraceMs;
  }

  get stage(): 'waiting for running firings' | 'sending' | 'waiting for its puts to land' {
    return this.packed ? 'waiting for its puts to land' : this.packing ? 'sending' : 'waiting for running firings';
  }

  /** Everything has been sent, and all that the keys put from here is ahead of what they will put from elsewhere. */
  get finished(): boolean {
    return this.packed && this.flushed === 'yes';
  }

  /** Whether a step would do something without waiting for an event. */
  get busy(): boolean {
    return this.packing !== undefined && !this.packed && this.unconfirmed < WINDOW;
  }

  get nextWake(): number {
    return this.packing ? Infinity : this.deadline;
  }

  /** Only once every partition has turned, so that nothing more arrives for the keys. */
  step(): void {
    while (this.firings.at(-1)?.finished) this.firings.pop();
    if (!this.packing && (this.firings.length === 0 || this.mayInterrupt)) this.packing = this.pack();
    if (this.busy) this.sendChunk();
    if (this.packed && this.flushed === 'no') this.flush();
  }

  /** An effect that holds its tokens until it has ended is waited for, or its rerun would start beside it. */
  private get mayInterrupt(): boolean {
    return (
      this.parts.engine.steady >= this.deadline &&
      !this.firings.some(({ transition, finished }) => !finished && transition.effect?.holdUntilEnded)
    );
  }

  private sendChunk(): void {
    const { links, confirmations } = this.parts;
    this.packed = this.packing?.next().done === true;
    const { messages } = this.chunk;
    this.chunk = new Chunk();
    for (const [peer, message] of messages) links.send(links.to(peer), message);
    this.unconfirmed++;
    confirmations.ask([...new Set(messages.map(([peer]) => peer))], () => this.unconfirmed--);
  }

  /** Yields when the chunk is full. Firings go first: one that is interrupted puts tokens, or becomes an incident. */
  private *pack(): Generator<void> {
    const { model, engine, ledger, incidents, intake } = this.parts;
    const full = () => this.chunk.bytes >= engine.limits.moveChunkBytes;
    for (const firing of this.firings) {
      if (!firing.finished) this.packFiring(firing);
      if (full()) yield;
    }
    for (const incident of incidents.all()) {
      if (this.leaves(incident.key)) this.chunk.add(this.ownerOf(incident.key), incidents.depart(incident));
      if (full()) yield;
    }
    let looked = 0;
    for (const place of model.places) {
      if (place.external || (!isKeyed(place) && this.parts.directory.member)) continue;
      // The list is fixed now, which is safe since the keys that leave gain no more tokens.
      for (const token of ledger.marking.stock(place).freeze()) {
        if (isToken(token) && token.state !== 'gone') this.packToken(token);
        if (full() || ++looked % STEP_TOKENS === 0) yield;
      }
    }
    for (const receipt of intake.all()) {
      // All that it put has landed by the time that the new owner answers for it.
      if (this.leaves(receipt.key)) this.chunk.addReceipt(this.ownerOf(receipt.key), intake.depart(receipt));
      if (full() || ++looked % STEP_TOKENS === 0) yield;
    }
  }

  private packFiring(firing: Firing): void {
    const { firings, ledger } = this.parts;
    const { transition, taken, key = null } = firing;
    const id = firings.idOf(firing);
    if (!firings.depart(firing)) return;
    const tokens = taken.map((token) => wireToken(token, ledger.marking.now));
    const [shape, ids] = [shapeOf(transition), taken.map((token) => token.id)];
    const binding = firing.stored;
    this.chunk.add(this.ownerOf(key), {
      is: 'firing',
      id,
      transition: transition.id,
      shape,
      key,
      binding,
      ids,
      tokens,
    });
    for (const token of taken) ledger.remove(token);
    this.sent += taken.length;
  }

  private packToken(token: Token): void {
    const { directory, ledger, arrivals } = this.parts;
    if (token.tenure !== 'own' || directory.isOwn(token.place, token.value)) return;
    if (token.state === 'locked') {
      // A key that stays has it, and from now on has it on loan.
      token.tenure = 'borrowed';
      arrivals.borrowed.add(token);
      return;
    }
    this.chunk.addToken(directory.destinationOf(token.place, token.value), wireToken(token, ledger.marking.now));
    ledger.remove(token);
    this.sent++;
  }

  /** Or a key's first put from its new owner could overtake its last from here (S7). */
  private flush(): void {
    const { directory, links, confirmations, model } = this.parts;
    const imported = [...directory.imported.values()];
    if (imported.some((route) => route.previous)) return;
    const putTo = new Set(
      model.transitions.flatMap(({ outcomes }) => outcomes.flatMap(({ arcs }) => arcs.map(({ place }) => place.net))),
    );
    const peers = [directory.route, ...imported.filter((route) => putTo.has(route.router.layout.net))]
      .flatMap((route) => route.router.layout.partitions.map(({ id }) => id))
      .filter((id) => id !== directory.self.id && links.to(id).hasCarriedTokens);
    this.flushed = 'asked';
    confirmations.ask(peers, () => {
      this.flushed = 'yes';
    });
  }

  /** What has no key stays for as long as the partition does. */
  private leaves(key: Key | undefined): boolean {
    const { directory } = this.parts;
    return key === undefined ? !directory.member : this.ownerOf(key) !== directory.self.id;
  }

  private ownerOf(key: Key | undefined): string {
    return this.parts.directory.own.ownerOf(key ?? null).id;
  }
}
