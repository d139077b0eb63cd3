/** Has the owner of the home key take the puts that wait in the store, in their order for each place. */
import { isPetrimeshError, messageOf } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import { Colours } from '../../net/tokens/colour.js';
import { fromJson } from '../../net/tokens/json.js';
import { Changes } from '../changes.js';
import { steadyTime } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Owner } from '../owner.js';
import type { PutQueue, QueuedPut, Rejected } from '../put-queue.js';
import type { Retrier } from '../retrier.js';

/** A place that has refused a put is tried again after a wait that doubles between these two. */
const MIN_WAIT_MS = 20;
const MAX_WAIT_MS = 2000;
const REPEAT_WARNING_MS = 10_000;
/** A place at its capacity takes a whole put or none, so puts are joined only up to this many tokens. */
const JOINED_TOKENS = 1000;

/** Puts to one place that go into one request. */
interface Batch {
  readonly puts: (QueuedPut & { readonly count: number })[];
  readonly tokens: unknown[];
  readonly delays: number[];
}

export class PutReader {
  private readonly inputs: ReadonlyMap<string, PlaceModel>;
  private readonly colours: Colours;
  /** By place. The others go on meanwhile. The next try is with one put alone, in case that one is at fault. */
  private readonly refused = new Map<string, { readonly until: number; readonly waitMs: number }>();
  private warnedAt = -Infinity;

  constructor(
    private readonly environment: Environment,
    private readonly queue: PutQueue,
    private readonly owner: Owner,
    private readonly retrier: Retrier,
  ) {
    const inputs = environment.model.places.filter(({ input, external }) => input && !external);
    this.inputs = new Map(inputs.map((place) => [place.name, place]));
    this.colours = new Colours(environment.limits);
  }

  /** Ends once the retrier is stopped, perhaps by throwing. */
  async run(): Promise<void> {
    const { queue, owner, retrier } = this;
    const { model, timing, clock } = this.environment;
    while (!retrier.stopped) {
      await retrier.sleep(owner.takesQueuedPuts ? 0 : MIN_WAIT_MS * 5);
      if (!owner.takesQueuedPuts) continue;
      const added = new Changes(queue, [model.name]);
      try {
        while (!retrier.stopped && owner.takesQueuedPuts) {
          const now = steadyTime(clock);
          const waits = Array.from(this.refused).filter(([, { until }]) => until > now);
          const skipped = waits.map(([place]) => place);
          const puts = await retrier.retry(() => queue.read(model.name, [...this.inputs.keys()], skipped));
          if (puts.length > 0) await this.take(puts);
          else await added.wait(retrier, Math.min(timing.inboxPollMs, ...waits.map(([, { until }]) => until - now)));
        }
      } finally {
        added.close();
      }
    }
  }

  /** Takes one batch for each place. The caller reads the rest again. */
  private async take(puts: readonly QueuedPut[]): Promise<void> {
    const batches = new Map<PlaceModel, Batch>();
    const ended = new Set<string>();
    for (const put of puts) {
      const place = this.inputs.get(put.place);
      if (ended.has(put.place)) continue;
      const tokens = await this.tokensOf(put, place);
      if (!place || !tokens) {
        // What is left of it must not be overtaken.
        ended.add(put.place);
        continue;
      }
      const batch = batches.get(place) ?? { puts: [], tokens: [], delays: [] };
      batches.set(place, batch);
      batch.puts.push({ ...put, count: tokens.length });
      for (const token of tokens) batch.delays[batch.tokens.push(token) - 1] = put.delayMs;
      if (batch.tokens.length >= Math.min(JOINED_TOKENS, place.capacity) || this.refused.has(place.name))
        ended.add(put.place);
    }
    await Promise.all(Array.from(batches, ([place, batch]) => this.put(place, batch)));
  }

  private async put({ id, name }: PlaceModel, { puts, tokens, delays }: Batch): Promise<void> {
    try {
      const queued = puts.map(({ id, count, traceparent }) => ({ id, count, traceparent }));
      await this.owner.ask({
        is: 'put',
        place: id,
        tokens,
        delays: delays.some(Boolean) ? delays : undefined,
        queued,
        by: 'SQL',
      });
      this.refused.delete(name);
    } catch (error) {
      if (!isPetrimeshError(error)) throw error;
      // No wait would help, as when its tokens alone would fill the memory.
      if (error.code === 'input' && puts.length === 1) return this.rejectWhole(puts[0] as QueuedPut, error.message);
      const waitMs = Math.min(2 * (this.refused.get(name)?.waitMs ?? MIN_WAIT_MS / 2), MAX_WAIT_MS);
      this.refused.set(name, { waitMs, until: steadyTime(this.environment.clock) + waitMs });
      if (waitMs === MAX_WAIT_MS) this.warn(`Puts from SQL to '${name}' are waiting. ${error.message}`);
    }
  }

  /** Undefined if some or all of them have been rejected instead. */
  private async tokensOf(put: QueuedPut, place: PlaceModel | undefined): Promise<unknown[] | undefined> {
    const { tokensPerPut } = this.environment.limits;
    const { length } = JSON.parse(put.tokens) as unknown[];
    if (!place) await this.rejectWhole(put, `Place '${put.place}' is no longer among the net's inputs.`);
    else if (length > tokensPerPut)
      await this.rejectWhole(put, `${length} tokens pass the limit tokensPerPut (${tokensPerPut}). Split them.`);
    else {
      try {
        return (fromJson(Buffer.from(put.tokens)) as unknown[]).map((token) => this.colours.admit(place, token));
      } catch (error) {
        await this.rejectMisfits(put, place, messageOf(error));
      }
    }
    return undefined;
  }

  /** `cause` is why the list as a whole was refused. */
  private async rejectMisfits(put: QueuedPut, place: PlaceModel, cause: string): Promise<void> {
    const rejected: Rejected[] = [];
    const kept: string[] = [];
    for (const token of await this.retrier.retry(() => this.queue.split(put))) {
      try {
        this.colours.admit(place, fromJson(Buffer.from(token)));
        kept.push(token);
      } catch (error) {
        rejected.push({ token, reason: messageOf(error) });
      }
    }
    await (rejected.length > 0 ? this.reject(put, rejected, kept) : this.rejectWhole(put, cause));
  }

  private rejectWhole(put: QueuedPut, reason: string): Promise<void> {
    return this.reject(put, [{ token: put.tokens, reason }], []);
  }

  private async reject(put: QueuedPut, rejected: readonly Rejected[], kept: readonly string[]): Promise<void> {
    await this.retrier.retry(() => this.queue.reject(put, rejected, kept));
    this.warn(`Tokens from SQL went to petrimesh.rejects. ${rejected[0]?.reason}`);
  }

  private warn(message: string): void {
    const { clock, log } = this.environment;
    if (this.retrier.stopped || steadyTime(clock) - this.warnedAt < REPEAT_WARNING_MS) return;
    this.warnedAt = steadyTime(clock);
    log.warn({}, message);
  }
}
