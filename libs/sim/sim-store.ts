import { MemoryStream } from '../backends/memory/memory-stream.js';
import { PetrimeshError } from '../net/errors.js';
import type { Envelope, Message, Signal } from '../partition/messaging/messages.js';
import { decode, decodeAll } from '../partition/stored/codec.js';
import { type AnyFact, Fact } from '../partition/stored/facts.js';
import { Assembler, unframe } from '../partition/stored/records.js';

export interface StoreOptions {
  /** Small records make batches split. */
  readonly recordBytes: number;
  readonly inboxEnvelopes: number;
}

export interface Witness {
  count(what: string): void;
  /** An observer's note is now in the log, in a whole batch. */
  committed(note: unknown): void;
  /** A step of a move is now in the log. Its writer has yet to be told. */
  moved(step: string): void;
}

/** The log is the one witness of what was committed, whatever its writer was told. */
class WitnessedLog extends MemoryStream {
  private readonly assembler = new Assembler();
  private lastWriter = '';

  constructor(
    name: string,
    recordBytes: number,
    private readonly witness: Witness,
  ) {
    super(name, recordBytes);
  }

  override async append(topic: string, record: Uint8Array, after: number): Promise<boolean> {
    const part = unframe(record, this.name);
    if (!(await super.append(topic, record, after))) {
      this.witness.count(part.writer === this.lastWriter ? 'append that had landed' : 'fenced write');
      return false;
    }
    this.lastWriter = part.writer;
    if (part.part === 1) this.witness.count('split batch');
    const batch = this.assembler.add(part, this.name);
    for (const fact of batch ? decodeAll<AnyFact[]>(batch).flat() : []) {
      if (fact[0] === Fact.Note) this.witness.committed(fact[1]);
      if (fact[0] === Fact.Aside) this.witness.count('put set aside');
      const step = stepOfMove(fact);
      if (step) this.witness.moved(step);
    }
    return true;
  }

  override trim(before: number): Promise<void> {
    this.witness.count('trimmed log');
    return super.trim(before);
  }
}

/** All that one partition has in the store. It outlives every process. */
export class SimStore {
  readonly log: MemoryStream;
  readonly snapshots: MemoryStream;
  readonly archive: MemoryStream;
  readonly inbox: { readonly sequence: number; readonly envelope: Uint8Array }[] = [];
  readonly readers = new Set<() => void>();
  /** The number of the last envelope that the inbox has had. */
  posted = 0;
  private readonly highest = new Map<string, number>();

  constructor(
    name: string,
    private readonly options: StoreOptions,
    private readonly witness: Witness,
  ) {
    this.log = new WitnessedLog(`the log of ${name}`, options.recordBytes, witness);
    this.snapshots = new MemoryStream(`the snapshots of ${name}`, options.recordBytes);
    this.archive = new MemoryStream(`the archive of ${name}`, options.recordBytes);
  }

  async post(envelope: Uint8Array): Promise<void> {
    if (this.inbox.length >= this.options.inboxEnvelopes) {
      this.witness.count('full inbox');
      throw new PetrimeshError('full', 'The inbox is full.');
    }
    this.inbox.push({ sequence: ++this.posted, envelope });
    const { from, parcels } = decode<Envelope>(envelope);
    for (const { number, body } of parcels) {
      const highest = this.highest.get(from) ?? 0;
      if (number > 0 && number <= highest) this.witness.count('resend');
      else for (const item of decodeAll<Message | Signal>(body)) this.witness.count(describe(item));
      this.highest.set(from, Math.max(highest, number));
    }
    for (const reader of this.readers) reader();
  }

  trimInbox(through: number): void {
    while (this.inbox[0] && this.inbox[0].sequence <= through) this.inbox.shift();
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
