/** Lists a place's tokens a page at a time, one partition after another. */
import { withoutVersion } from '../../net/compile/compile.js';
import { PetrimeshError, unlessDown } from '../../net/errors.js';
import { sizeOf } from '../../net/tokens/plain.js';
import type { Where } from '../../partition/messaging/messages.js';
import { fits } from '../../partition/messaging/messages.js';
import { MAX_SCANNED, PAGE_BYTES, type TokenView } from '../../partition/requests/requests.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { PlaceStructure } from '../../partition/stored/structure.js';
import type { Backend } from '../../runtime/backend.js';
import { readArchive } from '../../runtime/storage/archive-reader.js';

export const MAX_PER_PAGE = 1000;

export interface Page {
  readonly tokens: readonly TokenView[];
  readonly next: string | null;
  /** Partitions that did not answer. Their tokens, or for an archive their latest, are not in the list. */
  readonly missing: readonly string[];
}

/** Where a page starts: the lowest token id to list and, for an archive, the stream record to read from. */
export type Position = readonly [token: number, record: number];
export const START: Position = [0, 1];

interface Part {
  readonly tokens: readonly TokenView[];
  readonly next: Position | undefined;
  readonly answered: boolean;
  /** Where tokens that arrive later will be, if it has seen any. */
  readonly end?: Position | undefined;
}

export async function readPage(
  backend: Backend,
  place: PlaceStructure,
  members: readonly Member[],
  query: { readonly where: Where; readonly limit: number; readonly cursor?: string | undefined },
): Promise<Page> {
  const [first, position] = query.cursor === undefined ? [0, START] : parseCursor(query.cursor, members);
  const tokens: TokenView[] = [];
  const missing: string[] = [];
  for (let at = first; at < members.length; at++) {
    const member = members[at] as Member;
    const from = at === first ? position : START;
    const full = tokens.length === query.limit || sizeOf(tokens) > PAGE_BYTES;
    if (full) return { tokens, next: cursorFor(member, from), missing };
    const part = await readPart(backend, place, member, from, query.limit - tokens.length, query.where);
    tokens.push(...part.tokens);
    if (!part.answered) missing.push(member.name);
    if (part.next) return { tokens, next: cursorFor(member, part.next), missing };
  }
  return { tokens, next: null, missing };
}

/** One partition's tokens from a position on. */
export const readPart: typeof readPresent = (backend, place, ...rest) =>
  (place.archive ? readArchived : readPresent)(backend, place, ...rest);

async function readPresent(
  backend: Backend,
  place: PlaceStructure,
  member: Member,
  [from]: Position,
  limit: number,
  where: Where,
): Promise<Part> {
  const list = (id: string) =>
    unlessDown(backend.requests.ask(member, { is: 'tokens', place: id, where, from, limit }));
  let answer = await list(place.id);
  if (!answer) {
    // During a rolling migration a worker may have another version of the place, or none.
    const report = await unlessDown(backend.requests.ask(member, { is: 'report' }));
    const [id] = report?.places.find(([each]) => withoutVersion(each) === withoutVersion(place.id)) ?? [];
    answer = report && (id === undefined ? { tokens: [], next: null } : await list(id));
  }
  const last = answer?.tokens.at(-1)?.id.slice(member.id.length + 1);
  const end = last === undefined ? undefined : ([Number(last) + 1, 1] as const);
  return {
    end,
    tokens: answer?.tokens ?? [],
    next: answer?.next ? [answer.next, 1] : undefined,
    answered: Boolean(answer),
  };
}

/** Read from the store itself, since an archive outlives its partition. */
async function readArchived(
  backend: Backend,
  place: PlaceStructure,
  member: Member,
  [firstToken, record]: Position,
  limit: number,
  where: Where,
): Promise<Part> {
  const flushed = await unlessDown(backend.requests.ask(member, { is: 'flush' }));
  const answered = flushed !== undefined || (await backend.registry.remains(member.id)) !== undefined;
  const tokens: TokenView[] = [];
  let bytes = 0;
  let scanned = 0;
  let end: Position | undefined;
  for await (const { index, value, sequence } of readArchive(
    backend.streams(member).archive,
    place.id,
    record,
    firstToken,
  )) {
    if (tokens.length === limit || bytes > PAGE_BYTES || scanned++ === MAX_SCANNED) {
      return { tokens, next: [index, sequence], answered };
    }
    end = [index + 1, sequence];
    if (!fits(value, where)) continue;
    bytes += sizeOf(value);
    tokens.push({ id: `${member.id}-a${index}`, value, state: 'archived', partition: member.name });
  }
  return { tokens, next: undefined, answered, end };
}

function cursorFor(member: Member, position: Position): string {
  return [member.id, ...position].join('-');
}

function parseCursor(cursor: string, members: readonly Member[]): [number, Position] {
  const [, id, token, record] = /^(\w+)-(\d{1,15})-([1-9]\d{0,14})$/.exec(cursor) ?? [];
  const at = members.findIndex((member) => member.id === id);
  if (at >= 0) return [at, [Number(token), Number(record)]];
  throw new PetrimeshError(
    'input',
    'That cursor is not from this list. Pass the `next` of the page before, unchanged.',
  );
}

export function checkLimit(limit: number): void {
  if (Number.isInteger(limit) && limit >= 1 && limit <= MAX_PER_PAGE) return;
  throw new PetrimeshError('input', `limit must be a whole number from 1 to ${MAX_PER_PAGE}. Use the cursor for more.`);
}
