import type { Limits } from '../../net/limits.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Inbox, Requests } from '../../runtime/backend.js';
import { DEFAULT_TIMING } from '../../runtime/environment.js';
import type { SharedBackend } from '../../runtime/shared-backend.js';
import type { Streams } from '../../runtime/storage/stream.js';
import { RemoteRequests } from '../requests.js';
import { Caller } from './calls.js';
import type { Nats } from './connection.js';
import { JetStreamInbox } from './inbox.js';
import { JetStreamLeases } from './leases.js';
import { JetStreamMaintenance } from './maintenance.js';
import { type StreamKind, streamName, subjects } from './names.js';
import { JetStreamRegistry } from './registry.js';
import { NatsStream } from './stream.js';

/** A NATS leader that has been deposed may answer from its old state until it learns of the election. */
const ELECTION_MS = 10_000;

/** Every net on one NATS. It keeps no state of its own, so any number of processes can use it. */
export class JetStreamBackend implements SharedBackend {
  readonly description: string;
  readonly registry: JetStreamRegistry;
  readonly leases: JetStreamLeases;
  readonly requests: Requests;
  readonly maintenance: JetStreamMaintenance;
  readonly timing = DEFAULT_TIMING;
  readonly keepsLogs = true;
  readonly staleReadsMs: number;

  /** `replicas` and the limits on storage apply to nets that it creates. */
  constructor(
    private readonly nats: Nats,
    limits: Limits,
    replicas?: number,
  ) {
    const caller = new Caller(nats);
    this.registry = new JetStreamRegistry(nats, { replicas, limits });
    this.leases = new JetStreamLeases(nats, this.registry.bucket, caller);
    this.requests = new RemoteRequests(caller, subjects.requests, this.registry, limits);
    this.maintenance = new JetStreamMaintenance(nats, this.registry, this.leases);
    this.description = `NATS at ${nats.address}`;
    this.staleReadsMs = nats.clustered ? ELECTION_MS : 0;
  }

  streams({ id }: Member): Streams {
    const stream = (kind: StreamKind) => new NatsStream(this.nats, streamName(kind, id));
    return { log: stream('log'), snapshots: stream('snapshots'), archive: stream('archive') };
  }

  inbox(partition: string): Inbox {
    return new JetStreamInbox(this.nats, partition);
  }

  close(): Promise<void> {
    return this.nats.close();
  }
}
