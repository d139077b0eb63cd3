import { LimitReached } from '../search/space.js';

/** Some of a counter's bits, within one word. */
interface Field {
  readonly counter: number;
  readonly word: number;
  readonly shift: number;
  readonly bits: number;
  readonly mask: number;
  /** How many of the counter's bits lie in earlier fields. */
  readonly below: number;
  higher: Field | undefined;
}

const MAX_COUNT = 2 ** 31 - 1;

/**
 * Packs each counter into as few bits as it has needed so far. A counter that outgrows them gets more bits at the end,
 * where every earlier state has zeros. Trailing zero words are left off a state, so stored states never need repacking.
 */
export class Packing {
  /** Enough for every counter at its largest. */
  readonly maxWords: number;
  private readonly lowest: (Field | undefined)[];
  /** By word, then by bit. */
  private readonly fields: Field[][] = [];

  constructor(counters: number) {
    this.maxWords = 2 * counters + 1;
    this.lowest = Array.from({ length: counters }, () => undefined);
  }

  /** How many words a state may have now. */
  get words(): number {
    return this.fields.length;
  }

  write(words: Int32Array, counter: number, count: number): void {
    if (count > MAX_COUNT) throw new LimitReached(`A place has more than the limit of ${MAX_COUNT} equal tokens.`);
    let field = this.lowest[counter] ?? this.widen(counter, undefined, count);
    for (let rest = count; ; ) {
      words[field.word] = (words[field.word]! & ~(field.mask << field.shift)) | ((rest & field.mask) << field.shift);
      rest >>>= field.bits;
      if (field.higher === undefined && rest === 0) return;
      field = field.higher ?? this.widen(counter, field, rest);
    }
  }

  /** Unpacks into `counts`, which must be all zero. Lists the nonzero counters in `marked`, and returns how many there are. */
  read(words: Int32Array, length: number, counts: Int32Array, marked: Int32Array): number {
    let size = 0;
    for (let word = 0; word < length; word++) {
      const fields = this.fields[word]!;
      for (let rest = words[word]!; rest !== 0; ) {
        const { counter, shift, mask, below } = fields[31 - Math.clz32(rest)]!;
        if (counts[counter] === 0) marked[size++] = counter;
        counts[counter]! += ((rest >>> shift) & mask) << below;
        rest &= ~(mask << shift);
      }
    }
    return size;
  }

  private widen(counter: number, lower: Field | undefined, rest: number): Field {
    const below = lower ? lower.below + lower.bits : 0;
    const bits = Math.min(31 - below, Math.max(1, 32 - Math.clz32(rest), below));
    if ((this.fields.at(-1)?.length ?? 32) + bits > 32) this.fields.push([]);
    const inWord = this.fields.at(-1)!;
    const word = this.fields.length - 1;
    const shift = inWord.length;
    const mask = (2 ** bits - 1) | 0;
    const field: Field = { counter, word, shift, bits, mask, below, higher: undefined };
    for (let bit = 0; bit < bits; bit++) inWord.push(field);
    if (lower) lower.higher = field;
    else this.lowest[counter] = field;
    return field;
  }
}
