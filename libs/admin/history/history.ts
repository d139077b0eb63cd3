/** Answers questions about the past, from the histories of every partition that the net and its neighbours have had. */

import { netInId } from '../../net/compile/compile.js';
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import { isScalar } from '../../net/tokens/colour.js';
import { revive, sizeOf } from '../../net/tokens/plain.js';
import { fits, type Where } from '../../partition/messaging/messages.js';
import { type Answers, PAGE_BYTES } from '../../partition/requests/requests.js';
import {
  type Batch,
  type Details,
  entriesIn,
  type KeptToken,
  putBy,
  type StoredEntry,
  termOf,
} from '../../partition/stored/history.js';
import { holdersOf, type Member } from '../../partition/stored/routing-table.js';
import type { Backend, Deployment } from '../../runtime/backend.js';
import { recordsWith } from '../../runtime/history/reader.js';
import { cursorOf, positionsIn } from '../client/cursors.js';
import { readingsOf } from '../client/keys.js';
import { merged } from '../merged.js';

/** A page ends, perhaps empty, once it has read so many records. */
const MAX_RECORDS = 500;
const MAX_BATCH_ENTRIES = 1000;

export interface HistoryToken {
  readonly place: string;
  readonly key: Scalar | null;
  readonly value: Value;
  /** Given if the value is not whole. */
  readonly cut?: true;
}

export interface HistoryEntry extends Omit<Details, 'is'> {
  readonly is: 'firing' | 'try' | 'put' | 'action';
  /** Its id, whatever its kind. A firing's is its effect's idempotency key. */
  readonly firing: string;
  readonly net: string;
  readonly partition: string;
  readonly transition: string | null;
  readonly outcome?: string;
  /** When it ended, and when its effect first began, in milliseconds since 1970. */
  readonly at: number;
  readonly startedAt?: number;
  /** `madeBy` is the id of an entry. It is null for a token of `initial`, or one from before history was on. */
  readonly taken: readonly (HistoryToken & { readonly madeBy: string | null })[];
  readonly put: readonly HistoryToken[];
}

export interface HistoryPage {
  readonly entries: readonly HistoryEntry[];
  readonly next: string | null;
  /** Partitions that did not answer. Their history is here, but perhaps not its last moments. */
  readonly missing: readonly string[];
  /** Partitions that keep no history at present. */
  readonly notKept: readonly string[];
}

/** An entry must meet every condition that is given. */
export interface HistoryQuery {
  /** It took or put a token of this key. */
  readonly key?: unknown;
  /** It took or put a token with these values. */
  readonly where?: Where | undefined;
  /** It took or put a token with this value in some field. */
  readonly value?: unknown;
  readonly firing?: string | undefined;
  /** It took a token that this firing or put made. */
  readonly causedBy?: string | undefined;
  /** Whether to list failed tries, outside puts and operators' actions too. */
  readonly all?: boolean | undefined;
  readonly limit: number;
  readonly cursor?: string | undefined;
}

interface Source {
  readonly net: string;
  readonly member: Member;
  readonly isRetired: boolean;
  readonly answer: Answers['history'] | undefined;
}

/** `after` is where the partition's next page would begin: a record, and the last position in it that has been dealt with. */
interface Found {
  readonly id: string;
  readonly at: number;
  readonly after: readonly [record: number, position: number];
  readonly entry?: HistoryEntry;
}

export async function readHistory(backend: Backend, deployment: Deployment, query: HistoryQuery): Promise<HistoryPage> {
  const { net } = deployment.table;
  const { key, where = [], firing, causedBy, limit } = query;
  const values = readingsOf(query.value);
  if (![key ?? '', ...values].every(isScalar))
    throw new PetrimeshError('input', 'A key or a value is a string, number or boolean. Correct it.');
  // Each is the term of every entry that fits. A value's readings all have the same.
  const named = [firing, causedBy, key, values[0], ...where.map(([, each]) => each)];
  const term = named.filter(isScalar).map(termOf)[0];
  // A batch whose bytes lack this cannot have such an entry.
  const text = [firing, causedBy, key, ...where.map(([, each]) => each), values[0]].find(
    (each) => typeof each === 'string',
  );
  const sources = await sourcesOf(backend, deployment, term);
  const positions = positionsIn(query.cursor);
  const found = sources.map((source) => {
    const [record = 1, passed = 0] = positions.get(source.member.id) ?? [];
    return search(backend, source, { term, text }, [record, passed], (entry) =>
      matches(entry, query, values, net, source.net),
    );
  });
  const entries: HistoryEntry[] = [];
  let [records, bytes, hasMore] = [0, 0, false];
  for await (const { id, after, entry } of merged(found, ({ at }) => at)) {
    hasMore = entry ? entries.length === limit || bytes > PAGE_BYTES : ++records > MAX_RECORDS;
    if (hasMore) break;
    positions.set(id, after);
    if (entry) bytes += sizeOf(entries[entries.push(entry) - 1]);
  }
  const nameOf = (source: Source) => (source.net === net ? '' : `${source.net}/`) + source.member.name;
  return {
    entries,
    next: hasMore ? cursorOf(positions) : null,
    missing: sources.filter(({ answer, isRetired }) => !answer && !isRetired).map(nameOf),
    notKept: sources.filter(({ answer }) => answer?.isOn === false).map(nameOf),
  };
}

