import type { Engine } from '../../engine/engine.js';
import { keyOfFields, keyOfValues } from '../../engine/join-key.js';
import type { Marking } from '../../engine/marking.js';
import type { Timer } from '../../engine/timers.js';
import type { Token, TokenState } from '../../engine/token.js';
import type { PlaceModel } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import type { Link } from '../messaging/link.js';
import type { Where } from '../messaging/messages.js';
import { AbsentLendable } from './absent-lendable.js';
import { ROUND_STAYS } from './watch.js';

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
    /** The key that it names, if any. */
    readonly key: unknown,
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

/** The lendable tokens of one place that have certain values, and the watchers that want those. */
export class WatchGroup {
  readonly tokens = new Set<Token>();
  /** In the order in which they will be served. */
  readonly watches: Watcher[] = [];
  /** When a watcher is next given tokens that this partition could use itself. */
  turnAt = 0;
  /** For a disk place: how to find those of its tokens that are not in memory. */
  absent: AbsentLendable | undefined;
  private turnsGiven = 0;
  /** How many watchers each idle token may be offered to in the next round, and when that is due. */
  private breadth = 1;
  private nextRound: Timer | undefined;

  constructor(
    private readonly index: Map<unknown, WatchGroup>,
    private readonly key: unknown,
  ) {}

  /** Whether a watcher waits for an offer, and there may be more on disk. */
  get awaitsDisk(): boolean {
    return this.absent?.mayExist === true && this.watches.some(({ wantsOffer }) => wantsOffer);
  }

  /**
   * Offers idle tokens to as few watchers as there are tokens, since all others would request them in vain. While they stay
   * idle, each further round reaches twice as many. `offer` returns whether it made one. The group joins `due` when a round is.
   */
  offerInRounds({ timeouts, steady, limits }: Engine, due: Set<WatchGroup>, offer: (watch: Watcher) => boolean): void {
    if (this.nextRound && !this.absent) return;
    let left = this.absent ? Infinity : this.breadth * Math.max(1, this.tokens.size);
    const waiting = this.watches.filter(({ wantsOffer }) => wantsOffer);
    const served = new Set(waiting.filter((watch) => left > 0 && offer(watch) && left--));
    if (left > 0 || waiting.every((watch) => served.has(watch) || watch.unseen.size === 0)) {
      this.breadth = 1;
      return;
    }
    this.watches.sort((a, b) => Number(served.has(a)) - Number(served.has(b)));
    const offered = [...this.tokens];
    this.nextRound = timeouts.at(steady + ROUND_STAYS * limits.loanStayMs, () => {
      this.nextRound = undefined;
      this.breadth = offered.some((token) => this.tokens.has(token)) ? this.breadth * 2 : 1;
      due.add(this);
    });
  }

  /**
   * Moves the watcher to the back, unless the turn is the owner's own. A key's tokens always come back to it, so if they come
   * free less often than once a stay, it would otherwise never have them.
   */
  givesTurn(watch: Watcher): boolean {
    const { watches } = this;
    const isOwners = watch.key !== undefined && this.turnsGiven >= watches.length;
    this.turnsGiven = isOwners ? 0 : this.turnsGiven + 1;
    if (!isOwners) watches.push(...watches.splice(watches.indexOf(watch), 1));
    return !isOwners;
  }

  closeIfUnused(): void {
    if (this.tokens.size === 0 && this.watches.length === 0) this.index.delete(this.key);
  }
}

/** An index of one place on the fields that some watch names. It is made from the watch, so it needs no net code. */
class WatchIndex {
  private readonly groups = new Map<unknown, WatchGroup>();

  constructor(
    private readonly fields: readonly string[],
    private readonly early: boolean,
  ) {}

  serves(where: Where, early: boolean): boolean {
    const { fields } = this;
    return early === this.early && where.length === fields.length && where.every(([field], i) => field === fields[i]);
  }

  groupFor(where: Where): WatchGroup {
    return this.groupAt(keyOfValues(where.map(([, value]) => value)));
  }

  add(token: Token): WatchGroup | undefined {
    if (token.state === 'delayed' && !this.early) return undefined;
    const group = this.groupAt(keyOfFields(token.value, this.fields));
    group.tokens.add(token);
    return group;
  }

  groupOf(token: Token): WatchGroup | undefined {
    return this.groups.get(keyOfFields(token.value, this.fields));
  }

  delete(token: Token): WatchGroup | undefined {
    const group = this.groupOf(token);
    if (group?.tokens.delete(token)) group.closeIfUnused();
    return group;
  }

  watched(): WatchGroup[] {
    return [...this.groups.values()].filter((group) => group.watches.length > 0);
  }

  private groupAt(key: unknown): WatchGroup {
    let group = this.groups.get(key);
    if (!group) {
      group = new WatchGroup(this.groups, key);
      this.groups.set(key, group);
    }
    return group;
  }
}

/** Every place's indexes. Each is made when a watch first needs it. */
export class WatchIndexes {
  private readonly byPlace = new Map<PlaceModel, WatchIndex[]>();

  constructor(
    private readonly marking: Marking,
    private readonly isLendable: (token: Token) => boolean,
  ) {}

  of(place: PlaceModel): readonly WatchIndex[] {
    return this.byPlace.get(place) ?? [];
  }

  /** Whether a watcher waits for an offer that this token could be in. */
  isAwaited(token: Token): boolean {
    return this.of(token.place).some((index) => index.groupOf(token)?.watches.some(({ wantsOffer }) => wantsOffer));
  }

  groupFor(place: PlaceModel, where: Where, early: boolean): WatchGroup {
    const index = this.of(place).find((each) => each.serves(where, early)) ?? this.make(place, where, early);
    const group = index.groupFor(where);
    const disk = this.marking.diskOf(place);
    group.absent ??= disk && new AbsentLendable(disk, where, early);
    return group;
  }

  private make(place: PlaceModel, where: Where, early: boolean): WatchIndex {
    const index = new WatchIndex(
      where.map(([field]) => field),
      early,
    );
    for (const token of this.marking.stock(place).allResident()) if (this.isLendable(token)) index.add(token);
    this.byPlace.set(place, [...this.of(place), index]);
    return index;
  }
}
