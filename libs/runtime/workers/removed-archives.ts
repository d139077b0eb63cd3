import { HISTORY } from '../../partition/stored/history.js';
import type { Member } from '../../partition/stored/routing-table.js';
import { steadyTime } from '../clock.js';
import type { Environment } from '../environment.js';
import { expireHistory } from '../history/indexer.js';
import type { Retrier } from '../retrier.js';
import { Archiver, expiryIntervalOf } from '../storage/archive.js';
import { RetriedStream } from '../storage/retried-stream.js';

const ignore = () => {};

/**
 * Applies each archive's `keep` to what removed partitions have archived, since those have no owner to do it. It needs no
 * lease: it only trims, and appends an empty record that the stream's own fence puts in order.
 */
export class RemovedArchives {
  /** By place: when it is next due, by the steady clock. */
  private readonly due = new Map<string, number>();

  constructor(
    private readonly environment: Environment,
    private readonly retrier: Retrier,
  ) {}

  async expire(removed: readonly Member[]): Promise<void> {
    const { backend, clock, model, limits, newId } = this.environment;
    for (const { id, keepMs } of [...model.places, { id: HISTORY, keepMs: limits.historyMs || undefined }]) {
      if (keepMs === undefined || steadyTime(clock) < (this.due.get(id) ?? 0)) continue;
      this.due.set(id, steadyTime(clock) + expiryIntervalOf(keepMs));
      for (const member of removed) {
        const { stream } = new RetriedStream(backend.streams(member).archive, this.retrier, ignore);
        const archiver = new Archiver(stream, newId(), this.retrier, ignore, () => true);
        const cutoff = clock.now() - keepMs;
        await (id === HISTORY ? expireHistory(stream, archiver, cutoff) : archiver.expire(id, cutoff));
      }
    }
  }
}
