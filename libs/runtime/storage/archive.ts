/**
 * Archives (S11). A partition numbers what it puts to each archive, in its log. After the commit the tokens are
 * appended to the archive stream, a topic to a place, each record marked with how many the place then has. So a
 * recovering owner can tell just which are missing, and the log is trimmed only once none is.
 *
 * Under a retention each payload begins with the time, which also tells a reader that what came before may be gone.
 */
import type { Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import { decodeAll, encode } from '../../partition/stored/codec.js';
import type { Archiving } from '../../partition/stored/facts.js';
import { Assembler, damaged, frame, partsOf, unframe } from '../../partition/stored/records.js';
import type { Retrier } from '../retrier.js';
import type { Stream } from './stream.js';

/** Tokens are gathered for this long, so that many share a record. The log has them meanwhile. */
const GATHER_MS = 100;
const MAX_EXPIRY_WAIT_MS = 60_000;
const RECORD_BYTES = 256 * 1024;

/** How often an archive with this `keep` is looked at. */
export function expiryIntervalOf(keepMs: number): number {
  return Math.min(Math.max(GATHER_MS, keepMs / 4), MAX_EXPIRY_WAIT_MS);
}

export class Archiver {
  /** What waits to be stored. */
  bytes = 0;
  private readonly waiting = new Map<string, Archiving[]>();
  /** What the stream is known to hold. Forgotten whenever an append is refused. */
  private known: { last: number; counts: Map<string, number> } | undefined;
  private flushed: Promise<void> = Promise.resolve();
  private gathering = false;

  constructor(
    private readonly stream: Stream,
    private readonly writerId: string,
    private readonly retrier: Retrier,
    private readonly background: (task: Promise<void>) => void,
    private readonly expires: (place: string) => boolean = () => false,
  ) {}

  add(archiving: Archiving): void {
    const queue = this.waiting.get(archiving.place) ?? [];
    this.waiting.set(archiving.place, queue);
    queue.push(archiving);
    this.bytes += archiving.values.length;
    if (this.gathering) return;
    this.gathering = true;
    const gathered = this.retrier.sleep(GATHER_MS).then(() => {
      this.gathering = false;
      return this.flush();
    });
    this.background(gathered);
  }

  /** Resolves once all that was added before is stored. */
  flush(): Promise<void> {
    const goals = Array.from(this.waiting, ([place, queue]) => [place, queue, queue.at(-1)?.first ?? -1] as const);
    this.flushed = this.flushed.then(async () => {
      for (const [place, queue, goal] of goals)
        while (queue[0] && queue[0].first <= goal) await this.store(place, queue);
    });
    return this.flushed;
  }

  /** Drops the place's tokens as they reach this age. It ends only by throwing, once the owner has stopped. */
  async retain(place: string, keepMs: number): Promise<void> {
    for (const { retrier } = this; ; ) {
      await retrier.sleep(expiryIntervalOf(keepMs));
      await this.expire(place, retrier.clock.now() - keepMs);
    }
  }

  /** Drops the records that were stored before `cutoff`. The last one stays, since it has the count. */
  expire(place: string, cutoff: number): Promise<void> {
    this.flushed = this.flushed.then(async () => {
      let before = 0;
      let last: Payload | undefined;
      for await (const payload of payloadsOf(this.stream, place, 1)) {
        const isOld = (payload.storedAt ?? Infinity) <= cutoff;
        if (payload.storedAt !== undefined && (isOld || (last?.storedAt ?? Infinity) <= cutoff))
          before = payload.sequence;
        last = payload;
        if (payload.storedAt !== undefined && !isOld) return this.stream.trim(before, place);
      }
      await this.stream.trim(before, place);
      // An empty record takes over the count, and dates those that have no time.
      if (last?.values.length) await this.append(place, [], await this.knownCount(place));
    });
    return this.flushed;
  }

  /** For a copy of an archive whose first tokens have expired. */
  skip(place: string, count: number): Promise<void> {
    this.flushed = this.flush().then(() => this.append(place, [], count, true));
    return this.flushed;
  }

  private async store(place: string, queue: Archiving[]): Promise<void> {
    const count = await this.knownCount(place);
    const fresh = queue.findIndex((item) => item.first >= count);
    for (const item of queue.splice(0, fresh < 0 ? queue.length : fresh)) this.bytes -= item.values.length;
    if (!queue[0]) return;
    if (queue[0].first > count) throw damaged(`${this.stream.name} has lost ${queue[0].first - count} token(s)`);

    const parts: Uint8Array[] = [];
    let size = 0;
    let total = count;
    for (const item of queue) {
      parts.push(item.values);
      size += item.values.length;
      total += item.count;
      if (size >= RECORD_BYTES) break;
    }
    await this.append(place, parts, total);
  }

  private async append(
    place: string,
    parts: readonly Uint8Array[],
    total: number,
    dated = this.expires(place),
  ): Promise<void> {
    const count = await this.knownCount(place);
    const known = this.known as NonNullable<typeof this.known>;
    const payload = Buffer.concat(dated ? [encode(this.retrier.clock.now()), ...parts] : parts);
    for (const part of partsOf(payload, this.stream.recordBytes)) {
      const record = frame(this.writerId, { ...part, mark: part.last ? total : count });
      if (!(await this.stream.append(place, record, known.last++))) {
        this.known = undefined;
        return;
      }
    }
    known.counts.set(place, total);
  }

  private async knownCount(place: string): Promise<number> {
    this.known ??= { last: await this.stream.last(), counts: new Map() };
    const { counts } = this.known;
    return counts.get(place) ?? (counts.set(place, await archivedCount(this.stream, place)).get(place) as number);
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

interface Payload {
  readonly sequence: number;
  /** How many tokens the place has had, these included. */
  readonly count: number;
  readonly values: readonly Value[];
  readonly storedAt: number | undefined;
}

export async function* payloadsOf(stream: Stream, place: string, from: number): AsyncGenerator<Payload> {
  const assembler = new Assembler();
  let sequence = from;
  for (let page = await stream.read(from, place); page.length > 0; ) {
    for (const stored of page) {
      const where = `Record ${stored.sequence} of ${stream.name}`;
      const part = unframe(stored.record, where);
      if (part.part === 0) sequence = stored.sequence;
      const payload = assembler.add(part, where);
      if (!payload) continue;
      yield { sequence, count: part.mark, ...decodePayload(payload) };
    }
    page = await stream.read((page.at(-1)?.sequence ?? 0) + 1, place);
  }
}

export function decodePayload(payload: Uint8Array): Pick<Payload, 'values' | 'storedAt'> {
  const items = decodeAll<Value[] | number>(payload);
  const storedAt = typeof items[0] === 'number' ? (items.shift() as number) : undefined;
  return { values: (items as Value[][]).flat(), storedAt };
}
