/** One net as the page knows it, and its recent past. */
import type { MarkingSummary } from '../../../libs/admin/client/marking-view.js';
import type { Pause } from '../../../libs/partition/stored/facts.js';
import type { Outline } from '../outline.js';
import { call, query, segment } from './api.js';
import { figure, sum } from './format.js';

const KEPT_MS = 15 * 60_000;
/** Rates are over so many samples. */
const WINDOW = 3;
const OUTLINE_EVERY = 30;

export type Series = readonly (readonly [time: number, value: number])[];

export type Place = Outline['places'][number];

export interface View {
  readonly element: HTMLElement;
  refresh(): unknown;
}

interface Sample extends Pick<MarkingSummary, 'places' | 'firings' | 'missing'> {
  readonly at: number;
}

export class Watch {
  outline!: Outline;
  marking!: MarkingSummary;
  /** Undefined while the partition that keeps the list does not answer. */
  pauses: readonly Pause[] | undefined;
  /** The subnets that are drawn in full. */
  open: readonly string[] = [];
  private readonly samples: Sample[] = [];
  private polls = 0;

  constructor(readonly net: string) {}

  call<T>(path: string, method?: string, body?: object | string): Promise<T> {
    return call(`/${segment(this.net)}${path}`, method, body);
  }

  async poll(): Promise<void> {
    if (this.polls % OUTLINE_EVERY === 0 || this.outline.transitions.length === 0) await this.readOutline();
    const [marking, paused] = await Promise.all([
      this.call<MarkingSummary>('/marking'),
      this.call<{ pauses: Pause[] }>('/pauses').catch(() => undefined),
    ]);
    const { places, firings, missing } = marking;
    this.marking = marking;
    this.pauses = paused?.pauses;
    this.polls++;
    this.samples.push({ at: Date.now(), places, firings, missing });
    while ((this.samples[0] as Sample).at < Date.now() - KEPT_MS) this.samples.shift();
  }

  get readAt(): number | undefined {
    return this.samples.at(-1)?.at;
  }

  /** Goes before every count, since with a partition down there may be more. */
  get atLeast(): string {
    return this.marking.missing.length > 0 ? '≥ ' : '';
  }

  /** A count or a rate over all partitions. */
  figure(number: number | undefined): string {
    return (number === undefined || Number.isNaN(number) ? '' : this.atLeast) + figure(number);
  }

  /** `none` is what an empty list says if every partition has answered. */
  unlessMissing(none: string, missing = this.marking.missing): string {
    return missing.length > 0 ? `None on the partitions that answer. Not known for ${missing.join(', ')}.` : none;
  }

  place(name: string | null): Place | undefined {
    return this.outline.places.find((place) => place.name === name);
  }

  async openSubnets(names: readonly string[]): Promise<void> {
    if (JSON.stringify(names) !== JSON.stringify(this.open)) await this.readOutline(names);
  }

  private async readOutline(open = this.open): Promise<void> {
    const outline = await this.call<Outline>(query({ layout: 'true', open }));
    this.open = open;
    if (JSON.stringify(outline) !== JSON.stringify(this.outline)) this.outline = outline;
  }

  /** Not a number while a partition is missing, since its tokens are in no count. */
  counts(place: string): Series {
    return this.samples.map(({ at, places, missing }) => [at, missing.length > 0 ? Number.NaN : (places[place] ?? 0)]);
  }

  /** Of one transition, or of all. */
  rates(transition?: string): Series {
    return this.samples.map(({ at }, i) => [at, this.rate(transition, i)]);
  }

  rate(transition?: string, at = this.samples.length - 1): number {
    const before = this.samples[Math.max(0, at - WINDOW)] as Sample;
    const now = this.samples[at] as Sample;
    const fired = ({ firings }: Sample) =>
      transition === undefined ? sum(Object.values(firings)) : (firings[transition] ?? 0);
    return before.missing.join() === now.missing.join()
      ? Math.max(0, ((fired(now) - fired(before)) * 1000) / (now.at - before.at))
      : Number.NaN;
  }
}
