/** The old owner's side of a move: it sends the keys that leave, a chunk at a time. After a restart it begins again. */

import type { Engine } from '../../engine/engine.js';
import { NOT_RESIDENT, type Token } from '../../engine/token.js';
import type { Model } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import type { Firings } from '../firing/firings.js';
import type { Confirmations } from '../messaging/confirmations.js';
import type { Links } from '../messaging/links.js';
import type { Message } from '../messaging/messages.js';
import { type Directory, isKeyed } from '../routing/directory.js';
import type { Firing } from '../state/firing.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { Receipts } from '../state/receipts.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { StoredReceipt } from '../stored/facts.js';
import type { WireToken } from '../stored/parcel.js';
import { wireToken } from '../stored/parcel.js';
import type { Key } from '../stored/routing-table.js';
import { shapeOf } from '../stored/structure.js';

/** Chunks that their receivers have not confirmed. More would only make other messages queue behind them. */
const WINDOW = 4;
/** Tokens looked at in one step, whether they leave or not. */
const STEP_TOKENS = 8192;
/** Reading a token from disk counts as so many. */
const LOOKS_PER_ROW = 4;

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
  /** Tokens that this owner has sent in this move. */
  sent = 0;
  /** The running firings of the keys that leave. No more of those start, so this list only shrinks. */
  private leaving: Firing[] = [];
  /** When the firings that still run are interrupted, by the steady clock. */
  private deadline = Infinity;
  private packing: Generator<void> | undefined;
  private chunk = new Chunk();
  private unconfirmed = 0;
  private packed = false;
  private flushed: 'no' | 'asked' | 'yes' = 'no';

  constructor(
    private readonly model: Model,
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly running: RunningFirings,
    private readonly firings: Firings,
    private readonly incidents: Incidents,
    private readonly receipts: Receipts,
    private readonly links: Links,
    private readonly confirmations: Confirmations,
    private readonly borrowed: Set<Token>,
  ) {}

  /** For each move in which this partition gives keys up, and again after a restart during one. */
  begin(): void {
    const { engine, running } = this;
    this.packing = undefined;
    this.packed = false;
    this.flushed = 'no';
    this.leaving = running.all.filter((firing) => !firing.isWaiting && this.leaves(firing.key));
    this.deadline = engine.steady + engine.limits.moveGraceMs;
  }

  get stage(): 'waiting for running firings' | 'sending' | 'waiting for its puts to land' {
    return this.packed ? 'waiting for its puts to land' : this.packing ? 'sending' : 'waiting for running firings';
  }

  /** Whether everything has been sent, and every put that the keys made from here has arrived. */
  get finished(): boolean {
    return this.packed && this.flushed === 'yes';
  }

  /** Whether a step would do something without waiting for an event. */
  get busy(): boolean {
    return this.packing !== undefined && !this.packed && this.unconfirmed < WINDOW;
  }

  get awaitedPeers(): string[] {
    return this.confirmations.awaited;
  }

  get nextWake(): number {
    return this.packing ? Infinity : this.deadline;
  }

  /** Call it only once every partition's mark is in, so that nothing more can arrive for the keys. */
  step(): void {
    while (this.leaving.at(-1)?.finished) this.leaving.pop();
    if (!this.packing && (this.leaving.length === 0 || this.mayInterrupt)) this.packing = this.pack();
    if (this.busy) this.sendChunk();
    if (this.packed && this.flushed === 'no') this.flush();
  }

  /** For a partition that has been removed. Late arrivals that fit no place have become incidents, which it must not keep. */
  forwardIncidents(): void {
    const { directory, incidents, links } = this;
    for (const incident of incidents.all()) links.send(links.to(directory.own.home.id), incidents.depart(incident));
  }

  /** An effect that holds its tokens until it has ended is waited for, or its rerun would start beside it. */
  private get mayInterrupt(): boolean {
    return (
      this.engine.steady >= this.deadline &&
      !this.leaving.some(({ transition, finished }) => !finished && transition.effect?.holdUntilEnded)
    );
  }

  private sendChunk(): void {
    const { links, confirmations } = this;
    this.packed = this.packing?.next().done === true;
    const { messages } = this.chunk;
    this.chunk = new Chunk();
    for (const [peer, message] of messages) links.send(links.to(peer), message);
    this.unconfirmed++;
    confirmations.ask([...new Set(messages.map(([peer]) => peer))], () => this.unconfirmed--);
  }

  /** Yields when the chunk is full. Firings go first: one that is interrupted puts tokens, or becomes an incident. */
  private *pack(): Generator<void> {
    const { model, engine, ledger, incidents, receipts } = this;
    const full = () => this.chunk.bytes >= engine.limits.moveChunkBytes;
    // Looked for again and again, since a try that fails between two chunks leaves a new firing for the next.
    const leaving = () => this.running.all.filter((firing) => this.leaves(firing.key));
    for (let some = leaving(); some.length > 0; some = leaving()) {
      for (const firing of some) {
        if (!firing.finished) this.packFiring(firing);
        if (full()) yield;
      }
    }
    for (const incident of incidents.all()) {
      if (this.leaves(incident.key)) this.chunk.add(this.ownerOf(incident.key), incidents.depart(incident));
      if (full()) yield;
    }
    let looked = 0;
    const isStepUsed = (looks: number) => {
      looked = looked >= STEP_TOKENS ? looks : looked + looks;
      return full() || looked >= STEP_TOKENS;
    };
    for (const place of model.places) {
      if (place.external || (!isKeyed(place) && this.directory.member)) continue;
      // Later tokens need not be looked at, since the keys that leave gain no more.
      const end = ledger.nextToken;
      for (let from = 0; from < end; ) {
        const tokens = ledger.marking.tokensFrom(place, from);
        from = end;
        for (const token of tokens) {
          const looks = token.position === NOT_RESIDENT ? LOOKS_PER_ROW : 1;
          if (token.id >= end) break;
          this.packToken(token);
          if (!isStepUsed(looks)) continue;
          from = token.id + 1;
          break;
        }
        if (full() || looked >= STEP_TOKENS) yield;
        if (looked >= STEP_TOKENS) looked = 0;
      }
    }
    // The put's tokens have landed by the time that the new owner answers a retry, because of `flush`.
    for (const receipt of receipts.depart((key) => this.leaves(key))) {
      if (receipt) this.chunk.addReceipt(this.ownerOf(receipt.key), receipt);
      if (isStepUsed(1)) yield;
    }
  }

  private packFiring(firing: Firing): void {
    const { running, firings, ledger } = this;
    const { transition, taken, key = null } = firing;
    const id = running.idOf(firing);
    if (!firings.depart(firing)) return;
    const tokens = taken.map((token) => wireToken(token, ledger.marking.now));
    const shape = shapeOf(transition);
    const ids = taken.map((token) => token.id);
    const binding = firing.stored;
    this.chunk.add(this.ownerOf(key), {
      is: 'firing',
      id,
      transition: transition.id,
      shape,
      key,
      binding,
      ...(firing.progress && { progress: firing.progress }),
      ids,
      tokens,
    });
    for (const token of taken) ledger.remove(token);
    this.sent += taken.length;
  }

  private packToken(token: Token): void {
    const { directory, ledger, borrowed } = this;
    if (token.tenure !== 'own' || directory.isOwn(token.place, token.value)) return;
    if (token.state === 'locked') {
      // A firing or an incident of a key that stays has locked it. It counts as borrowed from now on, and is sent when freed.
      token.tenure = 'borrowed';
      borrowed.add(token);
      return;
    }
    this.chunk.addToken(directory.destinationOf(token.place, token.value), wireToken(token, ledger.marking.now));
    ledger.remove(ledger.marking.find(token.place, token.id) as Token);
    this.sent++;
  }

  /** Waits until all earlier puts have arrived. Otherwise a key's first put from its new owner could overtake its last from here (S7). */
  private flush(): void {
    const { directory, links, confirmations, model } = this;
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

  /** An incident that has no key leaves only when the whole partition is removed. */
  private leaves(key: Key | undefined): boolean {
    const { directory } = this;
    return key === undefined ? !directory.member : this.ownerOf(key) !== directory.self.id;
  }

  private ownerOf(key: Key | undefined): string {
    return this.directory.own.ownerOf(key ?? null).id;
  }
}
