/** What may be asked of a partition, and its answers. All of it is plain data, to cross NATS as it is. */
import type { Value } from '../net/model.js';
import type { Scalar } from '../net/place.js';
import type { LinkReport } from './links.js';
import type { Pause } from './stored/facts.js';

export type Status = 'running' | 'finished' | 'stuck';

/** A request for the owner of some key, and the layout by which it was found. */
export interface Routed {
  readonly net?: string;
  readonly epoch?: number;
}

/** The key has another owner by now. Nothing was done. */
export const ELSEWHERE = 'elsewhere';

export interface PutRequest extends Routed {
  readonly is: 'put';
  readonly place: string;
  readonly tokens: readonly unknown[];
  readonly delays?: readonly number[] | undefined;
  /** `digest` tells a retry from another put under the same key. */
  readonly idempotency?: { readonly key: string; readonly digest: string; readonly keepMs?: number } | undefined;
}

/** For the home key's owner. */
export interface PauseRequest extends Routed {
  readonly is: 'pause';
  readonly transition?: string | undefined;
  readonly key?: Scalar | undefined;
  readonly paused: boolean;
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
  | PauseRequest
  | { readonly is: 'pauses' }
  | { readonly is: 'report' }
  | { readonly is: 'load' }
  /** Answered once all that has happened so far is durable, and only by the partition's owner. */
  | { readonly is: 'sync' }
  /** Answered once all that was put to archives so far can be read from them. */
  | { readonly is: 'flush' }
  | { readonly is: 'incidents'; readonly limit: number }
  | { readonly is: 'release'; readonly incident: number; readonly discard: readonly number[] };

export interface Answers {
  put: { readonly repeated: boolean } | typeof ELSEWHERE;
  pause: null | typeof ELSEWHERE;
  /** With transitions by name. */
  pauses: readonly Pause[];
  load: LoadReport & { readonly running: number; readonly move: MoveReport | null };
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

export interface LoadReport {
  readonly firingsPerSecond: number;
  readonly tokens: number;
  readonly heaviestKeys: readonly {
    readonly key: Scalar;
    readonly firingsPerSecond: number;
    readonly tokens: number;
  }[];
}

export interface MoveReport {
  readonly stage:
    | 'waiting for partitions'
    | 'waiting for running firings'
    | 'sending'
    | 'waiting for its puts to land'
    | 'receiving'
    | 'done';
  /** Partitions' ids. */
  readonly waitingFor: readonly string[];
  /** Tokens, since the worker started. */
  readonly sent: number;
  readonly received: number;
  readonly aside: number;
}

export interface Report {
  readonly id: string;
  readonly epoch: number;
  /** The epochs of the layouts that it routes by: its own net's, then those of the nets that it imports from. */
  readonly routes: readonly (readonly [net: string, epoch: number])[];
  readonly move: MoveReport | null;
  /** It has been removed. */
  readonly gone: boolean;
  /** Tokens that wait in its lanes. */
  readonly aside: number;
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
