import { PetrimeshError } from '../../net/errors.js';
import type { Inbox, Mail } from '../../runtime/backend.js';

const PAGE = 64;

export class MemoryInbox implements Inbox {
  private records: Mail[] = [];
  private count = 0;
  private readonly watchers = new Set<(mail: Mail) => void>();

  /** `capacity` is in envelopes. */
  constructor(private readonly capacity = Infinity) {}

  async send(envelope: Uint8Array): Promise<void> {
    if (this.records.length >= this.capacity) throw new PetrimeshError('full', 'The inbox is full.');
    const mail = { sequence: ++this.count, envelope };
    this.records.push(mail);
    for (const arrived of this.watchers) arrived(mail);
  }

  async last(): Promise<number> {
    return this.count;
  }

  async read(after: number): Promise<Mail[]> {
    const from = Math.max(0, after - (this.count - this.records.length));
    return this.records.slice(from, from + PAGE);
  }

  async trim(through: number): Promise<void> {
    this.records = this.records.filter(({ sequence }) => sequence > through);
  }

  watch(arrived: (mail: Mail) => void): () => void {
    this.watchers.add(arrived);
    return () => this.watchers.delete(arrived);
  }
}
