/** Reads one partition's history from the store, by its index where the caller has a term. */
import type { Answers } from '../../partition/requests/requests.js';
import { HISTORY } from '../../partition/stored/history.js';
import { type Payload, payloadsOf } from '../storage/archive-reader.js';
import type { Stream } from '../storage/stream.js';
import { bucketOf, latestMarker, recordsIn, topicOf } from './index-records.js';

const READS_AT_ONCE = 8;

/**
 * The records from `from` on that may have the term, in order. `unstored` is the owner's answer, if it gave one. That must
 * have come first: a segment that it has stored since is then read here, and so nothing falls between the two.
 */
export async function* recordsWith(
  stream: Stream,
  term: number | undefined,
  from: number,
  unstored: Answers['history']['unstored'],
): AsyncGenerator<Payload> {
  if (term === undefined) return yield* payloadsOf(stream, HISTORY, from, READS_AT_ONCE);
  const through = unstored?.through ?? (await latestMarker(stream))[0];
  let last = from - 1;
  async function* read(records: readonly number[]): AsyncGenerator<Payload> {
    const fresh = [...new Set(records)].filter((sequence) => sequence > last);
    last = fresh.at(-1) ?? last;
    while (fresh.length > 0) {
      const some = await Promise.all(fresh.splice(0, READS_AT_ONCE).map((sequence) => payloadAt(stream, sequence)));
      yield* some.filter((payload) => payload !== undefined);
    }
  }
  for await (const { values } of payloadsOf(stream, topicOf(bucketOf(term)), from))
    yield* read(recordsIn(values as unknown as number[], term));
  yield* read(unstored?.records ?? []);
  const indexed = Math.max(through, last);
  // From the last indexed record itself, since the one after it may be a further part of it.
  for await (const payload of payloadsOf(stream, HISTORY, Math.max(from, indexed)))
    if (payload.sequence > indexed) yield payload;
}

/** Undefined if it has expired. */
async function payloadAt(stream: Stream, sequence: number): Promise<Payload | undefined> {
  for await (const payload of payloadsOf(stream, HISTORY, sequence, 1))
    return payload.sequence === sequence ? payload : undefined;
  return undefined;
}
