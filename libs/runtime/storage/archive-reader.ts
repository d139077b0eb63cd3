/** Reads what an `Archiver` has stored. */
import type { Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import { decode, decodeAll } from '../../partition/stored/codec.js';
import { Assembler, damaged, unframe } from '../../partition/stored/records.js';
import type { Stream } from './stream.js';

/** What a number takes at most in MessagePack. */
const TIME_BYTES = 9;
/** How a number with a fraction or above 2^32 begins, and how a short list does. */
const FLOAT = 0xcb;
const LIST = 0x90;

export class Payload {
  private decoded: readonly Value[] | undefined;

  /** `count` is how many tokens the place has had, these included. */
  constructor(
    readonly sequence: number,
    readonly count: number,
    private readonly bytes: Uint8Array,
  ) {}

  /** They are decoded only on demand, since expiring them needs just the time. */
  get values(): readonly Value[] {
    if (this.decoded) return this.decoded;
    const lists = decodeAll<Value[] | number>(this.bytes).filter((item) => typeof item !== 'number');
    // Flattening is slow, and most records are one list.
    this.decoded = lists.length === 1 ? (lists[0] as Value[]) : lists.flat();
    return this.decoded;
  }

  get storedAt(): number | undefined {
    const [first = LIST] = this.bytes;
    if (first === FLOAT) return decode<number>(this.bytes.subarray(0, TIME_BYTES));
    // A simulated clock may give a small whole number.
    const [item] = first >> 4 === LIST >> 4 ? [] : decodeAll(this.bytes);
    return typeof item === 'number' ? item : undefined;
  }
}

/** How many tokens the place's archive has been given. */
export async function archivedCount(stream: Stream, place: string): Promise<number> {
  const stored = await stream.latest(place);
  return stored ? unframe(stored.record, `Record ${stored.sequence} of ${stream.name}`).mark : 0;
}

export interface Archived {
  /** Its number in the place and partition, from 0. */
  readonly index: number;
  readonly value: Value;
  /** A record from which to read to find it again. */
  readonly sequence: number;
}

/** Lists one place's archive from the record `from`, leaving out the tokens numbered below `least`. */
export async function* readArchive(stream: Stream, place: string, from = 1, least = 0): AsyncGenerator<Archived> {
  let index = least;
  for await (const { sequence, count, values, storedAt } of payloadsOf(stream, place, from)) {
    const first = count - values.length;
    if (first > index && storedAt === undefined)
      throw damaged(`${first - index} token(s) are missing before record ${sequence} of ${stream.name}`);
    for (index = Math.max(index, first); index < count; index++)
      yield { index, value: revive(values[index - first] as Value), sequence };
  }
}

/** `most` is how many records to read at a time, for a caller that wants only the first payload. */
export async function* payloadsOf(stream: Stream, place: string, from: number, most?: number): AsyncGenerator<Payload> {
  const assembler = new Assembler();
  let sequence = from;
  for (let page = await stream.read(from, place, most); page.length > 0; ) {
    for (const stored of page) {
      const where = `Record ${stored.sequence} of ${stream.name}`;
      const part = unframe(stored.record, where);
      if (part.part === 0) sequence = stored.sequence;
      const payload = assembler.add(part, where);
      if (!payload) continue;
      yield new Payload(sequence, part.mark, payload);
    }
    page = await stream.read((page.at(-1)?.sequence ?? 0) + 1, place, most);
  }
}
