/** Making, finding, listing and cancelling wants. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { PetrimeshError } from 'petrimesh';
import { z } from 'zod';
import { expand } from '../jobs/refs.js';
import { type EndedWant, type Failure, Span, type Want } from '../net/colours.js';
import { INPUTS, WANT_ID } from '../net/inputs.js';
import { endedWants, wants } from '../net/places.js';
import { findIn, MAX_POLLS, type Marking, POLL_MS, putTo } from './marking.js';

const TIME = 'Give a day as 2026-01-31, or a time with its zone as 2026-01-31T06:00:00Z';
export const WantOrder = z.strictObject({
  refs: z.array(z.string()).min(1),
  id: WANT_ID.optional(),
  dataTime: z
    .union([z.iso.date(TIME), z.iso.datetime({ offset: true, error: TIME })], TIME)
    .transform((text) => Date.parse(text))
    .optional(),
  ttl: Span.optional(),
  sla: Span.optional(),
});
export type WantOrder = z.output<typeof WantOrder>;

export const STATUSES = ['active', 'satisfied', 'failed', 'cancelled', 'expired'] as const;

export interface WantView {
  readonly id: string;
  readonly refs: readonly string[];
  readonly status: (typeof STATUSES)[number];
  /** Whether it was still active when its SLA ran out. */
  readonly late: boolean;
  /** `upstream` if the culprit is none of its own refs. */
  readonly failure: (Failure & { readonly upstream: boolean }) | null;
  readonly madeAt: string;
  readonly dataTime: string;
  readonly expiresAt: string | null;
  readonly dueAt: string | null;
  readonly endedAt: string | null;
}

export function timeOf(ms: number): string {
  return new Date(ms).toISOString();
}

export function viewOf(want: Want | EndedWant): WantView {
  const { dataTime, ttlMs, slaMs } = want.terms as NonNullable<Want['terms']>;
  const { status = 'active', failure = null, endedAt } = want as Partial<EndedWant>;
  const later = (ms: number | null) => (ms === null ? null : timeOf(dataTime + ms));
  return {
    id: want.want,
    refs: want.refs,
    status: status as WantView['status'],
    late: slaMs !== null && (endedAt ?? Date.now()) > dataTime + slaMs,
    failure: failure && { ...failure, upstream: !want.refs.includes(failure.culprit) },
    madeAt: timeOf(want.since),
    dataTime: timeOf(dataTime),
    expiresAt: later(ttlMs),
    dueAt: later(slaMs),
    endedAt: endedAt === undefined ? null : timeOf(endedAt),
  };
}

/** The token for `want_requests`. */
export function requestOf({ id = crypto.randomUUID(), refs, dataTime, ttl: ttlMs, sla: slaMs }: WantOrder) {
  const request = { id, refs: expand(refs), dataTime, ttlMs, slaMs };
  const expiresAt = (dataTime ?? Date.now()) + (ttlMs ?? Infinity);
  if (expiresAt > Date.now()) return request;
  throw new PetrimeshError(
    'input',
    `The want is already past its TTL, which counts from its data time and ended at ${timeOf(expiresAt)}. Give a longer one.`,
  );
}

export class Wants {
  constructor(private readonly marking: Marking) {}

  /** An order with an id may be sent any number of times, even once its TTL has passed. */
  async make(order: WantOrder): Promise<WantView> {
    let want = order.id === undefined ? undefined : await this.find(order.id);
    if (!want) {
      const request = requestOf(order);
      await putTo(this.marking, INPUTS.requests, [request]);
      want = await this.until(request.id, () => true);
    }
    const { dataTime = want.terms?.dataTime, ttl: ttlMs = null, sla: slaMs = null } = order;
    if (isDeepStrictEqual([want.refs, want.terms], [expand(order.refs), { dataTime, ttlMs, slaMs }]))
      return viewOf(want);
    throw new PetrimeshError('conflict', `Want '${want.want}' was made with other refs or times. Use a new id.`);
  }

  async get(id: string): Promise<WantView> {
    const want = await this.find(id);
    if (want) return viewOf(want);
    throw new PetrimeshError('not-found', 'There is no such want. Use an id from the list of them.');
  }

  /** One that has ended stays as it is. */
  async cancel(id: string): Promise<WantView> {
    await this.get(id);
    await putTo(this.marking, INPUTS.cancellations, [{ id }]);
    return viewOf(await this.until(id, (want) => 'status' in want));
  }

  /** The active ones and then the ended. A page may be short, and one that ends meanwhile may come twice. */
  async list(limit = 100, cursor = 'active:'): Promise<{ wants: WantView[]; next: string | null; missing: string[] }> {
    const [, stage, inner] = /^(active|ended):(.*)$/s.exec(cursor) ?? [];
    if (!stage) throw new PetrimeshError('input', "The cursor is wrong. Give an earlier answer's `next`.");
    const page = await this.marking.page((stage === 'active' ? wants : endedWants).name, {
      limit,
      cursor: inner || undefined,
    });
    const found = page.tokens
      .map(({ value }) => value as Want)
      .filter(({ derived }) => !derived)
      .map(viewOf);
    const next = page.next !== null ? `${stage}:${page.next}` : stage === 'active' ? 'ended:' : null;
    if (next !== 'ended:' || found.length === limit) return { wants: found, next, missing: [...page.missing] };
    const rest = await this.list(limit - found.length, next);
    return { ...rest, wants: [...found, ...rest.wants], missing: [...new Set([...page.missing, ...rest.missing])] };
  }

  /** Looks among the active wants and then the ended ones. In that order, a want that ends meanwhile is still found. */
  private async find(id: string): Promise<Want | EndedWant | undefined> {
    const isIt = ({ want, derived }: Want) => want === id && !derived;
    return (await findIn(this.marking, wants, id, isIt)) ?? findIn(this.marking, endedWants, id, isIt);
  }

  private async until(id: string, holds: (want: Want) => boolean): Promise<Want> {
    for (let polls = 0; polls < MAX_POLLS; polls++, await sleep(POLL_MS)) {
      const want = await this.find(id);
      if (want && holds(want)) return want;
    }
    throw new PetrimeshError(
      'unavailable',
      `The order for want '${id}' is stored, but the net has yet to take it up. See whether it is paused.`,
    );
  }
}
