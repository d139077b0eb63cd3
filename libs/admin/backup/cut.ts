/**
 * Reads a consistent cut of a running net from its logs alone, so no worker takes part or is slowed.
 *
 * The logs are read at different moments. Each is therefore replayed further until no partition has received a parcel
 * that its sender has yet to send, and the content of every parcel that is sent but not received is known.
 */

import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { isMessage, itemsIn } from '../../partition/messaging/messages.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { Fact } from '../../partition/stored/facts.js';
import type { Parcel, WireToken } from '../../partition/stored/parcel.js';
import type { LocalCopy } from '../../runtime/disk/local-copy.js';
import { copyTables } from '../../runtime/disk/pieces.js';
import { replay, stepsIn } from '../../runtime/storage/replay.js';
import type { Streams } from '../../runtime/storage/stream.js';
import type { Reader } from '../../runtime/storage/writer.js';

const MAX_TRIES = 5;
const POLL_MS = 50;
const MAX_POLLS = 400;

export interface Source {
  readonly id: string;
  readonly name: string;
  readonly streams: Streams;
}

export interface Cut {
  readonly durables: readonly { readonly source: Source; readonly durable: DurableState }[];
  /** Tokens that are sent and not received, or that their receiver has set aside in a lane, in their order. */
  readonly inTransit: readonly WireToken[];
}

type Sleep = (ms: number) => Promise<void>;

/** Tokens on disk are copied to `copies`, one for each source, from which the cut's states then read them. */
export async function readCut(sources: readonly Source[], copies: readonly LocalCopy[], sleep: Sleep): Promise<Cut> {
  for (let tries = 1; ; tries++) {
    try {
      const cut = await tryCut(sources.map((source) => new LogReader(source, sleep)));
      const copied = cut.durables.map(({ source, durable }, i) =>
        copyTables(durable, source.streams.snapshots, copies[i] as LocalCopy, () => sleep(0)),
      );
      // All must have ended before another try uses the same copies.
      await Promise.allSettled(copied);
      await Promise.all(copied);
      return cut;
    } catch (error) {
      // Records that seem lost may only have been trimmed during the read, after a new snapshot.
      if (tries === MAX_TRIES || !isPetrimeshError(error, 'damaged')) throw error;
    }
  }
}

async function tryCut(readers: readonly LogReader[]): Promise<Cut> {
  await Promise.all(readers.map((reader) => reader.load()));
  const pairs = readers.flatMap((from) => readers.map((to) => [from, to] as const));
  // This loop ends although the logs grow: a batch is applied only because a later one in another log depends on it, so
  // no log is read beyond the time at which loading finished.
  for (let consistent = false; !consistent; ) {
    consistent = true;
    for (const [from, to] of pairs) {
      for (let behind = readerBehind(from, to); behind; behind = readerBehind(from, to)) {
        await behind.applyNext();
        consistent = false;
      }
    }
  }
  const aside = readers.flatMap(({ durable }) => [...durable.lanes.values()].flat());
  const sent = pairs.flatMap(([from, to]) => from.parcelsAfter(to.source.id, to.linkTo(from).received));
  const messages = sent.flatMap((parcel) => itemsIn(parcel, 'A parcel in a log')).filter(isMessage);
  return {
    durables: readers.map(({ source, durable }) => ({ source, durable })),
    inTransit: [...aside, ...messages].flatMap((message) => ('tokens' in message ? message.tokens : [])),
  };
}

/** Which of the two logs must be read further for the link between them to be consistent, if either. */
function readerBehind(from: LogReader, to: LogReader): LogReader | undefined {
  const { sent } = from.linkTo(to);
  const { received } = to.linkTo(from);
  if (received > sent) return from;
  // A snapshot leaves out parcels that have reached the inbox. Their tokens can then be found only by reading the
  // receiver's log until it has applied them.
  return received < sent && !from.parcels.get(to.source.id)?.has(received + 1) ? to : undefined;
}

/** Reads one partition's log, a batch at a time. */
class LogReader {
  readonly durable = new DurableState();
  /** Every parcel that was seen in this log, by peer and parcel number. */
  readonly parcels = new Map<string, Map<number, Parcel>>();
  private readonly unapplied: [batch: Uint8Array, where: string][] = [];
  private tail!: Reader;

  constructor(
    readonly source: Source,
    private readonly sleep: Sleep,
  ) {}

  linkTo({ source }: LogReader): { sent: number; received: number } {
    return this.durable.links.get(source.id) ?? { sent: 0, received: 0 };
  }

  parcelsAfter(peer: string, received: number): Parcel[] {
    return [...(this.parcels.get(peer)?.values() ?? [])]
      .filter(({ number }) => number > received)
      .sort((a, b) => a.number - b.number);
  }

  async load(): Promise<void> {
    this.tail = (await replay(this.source.streams, this.apply)).tail;
  }

  /** Applies the next batch, and waits for one if need be. */
  async applyNext(): Promise<void> {
    const { name, streams } = this.source;
    for (let polls = 0; this.unapplied.length === 0; polls++) {
      if (polls === MAX_POLLS)
        throw new PetrimeshError(
          'unavailable',
          `Partition '${name}' has tokens in its inbox, and does not read them. Start its worker.`,
        );
      if (polls > 0) await this.sleep(POLL_MS);
      await this.tail.readThrough(await streams.log.last(), (batch, where) => this.unapplied.push([batch, where]));
    }
    this.apply(...(this.unapplied.shift() as [Uint8Array, string]));
  }

  private readonly apply = (batch: Uint8Array, where: string): void => {
    for (const facts of stepsIn(batch)) {
      this.durable.apply(facts, where);
      for (const fact of facts) {
        if (fact[0] !== Fact.Sent) continue;
        this.parcels.set(fact[1], (this.parcels.get(fact[1]) ?? new Map()).set(fact[2].number, fact[2]));
      }
    }
  };
}