/** A net that imports from this one fires with its tokens, and one that it imports from has made some of them. */
async function sourcesOf(backend: Backend, deployment: Deployment, term: number | undefined): Promise<Source[]> {
  const ask = (member: Member) =>
    // A worker of an earlier release does not know the request.
    unlessDown(backend.requests.ask(member, { is: 'history', term })).catch(() => ({ isOn: false, linked: [] }));
  const of = ({ table }: Deployment) =>
    Promise.all(
      [...holdersOf(table), ...table.retired].map(async (member): Promise<Source> => {
        const isRetired = table.retired.includes(member);
        const hasLeft = isRetired && (await backend.registry.remains(member.id)) !== undefined;
        return { net: table.net, member, isRetired: hasLeft, answer: hasLeft ? undefined : await ask(member) };
      }),
    );
  const own = await of(deployment);
  const imported = deployment.places.flatMap(({ id, external }) => (external ? netInId(id) : []));
  const linked = new Set([...imported, ...own.flatMap(({ answer }) => answer?.linked ?? [])]);
  // A partition that is down cannot say whom it has dealt with.
  if (own.some(({ answer, isRetired }) => !answer && !isRetired))
    for (const net of await backend.registry.nets()) linked.add(net);
  linked.delete(deployment.table.net);
  const isNeighbour = ({ table, places }: Deployment) =>
    imported.includes(table.net) || places.some(({ id, external }) => external && netInId(id) === deployment.table.net);
  const others = await Promise.all(Array.from(linked, (net) => backend.registry.deployment(net)));
  return [
    own,
    ...(await Promise.all(others.flatMap((other) => (other && isNeighbour(other) ? of(other) : [])))),
  ].flat();
}

/** It also gives the end of each record, with no entry, so that a long search can be cut into pages. */
async function* search(
  backend: Backend,
  { net, member, answer }: Source,
  { term, text }: { term: number | undefined; text: string | undefined },
  [from, passed]: Found['after'],
  isWanted: (entry: StoredEntry) => boolean,
): AsyncGenerator<Found> {
  const { id } = member;
  for await (const { sequence, values } of recordsWith(backend.streams(member).archive, term, from, answer?.unstored)) {
    const batches = values as unknown as Batch[];
    for (const [i, batch] of batches.entries()) {
      if (text && !Buffer.from(batch.entries.buffer, batch.entries.byteOffset, batch.entries.length).includes(text))
        continue;
      for (const [j, entry] of entriesIn(batch).entries()) {
        const position = i * MAX_BATCH_ENTRIES + j + 1;
        if (position <= (sequence === from ? passed : 0) || !isWanted(entry)) continue;
        yield { id, at: entry.at, after: [sequence, position], entry: viewOf(entry, net, batch.partition) };
      }
    }
    yield { id, at: batches.at(-1)?.at ?? 0, after: [sequence, batches.length * MAX_BATCH_ENTRIES] };
  }
}

function matches(
  entry: StoredEntry,
  query: HistoryQuery,
  values: readonly unknown[],
  net: string,
  firedIn: string,
): boolean {
  const { id, taken, details } = entry;
  const { key, where = [], firing, causedBy, all } = query;
  if (firing === undefined ? details?.is && !all : id !== firing) return false;
  if (causedBy !== undefined && (details?.is === 'action' || !taken.some((token) => token[3] === causedBy)))
    return false;
  // Ids mean the same in every net. Keys and values are asked of this net's places.
  const has = (holds: (token: KeptToken) => boolean) => {
    const counts = (token: KeptToken) => (token[5] ?? firedIn) === net && holds(token);
    return taken.some(counts) || putBy(entry).some(counts);
  };
  const isNamed = (wanted: unknown) => firedIn === net && details?.key === wanted;
  if (key !== undefined && !isNamed(key) && !has((token) => token[1] === key)) return false;
  if (where.length > 0 && !has((token) => fits(token[2], where))) return false;
  if (values.length > 0)
    return values.some((value) => isNamed(value) || has((token) => Object.values(token[2]).includes(value)));
  return firedIn === net || key !== undefined || where.length > 0 || (firing ?? causedBy) !== undefined;
}

function viewOf(entry: StoredEntry, net: string, partition: string): HistoryEntry {
  const { id, transition, outcome, at, tookMs, taken, details } = entry;
  const tokenOf = ([place, key, value, , cut]: KeptToken) => ({
    place,
    key,
    value: revive(value),
    ...(cut && { cut: true as const }),
  });
  return {
    ...{ is: 'firing', firing: id, net, partition, transition, at },
    ...(outcome !== null && { outcome }),
    ...(tookMs !== null && { startedAt: at - tookMs, tries: 1 }),
    ...details,
    taken: taken.map((token) => ({ ...tokenOf(token), madeBy: token[3] ?? null })),
    put: putBy(entry).map(tokenOf),
  };
}
