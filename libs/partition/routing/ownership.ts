import type { PlaceModel, Value } from '../../net/model.js';
import type { StoredMove } from '../stored/facts.js';
import { type Directory, isKeyed, keyOf } from './directory.js';

/** Which keys this partition may fire, given how far a move has got. `moves/moves.ts` changes it; the others read it. */
export class Ownership {
  /** Peers whose mark has not come. They may still send tokens by the old layout. */
  readonly awaitedMarks: Set<string>;
  /** Old owners that have not sent all of the keys which come here. */
  readonly awaitedDonors: Set<string>;
  /** Whether this partition has yet to send the keys that it gives up. */
  giving: boolean;
  /** Whether it has been removed and has sent everything. It then only passes on what still reaches it. */
  gone: boolean;
  private listeners = new Set<() => void>();

  constructor(
    private readonly directory: Directory,
    stored: StoredMove,
  ) {
    this.awaitedMarks = new Set(stored.unturned);
    this.awaitedDonors = new Set(stored.unhanded);
    this.giving = stored.giving;
    this.gone = stored.gone;
  }

  get stored(): StoredMove {
    const { awaitedMarks, awaitedDonors, giving, gone } = this;
    return { unturned: [...awaitedMarks], unhanded: [...awaitedDonors], giving, gone };
  }

  /** For a key that is coming here: its old owner, while that has yet to send all of it. */
  awaitedFor(key: unknown): string | undefined {
    const { route, self } = this.directory;
    const isComing = this.awaitedDonors.size > 0 && route.router.ownerOf(key).id === self.id;
    const donor = isComing ? route.donorOf(key) : undefined;
    return donor !== undefined && this.awaitedDonors.has(donor) ? donor : undefined;
  }

  /** Whether the key is this partition's, and all of it is here. */
  holds(key: unknown): boolean {
    const { own, self } = this.directory;
    return own.ownerOf(key).id === self.id && this.awaitedFor(key) === undefined;
  }

  /** A stored token whose key is leaving is still this partition's own, and not borrowed, until it has been sent. */
  ownsStored(place: PlaceModel, value: Value): boolean {
    const { directory } = this;
    if (directory.isOwn(place, value)) return true;
    if (!this.giving || place.external) return false;
    return !isKeyed(place) || directory.route.donorOf(keyOf(place, value)) === directory.self.id;
  }

  /** Calls back once, when a move next begins or ends. Returns how to cancel. */
  onNextChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  announceChange(): void {
    const { listeners } = this;
    this.listeners = new Set();
    for (const listener of listeners) listener();
  }
}
