import type { ArcModel, TransitionModel, Value } from '../../net/model.js';
import type { Binding } from '../../net/transition.js';
import type { Heap } from '../heap.js';
import type { Token } from '../token.js';

/** Ends a guard that reads a stand-in. It is made once, since taking a stack trace costs more than a search. */
const NOT_HERE = new Error('This token is in another partition. The guard is asked again once it is here.');

/** The tokens that a search has bound so far. */
export class PartialBinding {
  readonly tokens: (Token | readonly Token[])[] = [];
  readonly values: (Value | readonly Value[])[] = [];
  /** The arcs that were looked at through a `view`, one bit a slot. */
  reads = 0;
  /** Batches whose lists are wrapped in a Proxy, to learn whether a guard looks at more than the length. One bit a slot. */
  watched = 0;
  /** Batches whose tokens a guard has looked at, or may have. One bit a slot. */
  inspected = 0;

  /** Arcs that have a stand-in (see `look-ahead.ts`), one bit a slot. */
  standIns = 0;

  constructor(private readonly arcs: TransitionModel['arcs']) {}

  /**
   * What a guard or a count sees of the first `depth` arcs. It notes which ones are read: being pure, the function
   * would give the same answer whatever the others held, so the search need not try them.
   */
  view(depth: number): Binding {
    const view = {};
    for (const { as, slot } of this.arcs.slice(0, depth)) {
      const get = () => {
        this.reads |= 1 << slot;
        if (this.standIns & (1 << slot)) throw NOT_HERE;
        return this.watched & (1 << slot) ? this.watchedList(slot) : this.values[slot];
      };
      Object.defineProperty(view, as, { get, enumerable: true });
    }
    return Object.freeze(view);
  }

  /** Wraps a list, to note any access but to its length. A guard that reads only that would say the same of any list as long. */
  private watchedList(slot: number): unknown {
    const markInspected = () => {
      this.inspected |= 1 << slot;
      this.watched &= ~(1 << slot);
    };
    return new Proxy(this.values[slot]!, {
      get(list, field) {
        if (field !== 'length') markInspected();
        return Reflect.get(list, field);
      },
    });
  }

  /**
   * For when user code has thrown: the cause may be a watched list, since functions such as `structuredClone` refuse a
   * Proxy. Returns whether any list was watched, in which case the call should be tried again.
   */
  stopWatching(): boolean {
    const { watched } = this;
    this.inspected |= watched;
    this.watched = 0;
    return watched !== 0;
  }

  bind(slot: number, token: Token): void {
    this.tokens[slot] = token;
    this.values[slot] = token.value;
  }

  bindList(slot: number, tokens: readonly Token[]): void {
    this.tokens[slot] = tokens;
    this.values[slot] = Object.freeze(tokens.map((token) => token.value));
  }

  /** The bit of the arc among `samePlaceArcs` that has bound this token already, or 0. */
  holderOf(token: Token, samePlaceArcs: readonly ArcModel[]): number {
    for (const { slot, count } of samePlaceArcs) {
      const bound = this.tokens[slot];
      if (count ? (bound as readonly Token[]).includes(token) : bound === token) return 1 << slot;
    }
    return 0;
  }

  /** How many of the group's tokens these arcs have bound already, and the bits of the arcs that have. */
  boundIn(group: Heap, arcs: readonly ArcModel[]): { count: number; slots: number } {
    const found = { count: 0, slots: 0 };
    for (const { slot } of arcs) {
      for (const token of [this.tokens[slot]!].flat()) {
        if (!token.isIn(group)) continue;
        found.count++;
        found.slots |= 1 << slot;
      }
    }
    return found;
  }

  countOf(arcs: readonly ArcModel[]): number {
    let total = 0;
    for (const { slot, count } of arcs) total += count ? (this.tokens[slot] as readonly Token[]).length : 1;
    return total;
  }
}
