/** The times that belong to one state of a timed search. Each counts from that state's present, so that states can repeat. */

/** A thing's name, and when it happened: below 0 in the past. A name may have several. */
export type Mark = readonly [name: string, at: number];

export interface Clocks {
  /** Since the start. It is 0 for a net that never reads `now`. */
  readonly now: number;
  /** How many added steps the run has had. They are counted only where `now` is. */
  readonly added: number;
  /** In order of time. */
  readonly marks: readonly Mark[];
  /** The run has been late once. From then on only promises made with `apart` are checked. */
  readonly isLate: boolean;
  /** It has taken a step since it was late, and so cannot be late again. */
  readonly hasCaughtUp: boolean;
  /** A promise that the last step has broken, with the message. */
  readonly broken?: readonly [name: string, message: string] | undefined;
}

export const AT_START: Clocks = { now: 0, added: 0, marks: [], isLate: false, hasCaughtUp: false };

export function timesOf({ marks }: Pick<Clocks, 'marks'>, name: string): number[] {
  return marks.flatMap(([each, at]) => (each === name ? at : []));
}

/** Removes the oldest mark of that name, or the one of that time. */
export function removeMark(marks: Mark[], name: string, at?: number): void {
  const found = marks.findIndex((mark) => mark[0] === name && (at === undefined || mark[1] === at));
  if (found >= 0) marks.splice(found, 1);
}

/** Numbers equal clocks alike. */
export class ClockTable {
  readonly all: Clocks[] = [];
  private readonly numbers = new Map<string, number>();

  constructor(private readonly allocated: (bytes: number) => void) {}

  numberOf(clocks: Clocks): number {
    const { now, added, isLate, hasCaughtUp, broken } = clocks;
    const marks = clocks.marks.toSorted(([a, first], [b, second]) => first - second || Number(a > b) - Number(a < b));
    const text = JSON.stringify([now, added, marks, isLate, hasCaughtUp, broken]);
    if (!this.numbers.has(text)) {
      this.allocated(200 + 8 * text.length);
      this.numbers.set(text, this.all.push({ ...clocks, marks }) - 1);
    }
    return this.numbers.get(text)!;
  }
}
