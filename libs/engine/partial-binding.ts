import type { ArcModel, TransitionModel, Value } from '../net/model.js';
import type { Binding } from '../net/transition.js';
import type { Heap } from './heap.js';
import type { Token } from './token.js';

/** The tokens that a search has bound so far. */
export class PartialBinding {
  readonly tokens: (Token | readonly Token[])[] = [];
  readonly values: (Value | readonly Value[])[] = [];
  /** The arcs that were looked at through a `view`, one bit a slot. */
  reads = 0;
  /** The batches whose lists note when their tokens are looked at, and those whose tokens have been. One bit a slot. */
  watched = 0;
  opened = 0;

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
        return this.watched & (1 << slot) ? this.watching(slot) : this.values[slot];
      };
      Object.defineProperty(view, as, { get, enumerable: true });
    }
    return Object.freeze(view);
  }

  /** A guard that asks a list only for its length gives the same answer for every other list of that length. */
  private watching(slot: number): unknown {
    const open = () => {
      this.opened |= 1 << slot;
      this.watched &= ~(1 << slot);
    };
    return new Proxy(this.values[slot]!, {
      get(list, field) {
        if (field !== 'length') open();
        return Reflect.get(list, field);
      },
    });
  }

  /** A watched list is a Proxy, which some functions refuse, such as `structuredClone`. Returns whether any was watched. */
  stopWatching(): boolean {
    const { watched } = this;
    this.opened |= watched;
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

  /** The bit of the arc among `rivals` that has this token already, or 0. */
  holderOf(token: Token, rivals: readonly ArcModel[]): number {
    for (const { slot, count } of rivals) {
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
