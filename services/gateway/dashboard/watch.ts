/** One net as the page knows it, and its recent past. */
import type { MarkingSummary } from '../../../libs/admin/client/marking-view.js';
import type { Outline } from '../outline.js';
import { call, segment } from './api.js';

const KEPT_MS = 15 * 60_000;
/** Rates are over so many samples. */
const WINDOW = 3;
const OUTLINE_EVERY = 30;

export type Series = readonly (readonly [time: number, value: number])[];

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
  /** The subnets that are drawn in full. */
  readonly open = new Set<string>();
  private readonly samples: Sample[] = [];
  private polls = 0;

  constructor(readonly net: string) {}

  call<T>(path: string, method?: string, body?: unknown): Promise<T> {
    return call(`/${segment(this.net)}${path}`, method, body);
  }

  async poll(): Promise<void> {
    if (this.polls % OUTLINE_EVERY === 0 || this.outline.transitions.length === 0) await this.readOutline();
    this.marking = await this.call('/marking');
    const { places, firings, missing } = this.marking;
    this.polls++;
    this.samples.push({ at: Date.now(), places, firings, missing });
    while ((this.samples[0] as Sample).at < Date.now() - KEPT_MS) this.samples.shift();
  }

  async readOutline(): Promise<void> {
    const open = Array.from(this.open, (name) => `&open=${encodeURIComponent(name)}`);
    const outline = await this.call<Outline>(`?layout=true${open.join('')}`);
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
      transition === undefined
        ? Object.values(firings).reduce((sum, count) => sum + count, 0)
        : (firings[transition] ?? 0);
    return before.missing.join() === now.missing.join()
      ? Math.max(0, ((fired(now) - fired(before)) * 1000) / (now.at - before.at))
      : Number.NaN;
  }
}
