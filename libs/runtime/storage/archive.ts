/**
 * Archives (S11). A partition numbers what it puts to each archive, in its log. After the commit the tokens are
 * appended to the archive stream, a topic to a place, each record marked with how many the place then has. So a
 * recovering owner can tell just which are missing, and the log is trimmed only once none is.
 *
 * Under a retention each payload begins with the time, which also tells a reader that what came before may be gone.
 */
import { encode } from '../../partition/stored/codec.js';
import type { Archiving } from '../../partition/stored/facts.js';
import { HISTORY } from '../../partition/stored/history.js';
import { damaged, frame, partsOf } from '../../partition/stored/records.js';
import type { Retrier } from '../retrier.js';
import { archivedCount, type Payload, payloadsOf } from './archive-reader.js';
import type { Stream } from './stream.js';

/** Tokens are gathered for this long, so that many share a record. The log has them meanwhile. */
const GATHER_MS = 100;
const MAX_EXPIRY_WAIT_MS = 60_000;
const RECORD_BYTES = 256 * 1024;
/** A query of the history reads a whole record for each entry that it finds. */
const HISTORY_RECORD_BYTES = 128 * 1024;

/** How often an archive with this `keep` is looked at. */
export function expiryIntervalOf(keepMs: number): number {
  return Math.min(Math.max(GATHER_MS, keepMs / 4), MAX_EXPIRY_WAIT_MS);
}

export class Archiver {
  /** What waits to be stored. */
  bytes = 0;
  /** Called for each record of the history that it has stored. */
  onHistory: (sequence: number, items: readonly Archiving[]) => void = () => {};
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
    this.flushed = this.flush().then(async () => void (await this.append(place, [], count, true)));
    return this.flushed;
  }

  /** Appends a list that belongs to no archive. It takes its turn, since the stream has one fence. */
  addRecord(topic: string, values: readonly unknown[]): Promise<void> {
    this.flushed = this.flushed.then(async () => {
      this.known?.counts.set(topic, 0);
      while (!(await this.append(topic, [encode(values)], 0)));
    });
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
      if (size >= (place === HISTORY ? HISTORY_RECORD_BYTES : RECORD_BYTES)) break;
    }
    const sequence = await this.append(place, parts, total);
    if (sequence && place === HISTORY) this.onHistory(sequence, queue.slice(0, parts.length));
  }

  /** Returns the number of its first record, or undefined if another writer got in between. */
  private async append(
    place: string,
    parts: readonly Uint8Array[],
    total: number,
    dated = this.expires(place),
  ): Promise<number | undefined> {
    const count = await this.knownCount(place);
    const known = this.known as NonNullable<typeof this.known>;
    const sequence = known.last + 1;
    const payload = Buffer.concat(dated ? [encode(this.retrier.clock.now()), ...parts] : parts);
    for (const part of partsOf(payload, this.stream.recordBytes)) {
      const record = frame(this.writerId, { mark: part.last ? total : count, ...part });
      if (!(await this.stream.append(place, record, known.last++))) {
        this.known = undefined;
        return undefined;
      }
    }
    known.counts.set(place, total);
    return sequence;
  }

  private async knownCount(place: string): Promise<number> {
    this.known ??= { last: await this.stream.last(), counts: new Map() };
    const { counts } = this.known;
    return counts.get(place) ?? (counts.set(place, await archivedCount(this.stream, place)).get(place) as number);
  }
}
