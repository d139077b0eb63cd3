/**
 * An operator's pauses. The home key's owner decides, and every partition logs the whole list, so a key that
 * moves stays paused at its new owner. Running firings finish, and tokens still arrive and are still lent.
 */

import { PetrimeshError } from '../../net/errors.js';
import type { TransitionModel } from '../../net/model.js';
import type { Confirmations } from '../messaging/confirmations.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Directory } from '../routing/directory.js';
import type { Ledger } from '../state/ledger.js';
import type { SuspendedTokens } from '../state/suspended-tokens.js';
import { type AnyFact, Fact, type Pause, type StoredPauses } from '../stored/facts.js';

/** The reason under which the tokens of a paused key are suspended. */
export const PAUSED = 'paused';
const MAX_PAUSES = 1000;

export class Pauses {
  /** By transition id, or null for all: the keys that are paused, with undefined for all. */
  private paused = new Map<string | null, Set<unknown>>();

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly suspended: SuspendedTokens,
    private readonly links: Links,
    private readonly confirmations: Confirmations,
    private stored: StoredPauses,
  ) {
    this.index();
  }

  get any(): boolean {
    return this.paused.size > 0;
  }

  get list(): readonly Pause[] {
    return this.stored.pauses;
  }

  /** Without a key: whether it is paused for all of them. */
  stops(transition: TransitionModel, key?: unknown): boolean {
    const has = (id: string | null) => this.paused.get(id)?.has(key) === true;
    return has(null) || has(transition.id) || (transition.resumes !== undefined && has(transition.resumes.id));
  }

  /** Calls `done` once every partition has it. */
  set(pause: Pause, paused: boolean, done: () => void): void {
    const { directory, links, confirmations } = this;
    const others = this.list.filter(({ transition, key }) => transition !== pause.transition || key !== pause.key);
    if (paused && others.length >= MAX_PAUSES) {
      throw new PetrimeshError('input', `A net may have ${MAX_PAUSES} pauses. Resume some, or pause a transition.`);
    }
    this.heard({ version: this.stored.version + 1, pauses: paused ? [...others, pause] : others });
    for (const peer of directory.peers) this.tell(links.to(peer));
    confirmations.ask(directory.peers, done);
  }

  tell(link: Link): void {
    if (this.stored.version > 0) this.links.send(link, { is: 'pauses', ...this.stored });
  }

  heard({ version, pauses }: StoredPauses): void {
    if (version <= this.stored.version) return;
    const resumed = this.list.some(
      (old) => !pauses.some((now) => now.transition === old.transition && now.key === old.key),
    );
    this.stored = { version, pauses };
    this.ledger.record([Fact.Pauses, this.stored]);
    this.index();
    if (resumed) this.suspended.resume(PAUSED);
  }

  *snapshot(): Generator<AnyFact> {
    yield [Fact.Pauses, this.stored];
  }

  private index(): void {
    this.paused = new Map();
    for (const { transition, key } of this.list) {
      this.paused.set(transition, (this.paused.get(transition) ?? new Set()).add(key ?? undefined));
    }
  }
}
