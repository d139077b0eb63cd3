import { Heap, type HeapMember } from '../heap.js';
import type { Timer } from '../timers.js';
import { END, earlier, START } from './keys.js';
import { type Blocks, Run, type RunEntry, type SavedRun } from './runs.js';

const FIRST_SPLIT = 32;

/**
 * The tokens that have one prefix in one index, as far as they are absent and a transition's first arc might bind them.
 * Those from `from` on are *ready*: the search has yet to try them. Those from `parkedFrom` on have been tried, and wait
 * for a change. Either position may be too early, which costs only time.
 */
export class Range implements HeapMember {
  heap: Heap | undefined = undefined;
  position = 0;
  from = END;
  /** Nothing is known of a range that is not in memory, so a new one assumes the worst. */
  parkedFrom = START;
  /** Whether it waits for a change that could not find it again by its name. It must then stay in memory. */
  pinned = false;
  timer: Timer | undefined = undefined;
  /** How many tokens the next read loads, and the id of the last one that was loaded. */
  window = 1;
  lastId = 0;
  /** How many tokens it has loaded since it was last woken, and at how many it will next try to split itself. */
  loaded = 0;
  splitAt = FIRST_SPLIT;

  /** `name` is the index's number, a colon, and the prefix. */
  constructor(readonly name: string) {}
}

export interface SavedRanges {
  readonly entries: readonly RunEntry[];
  readonly runs: readonly SavedRun[];
}

/** Ranges of suspended tokens. They join the others when their suspension ends. */
interface Suspension {
  entries: Map<string, string>;
  readonly runs: Run[];
}

/** One transition's ranges, with the ready ones in order of position. At most `maxRanges` stay in memory, and the pinned ones. */
export class RangeQueue {
  private readonly ranges = new Map<string, Range>();
  /** Of ranges and runs. */
  private readonly ready = new Heap();
  private readonly suspensions = new Map<string, Suspension>();
  private trimAt: number;

  constructor(
    private readonly blocks: Blocks,
    private readonly maxRanges: number,
  ) {
    this.trimAt = maxRanges;
  }

  get size(): number {
    return this.ranges.size;
  }

  get readyCount(): number {
    return this.ready.size;
  }

  /** No ready token comes before this position. */
  get first(): string {
    return this.ready.size > 0 ? (this.ready.headRank as string) : END;
  }

  get(name: string): Range | undefined {
    return this.ranges.get(name);
  }

  open(name: string): Range {
    let range = this.ranges.get(name);
    if (!range) {
      range = new Range(name);
      this.ranges.set(name, range);
    }
    return range;
  }

  /** The range whose ready tokens come first. There must be one. */
  next(): Range {
    const head = this.ready.head as HeapMember;
    if (!(head instanceof Run)) return head as Range;
    const [from, name] = head.take();
    this.ready.remove(head);
    if (!head.isEmpty) this.addRun(head);
    return this.makeReady(name, from);
  }

  makeReady(name: string, from: string): Range {
    const range = this.open(name);
    if (from < range.from) this.moveFront(range, from);
    return range;
  }

  moveFront(range: Range, from: string): void {
    range.heap?.remove(range);
    range.from = from;
    if (from !== END) this.ready.add(range, from, 0);
  }

  /** Makes its parked tokens ready. */
  wake(name: string): Range {
    const range = this.open(name);
    if (range.parkedFrom < range.from) this.moveFront(range, range.parkedFrom);
    range.parkedFrom = END;
    range.pinned = false;
    range.loaded = 0;
    range.splitAt = FIRST_SPLIT;
    range.timer?.cancel();
    range.timer = undefined;
    return range;
  }

  suspend(reason: string, name: string, from: string): void {
    const suspension: Suspension = this.suspensions.get(reason) ?? { entries: new Map(), runs: [] };
    this.suspensions.set(reason, suspension);
    const { entries, runs } = suspension;
    entries.set(name, earlier(from, entries.get(name) ?? END));
    if (entries.size <= this.maxRanges) return;
    runs.push(this.blocks.write(entriesOf(suspension)));
    entries.clear();
  }

  isSuspended(reason: string): boolean {
    return this.suspensions.has(reason);
  }

  resume(reason: string): void {
    const suspension = this.suspensions.get(reason);
    this.suspensions.delete(reason);
    if (suspension) this.restore({ entries: entriesOf(suspension), runs: suspension.runs.map(({ saved }) => saved) });
  }

  /** If there are too many ranges, drops the oldest: ready ones go to a run, and parked ones are forgotten. */
  trim(): void {
    if (this.ranges.size <= this.trimAt) return;
    const spilled: RunEntry[] = [];
    const quarter = Math.ceil(this.maxRanges / 4);
    for (const range of this.ranges.values()) {
      if (this.ranges.size <= this.maxRanges - quarter) break;
      if (range.pinned) continue;
      if (range.from !== END) spilled.push([range.from, range.name]);
      range.heap?.remove(range);
      this.ranges.delete(range.name);
    }
    // If most are pinned, another pass over them is not worth while until more have come.
    this.trimAt = this.ranges.size + quarter;
    if (spilled.length > 0) this.addRun(this.blocks.write(spilled));
  }

  /** All that a new owner must try again. It knows of no suspension and no pin, so those count as ready. */
  save(): SavedRanges {
    const suspensions = [...this.suspensions.values()];
    const entries = suspensions.flatMap(entriesOf);
    for (const { name, from, parkedFrom, pinned } of this.ranges.values()) {
      const first = pinned ? earlier(from, parkedFrom) : from;
      if (first !== END) entries.push([first, name]);
    }
    const members = Array.from({ length: this.ready.size }, (_, i): unknown => this.ready.at(i));
    const runs = [...members.filter((member) => member instanceof Run), ...suspensions.flatMap(({ runs }) => runs)];
    return { entries, runs: runs.map(({ saved }) => saved) };
  }

  restore({ entries, runs }: SavedRanges): void {
    for (const [from, name] of entries) this.makeReady(name, from);
    for (const saved of runs) this.addRun(new Run(this.blocks, saved));
  }

  private addRun(run: Run): void {
    this.ready.add(run, run.from, 0);
  }
}

function entriesOf({ entries }: Suspension): RunEntry[] {
  return Array.from(entries, ([name, from]) => [from, name]);
}
