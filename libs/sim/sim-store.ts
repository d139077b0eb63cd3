/** The simulated store: the memory backend, which also counts what happens to it. It outlives every simulated process. */

import { MemoryBackend } from '../backends/memory/memory-backend.js';
import { MemoryInbox } from '../backends/memory/memory-inbox.js';
import { MemoryStream } from '../backends/memory/memory-stream.js';
import type { Envelope, Message, Signal } from '../partition/messaging/messages.js';
import { decode, decodeAll } from '../partition/stored/codec.js';
import { type AnyFact, Fact } from '../partition/stored/facts.js';
import { Assembler, unframe } from '../partition/stored/records.js';
import type { Member } from '../partition/stored/routing-table.js';
import type { Inbox } from '../runtime/backend.js';
import { stepsIn } from '../runtime/storage/replay.js';
import type { Streams } from '../runtime/storage/stream.js';
import type { SimRequests } from './sim-requests.js';

export interface StoreOptions {
  /** Small records make batches split. */
  readonly recordBytes: number;
  readonly inboxEnvelopes: number;
}

export interface StoreObserver {
  count(what: string): void;
  /** An observer's note is now in the log, in a whole batch. */
  committed(note: unknown): void;
  /** A step of a move is now in the log. Its writer has yet to be told. */
  moved(partition: Member, step: string): void;
}

/** Only the log itself knows what was committed: its writer may have been told otherwise. */
class ObservedLog extends MemoryStream {
  private readonly assembler = new Assembler();
  private lastWriter = '';

  constructor(
    private readonly partition: Member,
    recordBytes: number,
    private readonly observer: StoreObserver,
  ) {
    super(`the log of ${partition.name}`, recordBytes);
  }

  override async append(topic: string, record: Uint8Array, after: number): Promise<boolean> {
    const part = unframe(record, this.name);
    if (!(await super.append(topic, record, after))) {
      this.observer.count(part.writer === this.lastWriter ? 'append that had landed' : 'fenced write');
      return false;
    }
    this.lastWriter = part.writer;
    if (part.part === 1) this.observer.count('split batch');
    const batch = this.assembler.add(part, this.name);
    for (const fact of batch ? stepsIn(batch).flat() : []) {
      if (fact[0] === Fact.Note) this.observer.committed(fact[1]);
      if (fact[0] === Fact.Disk) this.observer.count(fact[1].dropped[0] > 0 ? 'dropped piece' : 'checkpoint');
      if (fact[0] === Fact.Aside) this.observer.count('put set aside');
      const step = stepOfMove(fact);
      if (step) this.observer.moved(this.partition, step);
    }
    return true;
  }

  override trim(before: number): Promise<void> {
    this.observer.count('trimmed log');
    return super.trim(before);
  }
}

class ObservedInbox extends MemoryInbox {
  /** By sender: the highest number of a parcel so far. */
  private readonly highest = new Map<string, number>();

  constructor(
    capacity: number,
    private readonly observer: StoreObserver,
  ) {
    super(capacity);
  }

  override async send(envelope: Uint8Array): Promise<void> {
    await super.send(envelope).catch((error) => {
      this.observer.count('full inbox');
      throw error;
    });
    const { from, parcels } = decode<Envelope>(envelope);
    for (const { number, body } of parcels) {
      const highest = this.highest.get(from) ?? 0;
      if (number > 0 && number <= highest) this.observer.count('resend');
      else for (const item of decodeAll<Message | Signal>(body)) this.observer.count(describe(item));
      this.highest.set(from, Math.max(highest, number));
    }
  }
}

export class SimStore extends MemoryBackend {
  constructor(
    private readonly options: StoreOptions,
    private readonly observer: StoreObserver,
    newId: () => string,
    override readonly requests: SimRequests,
  ) {
    super({ newId });
  }

  protected override newStreams(partition: Member): Streams {
    const { recordBytes } = this.options;
    return {
      log: new ObservedLog(partition, recordBytes, this.observer),
      snapshots: new MemoryStream(`the snapshots of ${partition.name}`, recordBytes),
      archive: new MemoryStream(`the archive of ${partition.name}`, recordBytes),
    };
  }

  protected override newInbox(): Inbox {
    return new ObservedInbox(this.options.inboxEnvelopes, this.observer);
  }
}

function stepOfMove(fact: AnyFact): string | undefined {
  if (fact[0] === Fact.Passed) return 'a lane is let in';
  if (fact[0] === Fact.Sent) {
    return decodeAll<Message | Signal>(fact[2].body).some(({ is }) => is === 'cargo') ? 'a chunk is sent' : undefined;
  }
  if (fact[0] !== Fact.Move) return undefined;
  const { unturned, giving, unhanded, gone } = fact[1];
  if (unturned.length > 0) return 'marks are awaited';
  if (giving) return 'the marks are in';
  return gone ? 'it has left' : unhanded.length > 0 ? 'keys are awaited' : 'the keys are in';
}

function describe(item: Message | Signal): string {
  return item.is === 'offer' && item.held ? "'offer' of held tokens" : `'${item.is}'`;
}
