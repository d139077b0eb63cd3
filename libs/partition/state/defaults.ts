/**
 * The tokens of places with a `default` (S19). A key's token is stored by the key's owner when something first needs it,
 * and removed once it equals the default and nothing does. Meanwhile the place's register has a token for that key, since
 * the real one may be on loan, and must not be made a second time.
 */
import type { Engine } from '../../engine/engine.js';
import type { DefaultTokens } from '../../engine/search/search-state.js';
import type { Token } from '../../engine/token.js';
import type { Model, PlaceModel, Value } from '../../net/model.js';
import type { UpdateFunctions } from '../../net/updates.js';
import type { Directory } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import type { Ledger } from './ledger.js';

/** How many tokens that were still needed are looked at again in a step. */
const RECHECKS = 256;

export class Defaults implements DefaultTokens {
  /** Those that have come since the last step. */
  private fresh: Token[] = [];
  /** They equal their defaults, and were still needed. */
  private readonly idle = new Set<Token>();
  /** Keys that were asked for while they were not wholly here. */
  private readonly pending = new Map<PlaceModel, Set<unknown>>();
  private wasChanging = false;

  constructor(
    model: Model,
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly functions: UpdateFunctions,
  ) {
    for (const place of model.places.filter(({ defaults }) => defaults))
      engine.marking.addTally(place, { tally: (token, change) => change > 0 && this.fresh.push(token) });
  }

  /** The key's token, if this partition has the key and has not stored it. */
  unstored(place: PlaceModel, key: unknown): Value | undefined {
    if (!place.defaults || this.engine.marking.absorbs(place.defaults.register, { [place.key as string]: key }))
      return undefined;
    // Computed for another partition's key too, so that a default which throws is an incident where the binding is.
    const value = this.functions.defaultOf(place, key);
    return this.ownership.holds(key) ? value : undefined;
  }

  isDue(place: PlaceModel, key: unknown): boolean {
    const { directory, ownership } = this;
    if (directory.own.ownerOf(key).id === directory.self.id && !ownership.holds(key)) this.await(place, key);
    return this.unstored(place, key) !== undefined;
  }

  ensure(place: PlaceModel, key: unknown): void {
    if (!place.defaults) return;
    // A peer may know of a new layout first.
    if (!this.ownership.holds(key)) this.await(place, key);
    let value: Value | undefined;
    try {
      value = this.unstored(place, key);
    } catch {
      // The partition that asked has the incident.
    }
    if (!value) return;
    const { now } = this.engine;
    this.ledger.put(place.defaults.register, Object.freeze({ [place.key as string]: key }), now);
    this.ledger.put(place, value, now);
  }

  /** For a new owner, and whenever a layout has changed: keys may be this partition's now that were not when searches failed. */
  reset(): void {
    const { own, self } = this.directory;
    for (const keys of this.pending.values())
      for (const key of keys) if (own.ownerOf(key).id !== self.id) keys.delete(key);
    this.wasChanging = true;
    for (const index of this.engine.queries.flatMap(({ indexes }) => indexes)) {
      for (const bucket of index.arc.place.defaults ? index.lacking() : []) {
        bucket.awaitsSearch = true;
        bucket.wake();
      }
    }
  }

  beginStep(): void {
    if (!this.wasChanging && !this.directory.changing) return;
    this.wasChanging = this.directory.changing;
    for (const [place, keys] of this.pending)
      for (const key of keys) if (this.ownership.holds(key) && keys.delete(key)) this.ensure(place, key);
  }

  /** Removes what need not be stored. `isNeeded` says whether a loan needs a token. */
  endStep(isNeeded: (token: Token) => boolean): void {
    const { fresh, idle } = this;
    if (fresh.length + idle.size === 0) return;
    this.fresh = [];
    const again: Token[] = [];
    for (const token of idle) if (idle.delete(token) && again.push(token) === RECHECKS) break;
    for (const token of [...again, ...fresh]) {
      if (token.state === 'gone' || token.tenure !== 'own' || !this.isDefault(token)) continue;
      if (this.isInUse(token) || isNeeded(token)) idle.add(token);
      else this.remove(token);
    }
  }

  private isDefault({ place, value }: Token): boolean {
    try {
      return this.functions.isDefault(place, value);
    } catch {
      return false;
    }
  }

  private isInUse(token: Token): boolean {
    const { place, value, state } = token;
    if (state !== 'available' || !this.ownership.holds(value[place.key as string])) return true;
    return this.engine.marking.indexesOf(place).some((index) => index.awaits(token));
  }

  private remove(token: Token): void {
    const { place, value } = token;
    const register = this.engine.marking.stock(place.defaults?.register as PlaceModel);
    this.ledger.remove(register.indexOn([place.key as string]).findEqual(value) as Token);
    this.ledger.remove(token);
  }

  private await(place: PlaceModel, key: unknown): void {
    this.pending.set(place, (this.pending.get(place) ?? new Set()).add(key));
  }
}
