/** The streams and subjects of one partition. They go by its incarnation, so no user's text is in any of them. */
import { randomBytes } from 'node:crypto';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Stream } from '../../runtime/ports.js';
import { type Nats, subjectToken } from './connection.js';
import { NatsStream, type StreamName } from './stream.js';

export const KINDS = ['log', 'snapshots', 'archive', 'inbox'] as const;
export type StreamKind = (typeof KINDS)[number];

export function newMember(name: string, dedicated = false): Member {
  return { name, id: randomBytes(8).toString('hex'), ...(dedicated && { dedicated }) };
}

export function streamName(kind: StreamKind, id: string): StreamName {
  return { stream: `petrimesh-${id}-${kind}`, prefix: `petrimesh.${kind}.${id}` };
}

export const subjects = {
  mail: (id: string) => `${streamName('inbox', id).prefix}.mail`,
  parts: (id: string) => `${streamName('inbox', id).prefix}.parts`,
  /** Where the inbox repeats each envelope once it is stored. */
  arrivals: (id: string) => `petrimesh.arrivals.${id}`,
  /** Where a change to a net's routing table is announced. */
  changes: (net: string) => `petrimesh.changes.${subjectToken(net)}`,
  worker: (id: string) => `petrimesh.worker.${id}`,
  requests: (id: string) => `petrimesh.requests.${id}`,
};

export function natsStore(nats: Nats, id: string): Record<'log' | 'snapshots' | 'archive', Stream> {
  const stream = (kind: StreamKind) => new NatsStream(nats, streamName(kind, id));
  return { log: stream('log'), snapshots: stream('snapshots'), archive: stream('archive') };
}
