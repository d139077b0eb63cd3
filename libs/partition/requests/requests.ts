/** What may be asked of a partition, and its answers. All of it is plain data, to cross NATS as it is. */

import { isPetrimeshError, type PetrimeshError } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import type { Hindrance } from '../firing/start-rule.js';
import type { LinkReport } from '../messaging/link.js';
import type { MemoryUse } from '../messaging/memory.js';
import type { Where } from '../messaging/messages.js';
import type { MoveReport } from '../moves/moves.js';
import type { DiskUse } from '../state/checkpoints.js';
import type { Histogram } from '../state/histogram.js';
import type { IncidentView } from '../state/incidents.js';
import type { LoadReport } from '../state/load.js';
import type { TransitionMeasures } from '../state/measures.js';
import type { Pause } from '../stored/facts.js';
import type { PartUse } from './part-use.js';

import type { FiringView, TokenView } from './views.js';

export type { FiringView, TokenView };

/** A list of tokens ends early once it is this large, or has looked at so many that do not fit. */
export const PAGE_BYTES = 8 * 2 ** 20;
export const MAX_SCANNED = 250_000;

export type Status = 'running' | 'finished' | 'stuck';

/** `by` is who asks, for the history. */
export interface Attributed {
  readonly by?: string | undefined;
}

/** A request for the owner of some key. `epoch` is that of the layout in which the caller looked the owner up. */
export interface Routed extends Attributed {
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
  readonly traceparent?: string | undefined;
  /** For tokens from the store's queue: their puts, in order. It is answered once they are durable, landed or not. */
  readonly queued?: readonly { readonly id: number; readonly count: number; readonly traceparent: string | null }[];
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
  readonly where?: Where;
  /** The least token id to list. */
  readonly from: number;
  readonly limit: number;
}

export interface ClaimRequest {
  readonly is: 'claim';
  readonly place: string;
  readonly key?: Scalar | undefined;
  readonly count: number;
  readonly ms: number;
}

export interface SettleRequest extends Attributed {
  readonly is: 'settle';
  readonly place: string;
  readonly first: number;
  readonly count: number;
  readonly until: number;
  readonly how: 'confirmation' | 'release';
}

export interface WhyRequest {
  readonly is: 'why';
  readonly transition: string;
  readonly key?: Scalar | undefined;
  /** Tokens that other partitions could lend. */
  readonly elsewhere: readonly { readonly place: string; readonly value: Value; readonly at: number }[];
  /** A token that this arc must bind. It has an `id` if it is this partition's. */
  readonly pinned?: {
    readonly slot: number;
    readonly value: Value;
    readonly at: number;
    readonly id?: number | undefined;
  };
}

/** Picks among incidents or running firings. `contains` is looked for in the message and in the tokens' JSON. */
export interface Selection {
  readonly transition?: string | undefined;
  readonly contains?: string | undefined;
  /** The least number to list. */
  readonly from?: number | undefined;
  readonly limit: number;
}

export type Request =
  | ClaimRequest
  | SettleRequest
  | WhyRequest
  | { readonly is: 'whereabouts'; readonly place: string; readonly where: Where; readonly early: boolean }
  | ({ readonly is: 'firings' | 'incidents' } & Selection)
  /** Where a token is, among the places of a transition's arcs. */
  | { readonly is: 'token'; readonly transition: string; readonly id: number }
  | { readonly is: 'parts' }
  /** Adds an operator's action to the history. */
  | ({ readonly is: 'action'; readonly action: string; readonly key?: Scalar | undefined } & Attributed)
  /** As `flush`. The runtime adds what its index has of the term and has yet to store. */
  | { readonly is: 'history'; readonly term?: number | undefined }
  /** Answered once the place has a token numbered `from` or above, or after a while. Without `from`, at once. */
  | { readonly is: 'arrival'; readonly place: string; readonly from?: number | undefined }
  | ({ readonly is: 'cancel'; readonly firing: string } & Attributed)
  | { readonly is: 'measures' }
  | PutRequest
  | TokensRequest
  | PauseRequest
  | { readonly is: 'pauses' }
  | { readonly is: 'report' }
  /** `keys` is how many of the heaviest to name. Workers of 0.1.0 always name five. */
  | { readonly is: 'load'; readonly keys?: number }
  /** Answered once all that has happened so far is durable, and only by the partition's owner. */
  | { readonly is: 'sync' }
  /** Answered once all that was put to archives so far can be read from them. */
  | { readonly is: 'flush' }
  | ({ readonly is: 'release'; readonly incident: number; readonly discard: readonly number[] } & Attributed);

