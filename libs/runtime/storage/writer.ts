import { Assembler, damaged, FIRST_FORMAT, frame, partsOf, unframe } from '../../partition/stored/records.js';
import type { Stream } from './stream.js';

/** Appends payloads to a stream, one record in flight: a deposed writer's pipelined appends could land after the new owner's. */
export class Writer {
  constructor(
    readonly stream: Stream,
    /** Unique to this owner, so that no other's record equals one of its own. */
    readonly id: string,
    public last: number,
    public format = FIRST_FORMAT,
  ) {}

  /** Returns false if another writer got in between. Each record is marked with its own number. */
  async append(topic: string, payload: Uint8Array, puts?: readonly number[]): Promise<boolean> {
    for (const part of partsOf(payload, this.stream.recordBytes)) {
      const record = frame(this.id, { mark: this.last + 1, ...part }, this.format);
      const landed =
        (await this.stream.append(topic, record, this.last, part.last ? puts : undefined)) ||
        (await this.hasLanded(record));
      // Readers drop the parts so far, since a payload counts only when whole.
      if (!landed) return record.length > this.stream.recordBytes && this.append(topic, payload, puts);
      this.last++;
    }
    return true;
  }

  /** Whether no other writer has appended since this one did. An append of its own may be in flight. */
  async isLast(): Promise<boolean> {
    const { last } = this;
    const head = await this.stream.last();
    const [stored] = head > last ? await this.stream.read(head) : [];
    return head <= last || (stored !== undefined && unframe(stored.record, this.stream.name).writer === this.id);
  }

  /** An append whose answer was lost may have landed, and then its retry is refused just as if it were fenced. */
  private async hasLanded(record: Uint8Array): Promise<boolean> {
    const [stored] = await this.stream.read(this.last + 1);
    return stored !== undefined && Buffer.compare(stored.record, record) === 0;
  }
}

/** Reads what a `Writer` wrote, and notices any record that is missing, misplaced or altered. */
export class Reader {
  private readonly assembler = new Assembler();
  bytes = 0;

  constructor(
    private readonly stream: Stream,
    /** The number of the last record read. */
    public last: number,
  ) {}

  async readThrough(end: number, each: (payload: Uint8Array, where: string) => unknown): Promise<void> {
    for await (const [payload, where] of this.payloadsThrough(end)) await each(payload, where);
  }

  /** `last` is each payload's last record while the caller has it. */
  async *payloadsThrough(end: number): AsyncGenerator<[payload: Uint8Array, where: string]> {
    if (end < this.last) throw damaged(`${this.stream.name} ends at record ${end}, but had reached ${this.last}`);
    while (this.last < end) {
      const page = await this.stream.read(this.last + 1);
      if (page.length === 0) throw this.missing();
      for (const { sequence, record } of page) {
        if (sequence !== this.last + 1) throw this.missing();
        const where = `Record ${sequence} of ${this.stream.name}`;
        const part = unframe(record, where);
        if (part.mark !== sequence) throw damaged(`${where} was written as record ${part.mark}`);
        const payload = this.assembler.add(part, where);
        this.bytes += record.length;
        this.last++;
        if (payload) yield [payload, where];
        if (this.last === end) return;
      }
    }
  }

  private missing(): Error {
    return damaged(`Record ${this.last + 1} of ${this.stream.name} is missing`);
  }
}
