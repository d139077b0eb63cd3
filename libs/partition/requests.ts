/** What may be asked of a partition, and its answers. All of it is plain data, to cross NATS as it is. */
import type { Value } from '../net/model.js';
import type { LinkReport } from './links.js';

export type Status = 'running' | 'finished' | 'stuck';

export interface PutRequest {
  readonly is: 'put';
  readonly place: string;
  readonly tokens: readonly unknown[];
  readonly delays?: readonly number[] | undefined;
  /** `digest` tells a retry from another put under the same key. */
  readonly idempotency?: { readonly key: string; readonly digest: string; readonly keepMs?: number } | undefined;
}

export interface TokensRequest {
  readonly is: 'tokens';
  readonly place: string;
  readonly key?: unknown;
  /** The least token id to list. */
  readonly from: number;
  readonly limit: number;
}

export type Request =
  | PutRequest
  | TokensRequest
  | { readonly is: 'report' }
  /** Answered once all that has happened so far is durable, and only by the partition's owner. */
  | { readonly is: 'sync' }
  /** Answered once all that was put to archives so far can be read from them. */
  | { readonly is: 'flush' }
  | { readonly is: 'incidents'; readonly limit: number }
  | { readonly is: 'release'; readonly incident: number; readonly discard: readonly number[] };

export interface Answers {
  put: { readonly repeated: boolean };
  tokens: { readonly tokens: readonly TokenView[]; readonly next: number | null };
  report: Report;
  sync: null;
  flush: null;
  incidents: readonly IncidentView[];
  release: null;
}

export type Answer<R extends Request> = Answers[R['is']];

export interface TokenView<T = Value> {
  readonly id: string;
  readonly value: T;
  readonly state: 'available' | 'delayed' | 'locked' | 'archived';
  readonly partition: string;
}

export interface IncidentView {
  readonly id: string;
  readonly partition: string;
  /** Null for a token that came from elsewhere and did not fit. */
  readonly transition: string | null;
  readonly message: string;
  readonly at: number;
  readonly tokens: readonly { readonly id: string; readonly place: string; readonly value: Value }[];
}

export interface PlaceCounts {
  readonly available: number;
  readonly delayed: number;
  readonly locked: number;
  readonly archived: number;
}

export interface Report {
  readonly id: string;
  readonly epoch: number;
  readonly routingEpoch: number;
  /** As far as this partition alone can tell. */
  readonly status: Status;
  readonly places: readonly (readonly [place: string, counts: PlaceCounts])[];
  readonly borrowed: readonly (readonly [place: string, owner: string, count: number])[];
  readonly firings: readonly (readonly [transition: string, count: number])[];
  readonly running: number;
  readonly incidents: number;
  readonly links: readonly LinkReport[];
  /** Grows with every token and firing, so two equal reports show that nothing happened between them. */
  readonly version: number;
  /** When this owner's first firing started and its last finished. */
  readonly firedBetween: readonly [number, number] | null;
}