export interface Answers {
  /** The tokens now have the ids from `first` on. */
  claim: { readonly first: number; readonly until: number; readonly values: readonly Value[] };
  settle: null;
  why: {
    readonly obstacle: Obstacle | null;
    readonly key: unknown;
    readonly complete: boolean;
    readonly hindrances: readonly Hindrance[];
  };
  whereabouts: Omit<PlaceCounts, 'archived'> & {
    readonly wakesAt: number;
    /** Set if the place has more tokens than were looked at. */
    readonly partial?: boolean;
    /** Some that the arc could bind. */
    readonly samples: readonly Value[];
    readonly holders: readonly {
      readonly is: 'firing' | 'incident';
      readonly id: string;
      readonly transition: string | null;
      /** Given for a firing that waits for another try. */
      readonly waiting?: true;
    }[];
  };
  firings: readonly (FiringView & Numbered)[];
  token: {
    readonly place: string;
    readonly value: Value;
    readonly at: number;
    readonly state: TokenView['state'];
    /** Whether an arc binds tokens of its place before their delay ends. */
    readonly early: boolean;
    readonly holders: Answers['whereabouts']['holders'];
  } | null;
  parts: readonly PartUse[];
  action: null;
  history: {
    readonly isOn: boolean;
    /** The other nets that it has exchanged tokens with. */
    readonly linked: readonly string[];
    /** The records that may have the term, among those after the stored index and up to `through`. */
    readonly unstored?: { readonly records: readonly number[]; readonly through: number } | undefined;
  };
  arrival: { readonly any: boolean; readonly next: number };
  cancel: boolean;
  measures: Measured;
  put: { readonly repeated: boolean } | typeof ELSEWHERE;
  /** Workers of 0.1.0 answer null. */
  pause: { readonly changed: boolean } | null | typeof ELSEWHERE;
  /** With transitions by name. */
  pauses: readonly Pause[];
  load: PartitionLoad & { readonly move: MoveReport | null };
  tokens: { readonly tokens: readonly TokenView[]; readonly next: number | null };
  report: Report;
  sync: null;
  flush: null;
  incidents: readonly (IncidentView & Numbered)[];
  release: null;
}

/** Its position in the partition's list. Workers of 0.1.0 give none, and ignore a selection's `from` and `contains`. */
interface Numbered {
  readonly number?: number;
}

export type Answer<R extends Request> = Answers[R['is']];

export type Reply = (answer: Answers[keyof Answers] | PetrimeshError) => void;

/** A PetrimeshError is the request's answer. Any other error is a bug, and stops the partition. */
export function replyingToErrors(reply: Reply, handle: () => unknown): void {
  try {
    handle();
  } catch (error) {
    if (!isPetrimeshError(error)) throw error;
    reply(error);
  }
}

/** The step of a transition beyond which no binding gets. */
export interface Obstacle {
  readonly is: 'arc' | 'unless' | 'guard' | 'token';
  readonly step: number;
  readonly name: string;
  readonly binding: Readonly<Record<string, unknown>>;
  readonly place: string | null;
  readonly where: Where;
  readonly early: boolean;
  readonly remote: boolean;
  readonly need: number;
  /** Given if the arc stands for a part: its name. */
  readonly part?: string | undefined;
  /** Set if the tokens are there, and their time to live has yet to end. */
  readonly isYoung?: boolean;
  /** When a batch may go although it is not full. */
  readonly wakesAt: number;
}

/** Counts are since the partition's owner started. */
export interface Measured extends TransitionMeasures {
  readonly lent: number;
  readonly outboxBytes: number;
  /** A worker of 0.1.0 gives none. */
  readonly memory?: MemoryUse;
  readonly disk?: readonly DiskUse[];
  readonly historyEntries?: number;
  /** The runtime adds these. `overruns` are effects that went on after they were told to stop: in all, and now. */
  readonly commits?: Histogram;
  readonly overruns?: readonly { readonly transition: string; readonly count: number; readonly running: number }[];
}

export interface PartitionLoad extends LoadReport {
  readonly running: number;
  /** A worker of 0.1.0 gives none. */
  readonly memory?: MemoryUse;
}

export interface PlaceCounts {
  readonly available: number;
  readonly delayed: number;
  readonly locked: number;
  readonly archived: number;
}

export interface Report {
  readonly id: string;
  /** The owner epoch. */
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
