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
import type { StoredBinding } from '../stored/facts.js';
import type { Key } from '../stored/routing-table.js';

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
  /** The memory that it is estimated to take while it runs. */
  bytes = 0;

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
      const { as, kind, count } = transition.arcs[slot] as TransitionModel['arcs'][number];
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
    const entries = transition.arcs.map(({ as, kind, count, place, slot }) => {
      const take = (id: number) => {
        const token = tokenOf(place, id) as Token;
        taken.push(token);
        return token.value;
      };
      if (kind === 'read') return [as, revive(stored[slot])];
      return [as, count ? Object.freeze((stored[slot] as number[]).map(take)) : take(stored[slot] as number)];
    });
    const firing = new Firing(number, transition, Object.fromEntries(entries), taken);
    firing.protectBytes();
    return firing;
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
    return this.transition.arcs.map(({ as, kind, count }) => {
      const bound = this.binding[as];
      if (kind === 'read') return bound as StoredBinding[number];
      return count ? (bound as unknown[]).map(nextId) : nextId();
    });
  }
}
