/** Reads the history a page at a time. Given several queries, it merges their entries in the order of time. */
import type { HistoryEntry, HistoryPage } from '../../../../libs/admin/history/history.js';
import { call, type Fields, inTurns, query, segment } from '../api.js';

const PER_PAGE = 50;
/** A page may be empty and yet have a next, so that one click must not read without end. */
const MAX_CALLS = 20;

interface Source {
  readonly fields: Fields;
  readonly unread: HistoryEntry[];
  /** Undefined before the first page, and null after the last. */
  cursor: string | null | undefined;
}

export class HistoryReader {
  readonly entries: HistoryEntry[] = [];
  readonly missing = new Set<string>();
  readonly notKept = new Set<string>();
  private readonly sources: readonly Source[];
  private readonly seen = new Set<string>();
  private given = 0;

  constructor(
    readonly net: string,
    ...queries: Fields[]
  ) {
    this.sources = queries.map((fields) => ({ fields, unread: [], cursor: undefined }));
  }

  get hasMore(): boolean {
    return this.sources.some(({ unread, cursor }) => unread.length > 0 || cursor !== null);
  }

  get hasGaps(): boolean {
    return this.missing.size + this.notKept.size > 0;
  }

  /** The entries after those that it has given before. */
  async more(): Promise<HistoryEntry[]> {
    let calls = 0;
    while (this.hasMore && this.entries.length - this.given < PER_PAGE) {
      // Until each source has shown its next entry, it is not known which is the oldest.
      const spent = this.sources.filter(({ unread, cursor }) => unread.length === 0 && cursor !== null);
      if (spent.length === 0) this.takeOldest();
      else if (calls++ < MAX_CALLS) await inTurns(spent, (source) => this.fill(source));
      else break;
    }
    const fresh = this.entries.slice(this.given);
    this.given = this.entries.length;
    return fresh;
  }

  private takeOldest(): void {
    const timeOf = ({ unread }: Source) => unread[0]?.at ?? Infinity;
    const entry = this.sources.reduce((a, b) => (timeOf(b) < timeOf(a) ? b : a)).unread.shift() as HistoryEntry;
    const identity = JSON.stringify([entry.is, entry.firing, entry.tries, entry.at]);
    if (!this.seen.has(identity)) this.entries.push(entry);
    this.seen.add(identity);
  }

  private async fill(source: Source): Promise<void> {
    const fields = { ...source.fields, all: 'true', limit: String(PER_PAGE), cursor: source.cursor };
    const { entries, next, missing, notKept } = await call<HistoryPage>(
      `/${segment(this.net)}/history${query(fields)}`,
    );
    source.unread.push(...entries);
    source.cursor = next;
    for (const partition of missing) this.missing.add(partition);
    for (const partition of notKept) this.notKept.add(partition);
  }
}
