import type { Stored, Stream } from '../../runtime/storage/stream.js';

const PAGE = 64;

/** A stream that lasts as long as the process. */
export class MemoryStream implements Stream {
  private records: (Stored & { readonly topic: string })[] = [];
  private trimmed = 0;

  constructor(
    readonly name: string,
    readonly recordBytes = 2 ** 20,
  ) {}

  async append(topic: string, record: Uint8Array, after: number): Promise<boolean> {
    if (after !== this.trimmed + this.records.length) return false;
    this.records.push({ sequence: after + 1, record, topic });
    return true;
  }

  async last(): Promise<number> {
    return this.trimmed + this.records.length;
  }

  async read(from: number, topic?: string, most = PAGE): Promise<Stored[]> {
    const page: Stored[] = [];
    for (let at = Math.max(0, from - this.trimmed - 1); at < this.records.length && page.length < most; at++) {
      const stored = this.records[at];
      if (stored && (topic === undefined || stored.topic === topic)) page.push(stored);
    }
    return page;
  }

  async latest(topic: string): Promise<Stored | undefined> {
    return this.records.findLast((stored) => stored.topic === topic);
  }

  async trim(before: number, topic?: string): Promise<void> {
    if (topic !== undefined) {
      // Records are found by position, so a blank one stays behind.
      const blank = { topic: '', record: new Uint8Array() };
      this.records = this.records.map((each) =>
        each.topic === topic && each.sequence < before ? { ...each, ...blank } : each,
      );
      return;
    }
    const kept = this.records.filter((stored) => stored.sequence >= before);
    this.trimmed += this.records.length - kept.length;
    this.records = kept;
  }
}
