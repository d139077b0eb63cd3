import type { Scalar } from '../../net/place.js';
import { FIRST_FORMAT, LATEST_FORMAT } from './records.js';

/** A key's value, or null for the home key. */
export type Key = Scalar | null;

export interface Member {
  readonly name: string;
  /** Random. Logs and links are identified by it and not by the name, so a name that is used again starts afresh. */
  readonly id: string;
  /** It owns only the keys that are pinned to it. */
  readonly dedicated?: boolean;
}

/** Which partition owns which key. */
export interface Layout {
  readonly net: string;
  /** The layout epoch. It rises by one with each change of the partitions or the pins. */
  readonly epoch: number;
  /** The first that is not dedicated owns the home key. In epoch 1 it is the founder, which puts `initial`. */
  readonly partitions: readonly Member[];
  readonly pins: readonly (readonly [key: Scalar, partition: string])[];
}

/** A net's layout, with the change that is under way. There is one at a time. */
export interface RoutingTable extends Layout {
  /** Added, and waiting for a worker. No key moves to a partition that has never had one. */
  readonly joining: readonly Member[];
  /** Keys are moving from this layout. `done` are the partitions that have sent and received all of theirs. */
  readonly move: { readonly from: Layout; readonly done: readonly string[] } | null;
  /** Given from when a move is cancelled until the keys are back: the layout that it began from. */
  readonly undo?: Layout | undefined;
  /** Removed and drained. They keep their archives, and pass on whatever still reaches them. */
  readonly retired: readonly Member[];
  /** A worker cannot bring these back by starting. */
  readonly removedNames: readonly string[];
  /** The stored format that the partitions may use. It only ever rises. A table of 0.1.0 has none, which means the first. */
  readonly format?: number;
}

export function formatOf({ format = FIRST_FORMAT }: RoutingTable): number {
  return format;
}

/** Whether a change is under way, so that no other is accepted. */
export function isChanging({ move, joining, undo }: RoutingTable): boolean {
  return move !== null || joining.length > 0 || undo !== undefined;
}

export function firstTable(net: string, partitions: readonly Member[]): RoutingTable {
  return {
    net,
    epoch: 1,
    partitions,
    pins: [],
    joining: [],
    move: null,
    retired: [],
    removedNames: [],
    format: LATEST_FORMAT,
  };
}

export function layoutOf({ net, epoch, partitions, pins }: Layout): Layout {
  return { net, epoch, partitions, pins };
}

export function hasMember({ partitions }: Pick<Layout, 'partitions'>, id: string): boolean {
  return partitions.some((member) => member.id === id);
}

/** The partitions of either layout. */
export function unionOf(after: Layout, before: Layout | undefined): Member[] {
  return [...after.partitions, ...(before?.partitions.filter(({ id }) => !hasMember(after, id)) ?? [])];
}

/** The partitions that may hold tokens: those of the table, and those that are still being drained. */
export function holdersOf(table: RoutingTable): Member[] {
  return unionOf(table, table.move?.from);
}
