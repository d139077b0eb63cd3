import { Heap } from '../../engine/heap.js';
import type { Marking } from '../../engine/marking.js';
import type { Query } from '../../engine/query.js';
import { Entry, type Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';

/** Of each place, in one step. More than a step's firings can take, so that they still see the best first (S15). */
const STEP_TOKENS = 4096;

type Lines = Map<PlaceModel, Heap>;

/** Tokens that are present but out of the search's sight, because their key may not fire: it is moving, or paused. */
export class SuspendedTokens {
  private readonly waiting = new Map<string, Lines>();
  private readonly called: { readonly lines: Lines; done(): void }[] = [];

  constructor(private readonly marking: Marking) {}

  get calling(): boolean {
    return this.called.length > 0;
  }

  keeps(cue: string): boolean {
    return [...(this.waiting.get(cue)?.values() ?? [])].some((line) => line.size > 0);
  }

  /** For a token that no index has yet. */
  keep(token: Token, cue: string): void {
    const lines: Lines = this.waiting.get(cue) ?? new Map();
    const line = lines.get(token.place) ?? new Heap(token.place.order?.descending);
    this.waiting.set(cue, lines.set(token.place, line));
    line.add(new Entry(token), token.rank, token.id);
  }

  /**
   * Takes the binding that the query has found out of its sight. All the tokens of the binding's own key go, since
   * without one, such as a domain's, the rest of the key's backlog is parked at once. Without a cue they never return.
   */
  dismiss({ transition, indexes, bound }: Query, cue: string | undefined): void {
    for (const index of indexes) {
      const { slot, place, remote } = index.arc;
      const ofOwnKey = slot === transition.key?.slot || (place.key !== undefined && !remote);
      for (const token of ofOwnKey ? [bound[slot] ?? []].flat() : []) {
        index.hide(token);
        if (cue !== undefined) this.keep(token, cue);
      }
    }
  }

  /** Brings back the tokens that wait for the cue, over the next steps. */
  call(cue: string, done: () => void = () => {}): void {
    this.called.push({ lines: this.waiting.get(cue) ?? new Map(), done });
    this.waiting.delete(cue);
  }

  step(): void {
    const [next] = this.called;
    if (!next) return;
    for (const [place, line] of next.lines) {
      for (let count = 0; count < STEP_TOKENS && line.size > 0; count++) {
        const entry = line.head as Entry;
        line.remove(entry);
        this.marking.reindex(entry.token);
      }
      if (line.size === 0) next.lines.delete(place);
    }
    if (next.lines.size === 0) this.called.shift()?.done();
  }
}
