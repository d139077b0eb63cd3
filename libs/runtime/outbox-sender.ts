import type { Envelope } from '../partition/messaging/messages.js';
import { encode } from '../partition/stored/codec.js';
import type { Parcel } from '../partition/stored/parcel.js';
import type { Post } from './ports.js';
import type { Retrier } from './retrier.js';

const ENVELOPE_BYTES = 512 * 1024;

/** Carries committed parcels to inboxes: in order, one envelope in flight to each peer, until it is acknowledged. */
export class OutboxSender {
  private readonly queues = new Map<string, Parcel[]>();

  constructor(
    private readonly sender: {
      readonly from: string;
      readonly net: string;
      readonly epoch: number;
      formatFor(peer: string): number;
    },
    private readonly post: Post,
    private readonly patience: Retrier,
    private readonly delivered: (peer: string, count: number) => void,
    private readonly background: (task: Promise<void>) => void,
  ) {}

  get idle(): boolean {
    return this.queues.size === 0;
  }

  carry(parcels: readonly (readonly [peer: string, parcel: Parcel])[]): void {
    const started: [string, Parcel[]][] = [];
    for (const [peer, parcel] of parcels) {
      const queue = this.queues.get(peer) ?? [];
      this.queues.set(peer, queue);
      if (queue.push(parcel) === 1) started.push([peer, queue]);
    }
    for (const [peer, queue] of started) this.background(this.drain(peer, queue));
  }

  private async drain(peer: string, queue: Parcel[]): Promise<void> {
    const { from, net, epoch } = this.sender;
    while (queue.length > 0) {
      let bytes = 0;
      const end = queue.findIndex((parcel, i) => {
        bytes += parcel.body.length;
        return i > 0 && bytes > ENVELOPE_BYTES;
      });
      const parcels = queue.slice(0, end < 0 ? undefined : end);
      const envelope = encode({ format: this.sender.formatFor(peer), from, net, parcels } satisfies Envelope);
      await this.patience.persist(() => this.post.send(peer, envelope, epoch));
      queue.splice(0, parcels.length);
      if (queue.length === 0) this.queues.delete(peer);
      this.delivered(peer, parcels.length);
    }
  }
}
