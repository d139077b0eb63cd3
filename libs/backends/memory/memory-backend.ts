import type { Member } from '../../partition/stored/routing-table.js';
import type { Backend, Inbox, Requests } from '../../runtime/backend.js';
import type { Streams } from '../../runtime/storage/stream.js';
import { MemoryInbox } from './memory-inbox.js';
import { MemoryLeases } from './memory-leases.js';
import { MemoryRegistry } from './memory-registry.js';
import { MemoryRequests } from './memory-requests.js';
import { MemoryStream } from './memory-stream.js';

export interface MemoryOptions {
  newId(): string;
  /** Whether one process runs the net alone, as one partition. */
  readonly fixed?: boolean;
  /** Without logs it is quicker, and an owner that ends cannot be replaced. */
  readonly keepsLogs?: boolean;
}

/** A backend that lasts as long as its process, and that no other process can reach. */
export class MemoryBackend implements Backend {
  readonly registry: MemoryRegistry;
  readonly leases = new MemoryLeases();
  readonly requests: Requests = new MemoryRequests();
  readonly keepsLogs: boolean;
  readonly staleReadsMs = 0;
  private readonly allStreams = new Map<string, Streams>();
  private readonly inboxes = new Map<string, Inbox>();

  constructor({ newId, fixed = false, keepsLogs = true }: MemoryOptions) {
    this.registry = new MemoryRegistry(newId, fixed);
    this.keepsLogs = keepsLogs;
  }

  streams(partition: Member): Streams {
    if (!this.allStreams.has(partition.id)) this.allStreams.set(partition.id, this.newStreams(partition));
    return this.allStreams.get(partition.id) as Streams;
  }

  inbox(partition: string): Inbox {
    if (!this.inboxes.has(partition)) this.inboxes.set(partition, this.newInbox());
    return this.inboxes.get(partition) as Inbox;
  }

  close(): void {}

  protected newStreams(_partition: Member): Streams {
    const stream = (name: string) => new MemoryStream(`the ${name} in memory`);
    return { log: stream('log'), snapshots: stream('snapshots'), archive: stream('archive') };
  }

  protected newInbox(): Inbox {
    return new MemoryInbox();
  }
}
