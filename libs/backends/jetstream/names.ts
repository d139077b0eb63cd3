/** The names of a partition's streams and subjects on NATS. */
import { subjectToken } from './connection.js';
import type { StreamName } from './stream.js';

export const KINDS = ['log', 'snapshots', 'archive', 'inbox'] as const;
export type StreamKind = (typeof KINDS)[number];

export function streamName(kind: StreamKind, id: string): StreamName {
  return { stream: `petrimesh-${id}-${kind}`, prefix: `petrimesh.${kind}.${id}` };
}

export const subjects = {
  mail: (id: string) => `${streamName('inbox', id).prefix}.mail`,
  parts: (id: string) => `${streamName('inbox', id).prefix}.parts`,
  /** Where the inbox's stream republishes each envelope once it is stored. */
  arrivals: (id: string) => `petrimesh.arrivals.${id}`,
  /** Where a change to a net's routing table is announced. */
  changes: (net: string) => `petrimesh.changes.${subjectToken(net)}`,
  worker: (id: string) => `petrimesh.worker.${id}`,
  requests: (id: string) => `petrimesh.requests.${id}`,
};
