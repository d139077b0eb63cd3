import type { Envelope } from '../partition/messaging/messages.js';
import type { Partition } from '../partition/partition.js';
import { encode } from '../partition/stored/codec.js';
import type { Parcel } from '../partition/stored/parcel.js';
import type { Backend, Inbox } from './backend.js';
import type { Retrier } from './retrier.js';

const ENVELOPE_BYTES = 512 * 1024;

/** Sends committed parcels to their peers' inboxes, in order: one envelope to each peer at a time, retried until it is stored. */
export class OutboxSender {
  private readonly queues = new Map<string, Parcel[]>();
  private readonly inboxes = new Map<string, Inbox>();

  constructor(
    private readonly backend: Backend,
    private readonly partition: Partition,
    private readonly from: string,
    private readonly retrier: Retrier,
    private readonly background: (task: Promise<void>) => void,
    private readonly onDelivered: () => void,
  ) {}

  get idle(): boolean {
    return this.queues.size === 0;
  }

  send(parcels: readonly (readonly [peer: string, parcel: Parcel])[]): void {
    const started: [string, Parcel[]][] = [];
    for (const [peer, parcel] of parcels) {
      const queue = this.queues.get(peer) ?? [];
      this.queues.set(peer, queue);
      if (queue.push(parcel) === 1) started.push([peer, queue]);
    }
    for (const [peer, queue] of started) this.background(this.drain(peer, queue));
  }

  private async drain(peer: string, queue: Parcel[]): Promise<void> {
    const { from, partition } = this;
    const inbox = this.inboxes.get(peer) ?? this.backend.inbox(peer);
    this.inboxes.set(peer, inbox);
    while (queue.length > 0) {
      let bytes = 0;
      const end = queue.findIndex((parcel, i) => {
        bytes += parcel.body.length;
        return i > 0 && bytes > ENVELOPE_BYTES;
      });
      const parcels = queue.slice(0, end < 0 ? undefined : end);
      const envelope = encode({
        format: partition.formatFor(peer),
        from,
        net: partition.layout.net,
        parcels,
      } satisfies Envelope);
      await this.retrier.retry(() => inbox.send(envelope, from, partition.ownerEpoch));
      queue.splice(0, parcels.length);
      if (queue.length === 0) this.queues.delete(peer);
      partition.delivered(peer, parcels.length);
      this.onDelivered();
    }
  }
}
