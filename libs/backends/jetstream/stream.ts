import { type ApiError, JetStreamApiCodes, JetStreamApiError, type StreamState } from '@nats-io/jetstream';
import { PetrimeshError } from '../../net/errors.js';
import type { Stored, Stream } from '../../runtime/storage/stream.js';
import { type Nats, subjectToken, TIMEOUT_MS } from './connection.js';
import { isConflict } from './failures.js';

/** A page is read with this many requests in flight: at most 32 MiB as base64, below where a server drops a slow client. */
const PAGE_RECORDS = 24;

export interface StreamName {
  readonly stream: string;
  /** Its subjects are `prefix.>`. */
  readonly prefix: string;
}

export interface Message extends Stored {
  readonly subject: string;
}

/**
 * A JetStream stream, read by sequence from its leader. It uses no consumer: one would keep a position apart from the
 * partition's log, redeliver out of order after a crash, and stall when its own leader is lost.
 */
export class NatsStream implements Stream {
  readonly name: string;
  maxBytes: number | undefined;
  /** The highest sequence that the stream is known to have reached. */
  private reached = 0;

  constructor(
    private readonly nats: Nats,
    private readonly names: StreamName,
  ) {
    this.name = `the NATS stream ${names.stream}`;
  }

  get recordBytes(): number {
    return this.nats.payloadBytes;
  }

  append(topic: string, record: Uint8Array, after: number): Promise<boolean> {
    return this.nats.attempt(`append to ${this.names.stream}`, async () => {
      if (record.length > this.recordBytes) return false;
      try {
        // The fence is the stream's sequence and not the subject's, which goes back to 0 when a trim empties the
        // subject.
        await this.nats.js.publish(this.subjectOf(topic), record, { expect: { lastSequence: after } });
        this.reached = Math.max(this.reached, after + 1);
        return true;
      } catch (error) {
        // A leader also reports a conflict while an earlier try is undecided. The writer is fenced only if the stream
        // has grown.
        if (isConflict(error) && (await this.last()) !== after) return false;
        throw error;
      }
    });
  }

  async last(): Promise<number> {
    const { reached } = this;
    const { last_seq: last } = await this.state();
    // A leader that was frozen and replaced answers from its old state until it learns of the election.
    if (last < reached && this.nats.clustered) {
      throw new PetrimeshError('unavailable', `A NATS node that is behind has answered for ${this.names.stream}.`);
    }
    this.reached = Math.max(this.reached, last);
    return last;
  }

  async read(from: number, topic?: string): Promise<Message[]> {
    const first = await this.get({ seq: from, next_by_subj: topic === undefined ? '>' : this.subjectOf(topic) });
    if (!first || topic !== undefined) return first ? [first] : [];
    const ahead = Math.min(PAGE_RECORDS - 1, (await this.last()) - first.sequence);
    const rest = await Promise.all(Array.from({ length: ahead }, (_, i) => this.get({ seq: first.sequence + 1 + i })));
    // The page ends at the first missing sequence. The next read asks for the next stored message, and so steps over it
    // safely.
    const hole = rest.indexOf(undefined);
    return [first, ...(rest.slice(0, hole < 0 ? undefined : hole) as Message[])];
  }

  latest(topic: string): Promise<Message | undefined> {
    return this.get({ last_by_subj: this.subjectOf(topic) });
  }

  async trim(before: number, topic?: string): Promise<void> {
    // To JetStream a sequence below 2 means everything.
    if (before > 1) await this.purge({ seq: before, ...(topic !== undefined && { filter: this.subjectOf(topic) }) });
  }

  async purge(options: { seq: number; filter?: string } | { filter: string }): Promise<void> {
    await this.nats.attempt(`trim ${this.names.stream}`, () =>
      this.nats.manager.streams.purge(this.names.stream, options),
    );
  }

  state(subjects?: string): Promise<StreamState> {
    return this.nats.attempt(`read ${this.names.stream}`, async () => {
      const filter = subjects === undefined ? undefined : { subjects_filter: subjects };
      const { state, cluster, config } = await this.nats.manager.streams.info(this.names.stream, filter);
      // Without a leader any replica answers, however far behind it is.
      if (config.num_replicas > 1 && !cluster?.leader) throw new Error('the stream has no leader');
      this.maxBytes = config.max_bytes > 0 ? config.max_bytes : undefined;
      return state;
    });
  }

  /** Calls the API directly, since the client's own method decodes base64 a byte at a time. */
  get(query: { seq?: number; next_by_subj?: string; last_by_subj?: string }): Promise<Message | undefined> {
    return this.nats.attempt(`read ${this.names.stream}`, async () => {
      const operation = `STREAM.MSG.GET.${this.names.stream}`;
      const { message, error } = await this.nats.request<GetReply>(operation, query, TIMEOUT_MS * 2);
      if (error?.err_code === JetStreamApiCodes.NoMessageFound) return undefined;
      if (error) throw new JetStreamApiError(error);
      return { sequence: message.seq, subject: message.subject, record: Buffer.from(message.data ?? '', 'base64') };
    });
  }

  private subjectOf(topic: string): string {
    return `${this.names.prefix}.${subjectToken(topic)}`;
  }
}

interface GetReply {
  readonly message: { readonly subject: string; readonly seq: number; readonly data?: string };
  readonly error?: ApiError;
}
