import { PetrimeshError } from '../../../libs/net/errors.js';
import { WantOrder } from '../client/wants.js';

export interface TermFlags {
  readonly id?: string;
  readonly dataTime?: string;
  readonly ttl?: string;
  readonly sla?: string;
}

export function orderOf(refs: readonly string[], { id, dataTime, ttl, sla }: TermFlags): WantOrder {
  const { data, error } = WantOrder.safeParse({ refs, id, dataTime, ttl, sla });
  if (data) return data;
  const { path, message } = error.issues[0] as (typeof error.issues)[number];
  throw new PetrimeshError(
    'input',
    `--${path[0] === 'dataTime' ? 'data-time' : String(path[0])} is wrong. ${message}.`,
  );
}
