/** Pages of incidents and of running firings, merged from all partitions. */
import { unlessDown } from '../../net/errors.js';
import { sizeOf } from '../../net/tokens/plain.js';
import { type Answer, type Answers, PAGE_BYTES, type Request } from '../../partition/requests/requests.js';
import { holdersOf, type RoutingTable } from '../../partition/stored/routing-table.js';
import type { Backend } from '../../runtime/backend.js';
import { cursorOf, positionsIn } from './cursors.js';

export interface ListQuery {
  readonly transition?: string | undefined;
  /** Text to look for in the message and in the tokens' JSON. */
  readonly contains?: string | undefined;
  readonly cursor?: string | undefined;
}

export async function askAll<R extends Request>(
  backend: Backend,
  table: RoutingTable,
  requestFor: (partition: string) => R,
) {
  const all = await Promise.all(
    holdersOf(table).map(async (member) => ({
      ...member,
      answer: await unlessDown(backend.requests.ask(member, requestFor(member.id))),
    })),
  );
  return {
    answers: all.filter(
      (each): each is (typeof all)[number] & { answer: Awaited<Answer<R>> } => each.answer !== undefined,
    ),
    missing: all.flatMap(({ name, answer }) => (answer === undefined ? name : [])),
  };
}

/** Each partition's items keep their order, and of the partitions' first ones the oldest goes next. */
export async function listPage<Kind extends 'incidents' | 'firings'>(
  backend: Backend,
  table: RoutingTable,
  is: Kind,
  limit: number,
  { transition, contains, cursor }: ListQuery,
) {
  type Item = Answers[Kind][number];
  const positions = positionsIn(cursor);
  const request = (id: string) =>
    ({ is, transition, contains, from: positions.get(id)?.[0], limit: limit + 1 }) as const;
  const { answers, missing } = await askAll(backend, table, request);
  const queues = answers.map(({ id, answer }) => {
    const items = [...(answer as Item[])];
    return { id, items, isCut: sizeOf(items) > PAGE_BYTES };
  });
  const timeOf = (item: Item | undefined) =>
    item ? (('at' in item ? item.at : item.startedAt) ?? Number.MAX_VALUE) : Infinity;
  const items: Omit<Item, 'number'>[] = [];
  for (let isCut = false; items.length < limit && !isCut && queues.some((queue) => queue.items.length > 0); ) {
    const queue = queues.reduce((a, b) => (timeOf(b.items[0]) < timeOf(a.items[0]) ? b : a));
    const { number, ...item } = queue.items.shift() as Item;
    items.push(item);
    if (number !== undefined) positions.set(queue.id, [number + 1, 0]);
    isCut = queue.isCut && queue.items.length === 0;
  }
  const hasMore = queues.some((queue) => queue.isCut || queue.items[0]?.number !== undefined);
  return { items, next: hasMore ? cursorOf(positions) : null, missing };
}
