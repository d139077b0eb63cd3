import { unlessDown } from '../../net/errors.js';
import type { Leases, StoredLease } from '../../runtime/backend.js';
import { NoAnswer } from '../calls.js';
import { READ_TIMEOUT_MS } from '../requests.js';
import type { Bucket, BucketEntry } from './bucket.js';
import { type Caller, serve } from './calls.js';
import type { Nats } from './connection.js';
import { subjects } from './names.js';
import { keys } from './registry.js';

/** Leases are keys of the bucket. A holder is connected while it answers on a subject of its own. */
export class JetStreamLeases implements Leases {
  constructor(
    private readonly nats: Nats,
    private readonly bucket: Bucket,
    private readonly caller: Caller,
  ) {}

  read(partition: string): Promise<BucketEntry<StoredLease>> {
    return this.bucket.get(keys.lease(partition));
  }

  swap(partition: string, value: StoredLease, revision: number): Promise<number | undefined> {
    return this.bucket.swap(keys.lease(partition), value, revision);
  }

  connect(holder: string): () => void {
    return serve(this.nats, subjects.worker(holder), async () => true);
  }

  async isConnected(holder: string): Promise<boolean> {
    return (await unlessDown(this.ping(holder))) !== undefined;
  }

  /**
   * Unlike `isConnected`, true also of a holder that is too busy to answer. False only if NATS says that nobody
   * listens.
   */
  mayBeConnected(holder: string): Promise<boolean> {
    return this.ping(holder).then(
      () => true,
      (error) => !(error instanceof NoAnswer) || error.timedOut,
    );
  }

  private ping(holder: string): Promise<unknown> {
    return this.caller.call(subjects.worker(holder), {}, READ_TIMEOUT_MS, 'A worker');
  }
}
