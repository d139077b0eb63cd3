/**
 * Hands the tokens that arrive in a place to the callers that wait for them. It keeps one request open at each partition,
 * and matches here. So what a partition does depends on how many tokens arrive, and not on how many callers wait.
 */
import { keyOfFields, keyOfValues } from '../../engine/join-key.js';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import type { Where } from '../../partition/messaging/messages.js';
import { fits } from '../../partition/messaging/messages.js';
import type { TokenView } from '../../partition/requests/requests.js';
import { unframe } from '../../partition/stored/records.js';
import { holdersOf, type Member } from '../../partition/stored/routing-table.js';
import type { PlaceStructure } from '../../partition/stored/structure.js';
import type { Backend } from '../../runtime/backend.js';
import type { Clock } from '../../runtime/clock.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { MAX_PER_PAGE, type Position, readPart, START } from './pages.js';

const MAX_WAITERS = 100_000;
const RETRY_MS = 200;
const READY_MS = 250;
/** How often it looks for partitions that have joined, in case the announcement is lost. */
const TABLE_MS = 5000;

export interface Waiter {
  readonly where: Where;
  found(token: TokenView): void;
  failed(error: unknown): void;
}

const feeds = new WeakMap<Backend, Map<string, Feed>>();

export class Feed {
  /** The names of the partitions that do not answer now. */
  readonly missing = new Set<string>();
  /** Resolves once no later arrival can be missed. */
  readonly ready: Promise<unknown>;
  /** By the fields that they name, and then by the values. */
  private readonly waiters = new Map<string, { fields: string[]; byValues: Map<unknown, Set<Waiter>> }>();
  private readonly followed = new Set<string>();
  private members: readonly Member[];
  private count = 0;
  private isClosed = false;
  private readonly stops: (() => void)[];

  /** The caller must `add` a waiter at once. The feed closes when its last is removed. */
  static of(backend: Backend, clock: Clock, net: string, place: PlaceStructure, members: readonly Member[]): Feed {
    const open = feeds.get(backend) ?? new Map<string, Feed>();
    const id = `${net}\n${place.id}`;
    const feed = open.get(id) ?? new Feed(backend, clock, net, place, members, () => open.delete(id));
    feeds.set(backend, open.set(id, feed));
    return feed;
  }

  private constructor(
    private readonly backend: Backend,
    private readonly clock: Clock,
    private readonly net: string,
    private readonly place: PlaceStructure,
    members: readonly Member[],
    forget: () => void,
  ) {
    this.members = members;
    for (const { id } of members) this.followed.add(id);
    this.ready = Promise.all(
      members.map(async (member) => void this.follow(member, await this.endOf(member).catch(() => START))),
    );
    this.stops = [clock.after(TABLE_MS, this.readTable), backend.registry.watch(net, this.readTable), forget];
  }

  /** Whether it is ready, or becomes so within a moment. */
  async isReadySoon(): Promise<boolean> {
    let cancel = () => {};
    const late = new Promise<void>((resolve) => {
      cancel = this.clock.after(READY_MS, resolve);
    });
    return Boolean(await Promise.race([this.ready, late]).finally(cancel));
  }

  /** Returns how to remove it. */
  add(waiter: Waiter): () => void {
    if (this.count >= MAX_WAITERS)
      throw new PetrimeshError('full', `${MAX_WAITERS} callers wait for '${this.place.name}'. Try again later.`);
    const fields = waiter.where.map(([field]) => field);
    const [name, key] = [JSON.stringify(fields), keyOfValues(waiter.where.map(([, value]) => value))];
    const index = this.waiters.get(name) ?? { fields, byValues: new Map() };
    const alike = index.byValues.get(key) ?? new Set<Waiter>();
    this.waiters.set(name, index);
    index.byValues.set(key, alike.add(waiter));
    this.count++;
    return () => {
      if (!alike.delete(waiter)) return;
      if (alike.size === 0) index.byValues.delete(key);
      if (index.byValues.size === 0) this.waiters.delete(name);
      if (--this.count === 0) this.close();
    };
  }

  private close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const stop of this.stops) stop();
  }

  /** A partition that has joined is read from its start. */
  private readonly readTable = async (): Promise<void> => {
    if (this.isClosed) return;
    this.stops[0]?.();
    this.stops[0] = this.clock.after(TABLE_MS, this.readTable);
    const deployment = await deploymentOf(this.backend, this.net).catch(() => undefined);
    this.members = deployment ? holdersOf(deployment.table) : this.members;
    for (const member of this.members.filter(({ id }) => !this.followed.has(id))) {
      this.followed.add(member.id);
      void this.follow(member, START);
    }
  };

  private async endOf(member: Member): Promise<Position> {
    const { backend, place } = this;
    // Before the count, so that no token beyond that count can be in an earlier record.
    const last = place.archive ? await backend.streams(member).archive.latest(place.id) : undefined;
    const { next } = await backend.requests.ask(member, { is: 'arrival', place: place.id });
    return [next, last ? last.sequence - unframe(last.record, `The last record of '${place.name}'`).part : 1];
  }

  private async follow(member: Member, start: Position): Promise<void> {
    const { backend, place } = this;
    for (let from = start, isMember = true; isMember && !this.isClosed; ) {
      isMember = this.members.some(({ id }) => id === member.id);
      try {
        // A partition that has been removed no longer answers, but its archive may have tokens that were not yet read.
        const asked =
          isMember && (await backend.requests.ask(member, { is: 'arrival', place: place.id, from: from[0] }));
        this.missing.delete(member.name);
        if (asked ? asked.any : place.archive) from = await this.deliver(member, from);
      } catch (error) {
        if (!isPetrimeshError(error, 'unavailable') && !isPetrimeshError(error, 'full')) return this.fail(error);
        this.missing.add(member.name);
        await new Promise<void>((resolve) => this.clock.after(RETRY_MS, resolve));
      }
    }
    this.missing.delete(member.name);
  }

  /** Returns where to go on from. */
  private async deliver(member: Member, start: Position): Promise<Position> {
    for (let from = start; ; ) {
      const { tokens, next, end } = await readPart(this.backend, this.place, member, from, MAX_PER_PAGE, []);
      for (const token of tokens) {
        for (const { fields, byValues } of this.waiters.values())
          for (const waiter of byValues.get(keyOfFields(token.value, fields)) ?? [])
            if (fits(token.value, waiter.where)) waiter.found(token);
      }
      if (!next || this.isClosed) return end ?? from;
      from = next;
    }
  }

  private fail(error: unknown): void {
    this.close();
    for (const { byValues } of this.waiters.values())
      for (const alike of byValues.values()) for (const waiter of alike) waiter.failed(error);
  }
}
