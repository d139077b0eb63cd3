/**
 * Ranges that do not fit in memory, as in an external merge sort. They are written in sorted *runs*, and only the block
 * at the front of each run is read back.
 */
import type { Heap, HeapMember } from '../heap.js';

const BLOCK_ENTRIES = 64;

/** A range's first position, and its name. */
export type RunEntry = readonly [from: string, name: string];
export type SavedRun = readonly [block: number, lastBlock: number, offset: number, from: string];

/** The blocks of all runs. They reach the local copy, and leave it, together with the progress that refers to them. */
export class Blocks {
  next = 0;
  readonly unsaved = new Map<number, readonly RunEntry[]>();
  /** Blocks that have been read to their end. */
  finished: number[] = [];
  readSaved: (block: number) => readonly RunEntry[] = () => [];

  get unsavedEntries(): number {
    return this.unsaved.size * BLOCK_ENTRIES;
  }

  /** `entries` must not be empty. */
  write(entries: RunEntry[]): Run {
    entries.sort(([a], [b]) => (a < b ? -1 : 1));
    const first = this.next;
    for (let at = 0; at < entries.length; at += BLOCK_ENTRIES)
      this.unsaved.set(this.next++, entries.slice(at, at + BLOCK_ENTRIES));
    return new Run(this, [first, this.next - 1, 0, (entries[0] as RunEntry)[0]]);
  }

  read(block: number): readonly RunEntry[] {
    return this.unsaved.get(block) ?? this.readSaved(block);
  }

  finish(block: number): void {
    this.unsaved.delete(block);
    this.finished.push(block);
  }
}

export class Run implements HeapMember {
  heap: Heap | undefined = undefined;
  position = 0;
  /** The position of its next entry. */
  from: string;
  private block: number;
  private offset: number;
  private readonly lastBlock: number;
  private entries: readonly RunEntry[] | undefined;

  constructor(
    private readonly blocks: Blocks,
    saved: SavedRun,
  ) {
    [this.block, this.lastBlock, this.offset, this.from] = saved;
  }

  get saved(): SavedRun {
    return [this.block, this.lastBlock, this.offset, this.from];
  }

  get isEmpty(): boolean {
    return this.block > this.lastBlock;
  }

  take(): RunEntry {
    this.entries ??= this.blocks.read(this.block);
    const entry = this.entries[this.offset++] as RunEntry;
    if (this.offset === this.entries.length) {
      this.blocks.finish(this.block++);
      this.offset = 0;
      this.entries = this.isEmpty ? [] : this.blocks.read(this.block);
    }
    this.from = this.entries[this.offset]?.[0] ?? this.from;
    return entry;
  }
}
