import { setTimeout as sleep } from 'node:timers/promises';
import type { MarkingSummary } from '../../libs/admin/client/marking-view.js';
import type { NetClient } from '../../libs/admin/client/net-client.js';
import { PetrimeshError, unlessDown } from '../../libs/net/errors.js';
import type { Started } from './embedded.js';

const FIRST_POLL_MS = 5;
const MAX_POLL_MS = 200;

interface WaitOptions {
  readonly signal?: AbortSignal;
  onProgress?(marking: MarkingSummary): void;
  /** Lets the caller treat the net as finished although its status is `running`. */
  isEnough?(marking: MarkingSummary, before: MarkingSummary): boolean;
}

/** Waits until the net is finished or stuck (S13), or the signal aborts. Returns the last marking that it saw. */
export async function untilIdle(
  client: NetClient,
  { ended }: Pick<Started, 'ended'>,
  options: WaitOptions = {},
): Promise<MarkingSummary> {
  let failure: Error | undefined;
  void ended.then((error) => {
    failure = error ?? new PetrimeshError('unavailable', 'The net was stopped before it had finished.');
  });
  let last: MarkingSummary | undefined;
  for (let wait = FIRST_POLL_MS; ; wait = Math.min(wait * 2, MAX_POLL_MS)) {
    const marking = await unlessDown(client.marking());
    if (failure) throw failure;
    if (marking && marking.status !== 'running') return marking;
    if (marking && last && options.isEnough?.(marking, last)) return { ...marking, status: 'finished' };
    // Counts that lack a partition would seem to go backwards.
    if (marking && (!last || marking.missing.length === 0)) last = marking;
    if (last && options.signal?.aborted) return last;
    options.signal?.throwIfAborted();
    if (last) options.onProgress?.({ ...last, missing: marking?.missing ?? [] });
    await sleep(wait);
  }
}
