/** A cursor for a list that is merged from all partitions: by partition id, how far its part has been read. */
import { PetrimeshError } from '../../net/errors.js';

type Position = readonly [number, number];

export function cursorOf(positions: ReadonlyMap<string, Position>): string {
  return Array.from(positions, ([id, position]) => [id, ...position].join('-')).join('.') || 'start';
}

export function positionsIn(cursor = 'start'): Map<string, Position> {
  const parse = (part: string): [string, Position] => {
    const [, id, first, second] = /^(\w+)-([1-9]\d{0,14})-(\d{1,15})$/.exec(part) ?? [];
    if (id) return [id, [Number(first), Number(second)]];
    throw new PetrimeshError(
      'input',
      'That cursor is not from this list. Pass the `next` of the page before, unchanged.',
    );
  };
  return new Map(cursor === 'start' ? [] : cursor.split('.').map(parse));
}
