/**
 * The history's index, as it is stored in the archive stream. It says which records of the history have a term. It is written
 * in segments: a record for each of 256 topics, of which the term picks one, and then a marker. So a query reads 1/256 of it.
 * It can always be made again from the history, and may name a record twice, or one that lacks the term.
 */
import { HISTORY } from '../../partition/stored/history.js';
import { payloadsOf } from '../storage/archive-reader.js';
import type { Stream } from '../storage/stream.js';

export const BUCKETS = 256;
export const MARKERS = `${HISTORY} indexed`;

/** A bucket's content: the rest of a term, and then a record's number, over and over, in the order of the records. */
export type Postings = number[];

/** The index is whole up to the history's record `through`, after which the history had `count` batches. */
export type Marker = readonly [through: number, count: number];

export const bucketOf = (term: number) => term % BUCKETS;
export const restOf = (term: number) => term >>> 8;
export const topicOf = (bucket: number) => `${HISTORY} index ${bucket}`;

export function recordsIn(postings: readonly number[], term: number): number[] {
  const records: number[] = [];
  const rest = restOf(term);
  for (let i = 0; i < postings.length; i += 2) if (postings[i] === rest) records.push(postings[i + 1] as number);
  return records;
}

export async function latestMarker(stream: Stream): Promise<Marker> {
  const stored = await stream.latest(MARKERS);
  for await (const { values } of stored ? payloadsOf(stream, MARKERS, stored.sequence, 1) : [])
    return values as unknown as Marker;
  return [0, 0];
}
