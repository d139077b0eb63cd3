import type { Timer } from '../../engine/timers.js';
import type { Token, TokenState } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import { sizeOf } from '../../net/plain.js';
import type { Link } from '../messaging/link.js';
import type { WatchGroup } from './watch-index.js';

const MAX_OFFER_BYTES = 256 * 1024;

/** Another partition's watch, as the holder keeps it. */
export class Watcher {
  /** Whether it has asked for an offer and not had one. */
  wantsOffer = false;
  /** How many tokens its binding needs, and how many of the place's it holds itself. */
  need = 1;
  have = 0;
  readonly offered = new Set<Token>();
  /** The group's tokens that it has not been offered. */
  readonly unseen: Set<Token>;
  /** The ids of offered tokens that have gone, which it has yet to be told. */
  gone: number[] = [];
  /** Tokens set aside for it, with the state in which it was shown them. */
  held = new Map<Token, TokenState>();
  holdTimer: Timer | undefined;

  constructor(
    readonly link: Link,
    readonly id: number,
    readonly place: PlaceModel,
    readonly group: WatchGroup,
  ) {
    this.unseen = new Set(group.tokens);
  }

  /** Up to `most` unseen tokens, as far as one offer can carry them. */
  someUnseen(most: number, except?: ReadonlySet<Token>): Token[] {
    const tokens: Token[] = [];
    let bytes = 0;
    for (const token of this.unseen) {
      if (except?.has(token)) continue;
      bytes += sizeOf(token.value);
      if (tokens.push(token) >= most || bytes > MAX_OFFER_BYTES) break;
    }
    return tokens;
  }
}
