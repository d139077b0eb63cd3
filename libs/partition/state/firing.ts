import { type Bound, valueAt } from '../../engine/join-key.js';
import type { Query } from '../../engine/search/query.js';
import type { Timer } from '../../engine/timers.js';
import type { Token } from '../../engine/token.js';
import { milliseconds } from '../../net/duration.js';
import { messageOf } from '../../net/errors.js';
import type { ArcModel, PlaceModel, TransitionModel } from '../../net/model.js';
import { revive, withOwnBytes } from '../../net/tokens/plain.js';
import type { Binding } from '../../net/transition.js';
import type { EffectError } from '../../net/transition-types.js';
import { heldAfter, type Updated } from '../../net/updates.js';
import type { Progress, StoredBinding } from '../stored/facts.js';
import type { Key } from '../stored/routing-table.js';
import type { Span } from './tracer.js';

export const INTERRUPTED: EffectError = { kind: 'interrupted', message: 'The process stopped while the effect ran' };

export function timedOut(ms: number): EffectError {
  return { kind: 'timeout', message: `The effect timed out after ${ms} ms` };
}

export function cancelledBy({ place }: ArcModel): EffectError {
  return { kind: 'cancelled', message: `Cancelled by a token in '${place.name}'` };
}

/** Throws what should become an incident. */
export function timeoutOf({ effect }: TransitionModel, binding: Binding): number {
  const timeout = effect?.timeout;
  if (timeout === undefined) return Infinity;
  try {
    return milliseconds(typeof timeout === 'function' ? timeout({ ...binding }) : timeout);
  } catch (error) {
    throw new Error(`The timeout function failed: ${messageOf(error)}`);
  }
}

/** A time-out that several firings share. */
export interface Deadline {
  readonly at: number;
  readonly firings: Firing[];
  unfinished: number;
  readonly timer: Timer;
}

/** A firing, from its start to its finish (S5). */
export class Firing {
  finished = false;
  /** Its index in the list of running firings. */
  position = 0;
  timeoutMs = Infinity;
  /** These two are as in its Start fact. After a restart they keep the last owner's values until the effect runs again. */
  crashes = 1;
  alone = false;
  /** When this owner launched its effect, by the steady clock. */
  launchedAt: number | undefined = undefined;
  deadline: Deadline | undefined = undefined;
  /** Whether its effect has returned or thrown, which may be long after the firing has finished. */
  effectEnded = false;
  /** Set when its effect is told to stop. The outputs get this error, and not the effect's result. */
  cutShort: EffectError | undefined = undefined;
  /** What its guard, effect or output function last threw, for the stack in the log. */
  thrown: unknown = undefined;
  /** Made only if the effect asks for its signal, since making one takes longer than a whole firing. */
  controller: AbortController | undefined = undefined;
  /** The copy of the binding that the effect and the output function share. They may change it. */
  exposed: Binding;
  /** Whether the tokens in `exposed` may be copies too. */
  exposesCopies = false;
  progress: Progress | undefined = undefined;
  /** The memory that it is estimated to take while it runs. */
  bytes = 0;
  /** These are only declared, so that they cost nothing unless history or tracing is on. `startedAt` is of its first try here. */
  declare startedAt?: number | undefined;
  declare span?: Span;
  declare lastAttempt?: number;

  constructor(
    /** Unique in the partition. */
    readonly number: number,
    readonly transition: TransitionModel,
    readonly binding: Binding,
    /** The tokens that it has locked, in the order of its arcs. */
    readonly taken: readonly Token[],
  ) {
    this.exposed = { ...binding };
  }

  /** For the binding that a query has just found. */
  static from(number: number, { transition, partial, depth }: Query): Firing {
    const binding: Record<string, unknown> = {};
    const taken: Token[] = [];
    for (let slot = 0; slot < depth; slot++) {
      const { as, kind, count, use } = transition.arcs[slot] as ArcModel;
      if (use) break;
      binding[as] = partial.values[slot];
      if (kind !== 'take') continue;
      if (!count) taken.push(partial.tokens[slot] as Token);
      else for (const token of partial.tokens[slot] as Token[]) taken.push(token);
    }
    return new Firing(number, transition, binding, taken);
  }

  /** From what was stored of it. `tokenOf` finds the tokens that it had locked. */
  static rebuilt(
    number: number,
    transition: TransitionModel,
    stored: StoredBinding,
    tokenOf: (place: PlaceModel, id: number) => Token | undefined,
  ): Firing {
    const taken: Token[] = [];
    const entries = transition.arcs.slice(0, stored.length).map(({ as, kind, count, place, slot }) => {
      const take = (id: number) => {
        const token = tokenOf(place, id) as Token;
        taken.push(token);
        return token.value;
      };
      if (kind !== 'take') return [as, revive(stored[slot])];
      return [as, count ? Object.freeze((stored[slot] as number[]).map(take)) : take(stored[slot] as number)];
    });
    const firing = new Firing(number, transition, Object.fromEntries(entries), taken);
    firing.protectBytes();
    return firing;
  }

  /** From here on its functions see the updated tokens, and it holds its parts. */
  adopt(updated: Updated): void {
    if (this.transition.uses.length > 0) this.progress = { attempt: 1, stage: 'started', held: heldAfter(updated) };
    for (const { arc, value } of updated.changes) {
      if (arc.use) continue;
      (this.binding as Record<string, unknown>)[arc.as] = value;
      (this.exposed as Record<string, unknown>)[arc.as] = this.exposesCopies ? withOwnBytes(value) : value;
    }
  }

  get attempt(): number {
    return this.progress?.attempt ?? 1;
  }

  /** As `attempt`, but it still holds once the last try has ended. */
  get tries(): number {
    return this.progress?.attempt ?? this.lastAttempt ?? 1;
  }

  /** Whether it is between two tries. */
  get isWaiting(): boolean {
    return this.progress?.stage === 'waiting';
  }

  /** Bytes cannot be frozen. User code that changed them would change the token, unchecked and unlogged, so it gets copies. */
  protectBytes(): void {
    this.exposed = { ...withOwnBytes(this.binding) };
    this.exposesCopies = true;
  }

  /** Whether it must keep its tokens for as long as its effect runs, even if that has been told to stop. */
  get holdsForEffect(): boolean {
    return (
      this.transition.effect?.holdUntilEnded === true &&
      this.launchedAt !== undefined &&
      !this.effectEnded &&
      !this.finished
    );
  }

  /** Undefined for a fault that came before the key's arc. */
  get key(): Key | undefined {
    const { key, arcs } = this.transition;
    if (!key) return null;
    const bound = this.binding[(arcs[key.slot] as ArcModel).as] as Bound[number] | undefined;
    return bound && (valueAt({ slot: 0, field: key.field }, [bound]) as Key);
  }

  get stored(): StoredBinding {
    let next = 0;
    const nextId = () => (this.taken[next++] as Token).id;
    const { arcs, uses } = this.transition;
    return (uses.length > 0 ? arcs.slice(0, -uses.length) : arcs).map(({ as, kind, count }) => {
      const bound = this.binding[as];
      if (kind !== 'take') return bound as StoredBinding[number];
      return count ? (bound as unknown[]).map(nextId) : nextId();
    });
  }
}
