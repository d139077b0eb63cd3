/**
 * One consistent state of a net that runs, read from its logs alone: no worker takes part, and none is slowed. Each log
 * is replayed until no partition has received a parcel that its sender has yet to send, and every parcel between two is known.
 */

import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { isMessage, itemsIn } from '../../partition/messaging/messages.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { Fact } from '../../partition/stored/facts.js';
import type { Parcel, WireToken } from '../../partition/stored/parcel.js';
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
  readonly images: readonly { readonly source: Source; readonly image: DurableState }[];
  /** On links or in lanes, in their order. */
  readonly inTransit: readonly WireToken[];
}

type Sleep = (ms: number) => Promise<void>;

export async function readCut(sources: readonly Source[], sleep: Sleep): Promise<Cut> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt(sources.map((source) => new Follower(source, sleep)));
    } catch (error) {
      // What seems to be missing may have been trimmed just now, behind a new snapshot.
      if (tries === MAX_TRIES || !isPetrimeshError(error, 'damaged')) throw error;
    }
  }
}

async function attempt(followers: readonly Follower[]): Promise<Cut> {
  await Promise.all(followers.map((follower) => follower.load()));
  const pairs = followers.flatMap((from) => followers.map((to) => [from, to] as const));
  // A batch is applied only because one that was written later needs it. So no log is read past that time, and this ends.
  for (let consistent = false; !consistent; ) {
    consistent = true;
    for (const [from, to] of pairs) {
      for (let behind = laggardOf(from, to); behind; behind = laggardOf(from, to)) {
        await behind.step();
        consistent = false;
      }
    }
  }
  const aside = followers.flatMap(({ image }) => [...image.lanes.values()].flat());
  const sent = pairs.flatMap(([from, to]) => from.parcelsAfter(to.source.id, to.linkTo(from).received));
  const messages = sent.flatMap((parcel) => itemsIn(parcel, 'A parcel in a log')).filter(isMessage);
  return {
    images: followers.map(({ source, image }) => ({ source, image })),
    inTransit: [...aside, ...messages].flatMap((message) => ('tokens' in message ? message.tokens : [])),
  };
}

/** Which of the two logs must be read further for the link between them to be consistent, if either. */
function laggardOf(from: Follower, to: Follower): Follower | undefined {
  const { sent } = from.linkTo(to);
  const { received } = to.linkTo(from);
  if (received > sent) return from;
  // A sender forgets a parcel once the inbox has it.
  return received < sent && !from.parcels.get(to.source.id)?.has(received + 1) ? to : undefined;
}

/** Reads one partition's log, a batch at a time. */
class Follower {
  readonly image = new DurableState();
  /** By peer and number: all that this log has been seen to send. */
  readonly parcels = new Map<string, Map<number, Parcel>>();
  private readonly ahead: [batch: Uint8Array, where: string][] = [];
  private tail!: Reader;

  constructor(
    readonly source: Source,
    private readonly sleep: Sleep,
  ) {}

  linkTo({ source }: Follower): { sent: number; received: number } {
    return this.image.links.get(source.id) ?? { sent: 0, received: 0 };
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
  async step(): Promise<void> {
    const { name, streams } = this.source;
    for (let polls = 0; this.ahead.length === 0; polls++) {
      if (polls === MAX_POLLS)
        throw new PetrimeshError(
          'unavailable',
          `Partition '${name}' has tokens in its inbox, and does not read them. Start its worker.`,
        );
      if (polls > 0) await this.sleep(POLL_MS);
      await this.tail.readThrough(await streams.log.last(), (batch, where) => this.ahead.push([batch, where]));
    }
    this.apply(...(this.ahead.shift() as [Uint8Array, string]));
  }

  private readonly apply = (batch: Uint8Array, where: string): void => {
    for (const facts of stepsIn(batch)) {
      this.image.apply(facts, where);
      for (const fact of facts) {
        if (fact[0] !== Fact.Sent) continue;
        this.parcels.set(fact[1], (this.parcels.get(fact[1]) ?? new Map()).set(fact[2].number, fact[2]));
      }
    }
  };
}
