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
  readonly ids: number[];
  readonly tokens: unknown[];
  readonly delays: number[];
}

export class PutReader {
  private readonly inputs: ReadonlyMap<string, PlaceModel>;
  private readonly colours: Colours;
  /** By place. The others go on meanwhile. */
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
    const most = Math.min(JOINED_TOKENS, this.environment.limits.tokensPerPut);
    const batches = new Map<PlaceModel, Batch>();
    const ended = new Set<PlaceModel>();
    for (const put of puts) {
      const place = this.inputs.get(put.place);
      if (place && ended.has(place)) continue;
      const tokens = (place && this.tokensIfAllFit(place, put)) ?? (await this.rejectSome(place, put));
      if (!place || !tokens) continue;
      const batch = batches.get(place) ?? { ids: [], tokens: [], delays: [] };
      batches.set(place, batch);
      batch.ids.push(put.id);
      for (const token of tokens) batch.delays[batch.tokens.push(token) - 1] = put.delayMs;
      if (batch.tokens.length >= Math.min(most, place.capacity)) ended.add(place);
    }
    await Promise.all(Array.from(batches, ([place, batch]) => this.put(place, batch)));
  }

  private async put({ id, name }: PlaceModel, { ids, tokens, delays }: Batch): Promise<void> {
    try {
      await this.owner.ask({
        is: 'put',
        place: id,
        tokens,
        delays: delays.some(Boolean) ? delays : undefined,
        queued: ids,
      });
      this.refused.delete(name);
    } catch (error) {
      if (!isPetrimeshError(error)) throw error;
      const waitMs = Math.min(2 * (this.refused.get(name)?.waitMs ?? MIN_WAIT_MS / 2), MAX_WAIT_MS);
      this.refused.set(name, { waitMs, until: steadyTime(this.environment.clock) + waitMs });
      if (waitMs === MAX_WAIT_MS) this.warn(`Puts from SQL to '${name}' are waiting. ${error.message}`);
    }
  }

  private tokensIfAllFit(place: PlaceModel, put: QueuedPut): unknown[] | undefined {
    try {
      const tokens = fromJson(Buffer.from(put.tokens)) as unknown[];
      for (const token of tokens) this.colours.admit(place, token);
      return tokens.length <= this.environment.limits.tokensPerPut ? tokens : undefined;
    } catch {
      return undefined;
    }
  }

  /** Returns the tokens that are left, if any are. */
  private async rejectSome(place: PlaceModel | undefined, put: QueuedPut): Promise<unknown[] | undefined> {
    const { queue, retrier } = this;
    const { tokensPerPut } = this.environment.limits;
    const texts = await retrier.retry(() => queue.split(put));
    const rejected: Rejected[] = [];
    const kept: string[] = [];
    const tokens: unknown[] = [];
    for (const token of texts) {
      try {
        if (!place) throw new Error(`Place '${put.place}' is no longer among the net's inputs.`);
        if (texts.length > tokensPerPut)
          throw new Error(`${texts.length} tokens pass the limit tokensPerPut (${tokensPerPut}). Split them.`);
        const value = fromJson(Buffer.from(token));
        this.colours.admit(place, value);
        tokens.push(value);
        kept.push(token);
      } catch (error) {
        rejected.push({ token, reason: messageOf(error) });
      }
    }
    await retrier.retry(() => queue.reject(put, rejected, kept));
    if (rejected[0]) this.warn(`${rejected.length} token(s) from SQL went to petrimesh.rejects. ${rejected[0].reason}`);
    return tokens.length > 0 ? tokens : undefined;
  }

  private warn(message: string): void {
    const { clock, log } = this.environment;
    if (this.retrier.stopped || steadyTime(clock) - this.warnedAt < REPEAT_WARNING_MS) return;
    this.warnedAt = steadyTime(clock);
    log.warn({}, message);
  }
}
