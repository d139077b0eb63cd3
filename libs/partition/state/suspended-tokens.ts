import type { Pager } from '../../engine/disk/pager.js';
import { Heap } from '../../engine/heap.js';
import type { Marking } from '../../engine/marking.js';
import type { Query } from '../../engine/search/query.js';
import { Entry, type Token } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';

/** Of each place, in one step. That is more than a step's firings can take, so they still get the best tokens first (S15). */
const STEP_TOKENS = 4096;

/** The reason for a key that is leaving. Its tokens are resumed once they have left, which only frees memory. */
export const LEAVING = 'leaving';

type Heaps = Map<PlaceModel, Heap>;

/**
 * Tokens that are present but hidden from the engine's search, because their key may not fire: it is moving, or paused.
 * They are grouped by a reason, which is `PAUSED`, `LEAVING` or the id of the old owner whose keys are awaited.
 */
export class SuspendedTokens {
  private readonly byReason = new Map<string, Heaps>();
  private readonly resumed: { readonly heaps: Heaps; done(): void }[] = [];

  constructor(
    private readonly marking: Marking,
    private readonly pager: Pager | undefined,
  ) {}

  get resuming(): boolean {
    return this.resumed.length > 0;
  }

  has(reason: string): boolean {
    return (
      [...(this.byReason.get(reason)?.values() ?? [])].some((heap) => heap.size > 0) ||
      this.pager?.hasSuspended(reason) === true
    );
  }

  reasonsFor(token: Token): string[] {
    const isIn = (heap: Heap | undefined) => heap !== undefined && token.isIn(heap);
    return this.byReason.size === 0
      ? []
      : [...this.byReason].flatMap(([reason, heaps]) => (isIn(heaps.get(token.place)) ? reason : []));
  }

  /** Unlocks a token, suspended if there is a reason. One on disk is suspended only if the search finds it. */
  unlock(token: Token, reason: string | undefined): void {
    const isHidden = reason !== undefined && !this.marking.diskOf(token.place);
    this.marking.unlock(token, !isHidden);
    if (isHidden) this.add(token, reason);
  }

  private add(token: Token, reason: string): void {
    const heaps: Heaps = this.byReason.get(reason) ?? new Map();
    const heap = heaps.get(token.place) ?? new Heap(token.place.order?.descending);
    this.byReason.set(reason, heaps.set(token.place, heap));
    heap.add(new Entry(token), token.rank, token.id);
  }

  /**
   * Hides the binding that the query has found. Every token of the binding's own key is hidden, not just one: once a
   * token that all the key's bindings need is missing, the engine skips the rest of that key's backlog at no cost.
   * A later arc's token on disk is left as it is, since hiding it would keep it in memory.
   */
  suspendBinding({ transition, indexes, bound }: Query, reason: string): void {
    for (const index of indexes) {
      const { slot, place, remote } = index.arc;
      const ofOwnKey =
        slot === transition.key?.slot || (place.key !== undefined && !remote && !this.marking.diskOf(place));
      for (const token of ofOwnKey ? [bound[slot] ?? []].flat() : []) {
        index.hide(token);
        this.add(token, reason);
      }
    }
  }

  /** Shows the tokens to the search again, over the next steps. */
  resume(reason: string, done: () => void = () => {}): void {
    this.resumed.push({ heaps: this.byReason.get(reason) ?? new Map(), done });
    this.byReason.delete(reason);
    this.pager?.resumeSuspended(reason);
  }

  step(): void {
    const [next] = this.resumed;
    if (!next) return;
    for (const [place, heap] of next.heaps) {
      for (let count = 0; count < STEP_TOKENS && heap.size > 0; count++) {
        const entry = heap.head as Entry;
        heap.remove(entry);
        this.marking.reindex(entry.token);
      }
      if (heap.size === 0) next.heaps.delete(place);
    }
    if (next.heaps.size === 0) this.resumed.shift()?.done();
  }
}
