import type { Request } from '../partition/requests/requests.js';
import type { Overruns } from './effects/overruns.js';
import type { PartitionStore } from './storage/partition-store.js';

/** Adds to a partition's answer what only the runtime can do or know. */
export async function completed(
  request: Request,
  answer: unknown,
  store: PartitionStore,
  overruns: Overruns | undefined,
): Promise<unknown> {
  if (request.is === 'flush' || request.is === 'history') await store.archiver.flush();
  if (request.is === 'history' && request.term !== undefined)
    return { ...(answer as object), unstored: store.indexer?.lookUp(request.term) };
  if (request.is !== 'measures') return answer;
  return { ...(answer as object), commits: store.commitLatencies, overruns: overruns?.report() };
}
