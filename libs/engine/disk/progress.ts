/**
 * How far the search has got through the tokens on disk. It is saved in the local copy, so that a restart need not try
 * them all again. It holds only what is known of the marking at one point in the log; what has happened since is found
 * by replaying the log.
 */
import type { TransitionModel } from '../../net/model.js';
import type { Pager } from './pager.js';
import type { SavedRanges } from './range-queue.js';
import type { RunEntry } from './runs.js';
import type { Cursor } from './written-rows.js';

export interface Progress {
  /** The arcs that it is about. With other arcs it is of no use. */
  readonly arcs: string;
  /** It knows of every token below this id. */
  readonly nextToken: number;
  readonly nextBlock: number;
  readonly places: readonly {
    readonly id: string;
    readonly cursor: Cursor;
    /** Tokens that the search could not see. They may be free again without any fact that says so. */
    readonly held: readonly number[];
    readonly sweep: readonly [from: number, through: number] | undefined;
    /** Whether a guard or a count has had a say in which of its tokens are passed over. */
    readonly dependsOnCode: boolean;
  }[];
  /** In the order of `arcs`. */
  readonly ranges: readonly SavedRanges[];
}

/** A progress, with the blocks that must be added to the local copy and removed from it in the same write. */
export interface ProgressUpdate {
  readonly progress: Progress;
  readonly blocks: readonly (readonly [block: number, entries: readonly RunEntry[]])[];
  readonly finishedBlocks: readonly number[];
}

export function captureProgress(pager: Pager, nextToken: number): ProgressUpdate {
  const { blocks, sweeps, rechecks } = pager;
  const firstArcs = sortedFirstArcs(pager);
  const places = pager.places.map((disk) => {
    const held: number[] = [];
    for (const token of disk.stock.allResident()) if (pager.isHeld(token)) held.push(token.id);
    const sweep = sweeps.get(disk);
    const dependsOnCode =
      rechecks.has(disk) || firstArcs.some(([query, arc]) => arc.disk === disk && query.dependsOnCode);
    return {
      id: disk.place.id,
      cursor: disk.cursor,
      held,
      sweep: sweep && ([sweep.from, sweep.through] as const),
      dependsOnCode,
    };
  });
  const ranges = firstArcs.map(([, firstArc]) => firstArc.save());
  return {
    progress: { arcs: describeArcs(pager), nextToken, nextBlock: blocks.next, places, ranges },
    blocks: [...blocks.unsaved],
    finishedBlocks: [...blocks.finished],
  };
}

export function progressSaved({ blocks }: Pager, update: ProgressUpdate): void {
  for (const [block] of update.blocks) blocks.unsaved.delete(block);
  blocks.finished = blocks.finished.slice(update.finishedBlocks.length);
}

/**
 * For a new engine. Returns false if the progress is of no use: every token is then tried again. `hasGap` is whether part
 * of the log since then has been trimmed, so that it is unknown which `unless` tokens have gone.
 */
export function resumeProgress(pager: Pager, progress: Progress | undefined, hasGap: boolean): boolean {
  const firstArcs = sortedFirstArcs(pager);
  if (progress?.arcs !== describeArcs(pager)) {
    for (const [, { disk }] of firstArcs) pager.sweep(disk, 0);
    return false;
  }
  pager.blocks.next = progress.nextBlock;
  for (const [i, [{ indexes }, { queue, disk }]] of firstArcs.entries()) {
    queue.restore(progress.ranges[i] as SavedRanges);
    if (hasGap && indexes.some(({ arc }) => arc.slot < 0)) pager.sweep(disk, 0);
  }
  for (const disk of pager.places) {
    const saved = progress.places.find(({ id }) => id === disk.place.id);
    pager.sweep(disk, saved ? progress.nextToken : 0);
    if (saved?.sweep) pager.sweep(disk, ...saved.sweep);
    if (saved?.dependsOnCode && disk.absent > 0) pager.rechecks.set(disk, { from: 0, through: disk.rows.through });
    for (const id of saved?.held ?? []) disk.find(id, true);
  }
  return true;
}

function sortedFirstArcs({ firstArcs }: Pager) {
  return [...firstArcs].sort(([a], [b]) => (a.transition.id < b.transition.id ? -1 : 1));
}

function describeArcs(pager: Pager): string {
  return JSON.stringify(sortedFirstArcs(pager).map(([{ transition }]) => [transition.id, stepsOf(transition)]));
}

function stepsOf({ steps }: TransitionModel): unknown[] {
  return steps.map((step) => {
    if (step.kind === 'guard') return 'guard';
    const { kind, place, joins, constants, early, count, remote } = step;
    return [kind, place.id, place.disk, joins, constants, early, count, remote];
  });
}
