import { isPetrimeshError } from '../../net/errors.js';
import type { Stream } from '../driver/ports.js';
import type { Answer, Request } from '../requests.js';
import type { Member, RoutingTable } from '../routing.js';
import type { PlaceStructure } from '../stored/structure.js';

/** All that can be known of a running net without its code. */
export interface Deployment {
  readonly table: RoutingTable;
  readonly places: readonly PlaceStructure[];
}

export interface Presence {
  readonly pid: number;
  readonly host: string;
}

/** Running nets, as a client reaches them: in this process, or over NATS. Whatever is down throws `unavailable`. */
export interface Mesh {
  nets(): Promise<string[]>;
  deployment(net: string): Promise<Deployment | undefined>;
  ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>>;
  /** The process that owns the partition. */
  presence(partition: Member): Promise<Presence>;
  archive(partition: Member): Stream;
}

/** Turns "no answer" into undefined, for readers that must go on and name what is missing. */
export async function unlessDown<T>(asked: Promise<T>): Promise<T | undefined> {
  try {
    return await asked;
  } catch (error) {
    if (isPetrimeshError(error, 'unavailable')) return undefined;
    throw error;
  }
}
