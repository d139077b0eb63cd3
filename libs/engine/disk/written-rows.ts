import type { Value } from '../../net/model.js';
import { idPosition, past, START } from './keys.js';
import { BY_ID } from './table-layout.js';

/** A scan's first page is as large as its caller expects to need. That is usually nearly enough, so later ones start small, and grow to this. */
const MAX_PAGE = 512;
/** What a look-up costs, counted in rows read. */
const LOOKUP_COST = 8;
/** A front is remembered only if so many removed rows come before it. */
const MIN_PASSED = 8;

/** A token, or a receipt, as it is on disk. */
export interface Row {
  readonly id: number;
  readonly value: Value;
  readonly at: number;
  readonly origin?: string | undefined;
}

/** An entry of an index. Most are passed over, so the value is decoded only when it is asked for. */
export interface Listed {
  readonly position: string;
  readonly id: number;
  readonly at: number;
  read(): Row;
}

/** Delays are ended in order of time and then id. A cursor is the last one that has been. */
export type Cursor = readonly [at: number, id: number];

/** One table of the local copy. */
export interface TableReader {
  readonly count: number;
  readonly bytes: number;
  /** How many rows may be read at once, given how large they can be. */
  readonly maxRows: number;
  /** How many of its rows come after `cursor`, and so are in the index by time. */
  readonly timers: number;
  readonly cursor: Cursor;
  /** The first `limit` entries with this prefix, from a position on. Fewer only if there are no more. */
  scan(index: number, prefix: string, from: string, limit: number): Listed[];
}

/** What a checkpoint must store of one table. */
export interface TableChanges {
  /** In order of id. */
  readonly added: readonly Row[];
  readonly removed: readonly number[];
}

export function isAfter(at: number, id: number, [cursorAt, cursorId]: Cursor): boolean {
  return at > cursorAt || (at === cursorAt && id > cursorId);
}

/**
 * A table of the local copy as it is now. The copy holds the table as of the last checkpoint, so this leaves out the rows
 * that have been removed since. Rows that have been added since are in memory, and all have higher ids.
 */
export class WrittenRows {
  /** The highest id that has been written. */
  through = 0;
  /** A running total of what reading has cost, counted in rows. */
  cost = 0;
  table: TableReader | undefined;
  /**
   * By index and prefix: a position before which every row has been removed. A queue is read from its front again and
   * again, so this saves most of the work.
   */
  private readonly fronts = new Map<string, string>();

  /** `removed` has ids, each with a stamp that says when. Those not yet written count too: a checkpoint may be writing them. */
  constructor(readonly removed = new Map<number, number>()) {}

  /** The table now has the rows up to `through`, and lacks those that were removed with a stamp up to `stamp`. */
  written(table: TableReader, through: number, stamp: number): void {
    this.table = table;
    this.through = through;
    this.fronts.clear();
    for (const [id, removedAt] of this.removed) if (removedAt <= stamp) this.removed.delete(id);
  }

  /** The ids that the table still has. */
  removedIds(): number[] {
    return [...this.removed.keys()].filter((id) => id <= this.through);
  }

  get(id: number): Row | undefined {
    if (id > this.through || this.removed.has(id)) return undefined;
    this.cost += LOOKUP_COST;
    const [listed] = this.table?.scan(BY_ID, '', idPosition(id), 1) ?? [];
    return listed?.id === id ? listed.read() : undefined;
  }

  /** Not to be continued in a later turn of the event loop, since the table may have changed by then. */
  *scan(index: number, prefix: string, from: string, expected = 2): Generator<Listed> {
    const front = this.fronts.size > 0 ? (this.fronts.get(`${index}:${prefix}`) ?? START) : START;
    // How many rows it has passed over at the front, or -1 once it is not there.
    let passed = from <= front ? 0 : -1;
    for (let pages = 0, next = from > front ? from : front; this.table; pages++) {
      const limit = Math.min(
        pages === 0 ? expected : 4 ** pages,
        MAX_PAGE,
        index === BY_ID ? this.table.maxRows : Infinity,
      );
      const page = this.table.scan(index, prefix, next, limit);
      this.cost += LOOKUP_COST + page.length;
      for (const listed of page) {
        if (listed.id <= this.through && !this.removed.has(listed.id)) {
          passed = -1;
          yield listed;
        } else if (passed >= 0 && ++passed > MIN_PASSED) this.fronts.set(`${index}:${prefix}`, past(listed.position));
      }
      if (page.length < limit) return;
      next = past((page.at(-1) as Listed).position);
    }
  }

  /** The next few rows from this id on. Unlike a scan, they may be kept across turns of the event loop. */
  page(id: number, size = MAX_PAGE): Row[] {
    const rows: Row[] = [];
    for (const listed of this.from(id, size))
      if (rows.push(listed.read()) >= Math.min(size, this.table?.maxRows ?? size)) break;
    return rows;
  }

  from(id: number, expected = 16): Generator<Listed> {
    return this.scan(BY_ID, '', id > 1 ? idPosition(id) : START, expected);
  }
}
