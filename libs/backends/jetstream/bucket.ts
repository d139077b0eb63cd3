/** The one KV bucket that all nets on a NATS share: JSON values with a format and a checksum, changed by compare-and-set. */
import { crc32 } from 'node:zlib';
import { JetStreamApiCodes } from '@nats-io/jetstream';
import { type KV, Kvm } from '@nats-io/kv';
import { PetrimeshError } from '../../net/errors.js';
import { checkVersion, FIRST_FORMAT } from '../../partition/stored/records.js';
import { type Nats, TIMEOUT_MS } from './connection.js';
import { codeOf, isConflict } from './failures.js';
import { bucketBytesFor } from './provisioning.js';

const BUCKET = 'petrimesh';

export interface BucketEntry<T> {
  /** Undefined if the key has been deleted, or its value is damaged. */
  readonly value: T | undefined;
  readonly damaged: boolean;
  readonly revision: number;
}

const NO_ENTRY = { value: undefined, damaged: false, revision: 0 };

export class Bucket {
  private kv: Promise<KV> | undefined;
  private exists = false;

  constructor(private readonly nats: Nats) {}

  async create(replicas: number): Promise<void> {
    const { nats } = this;
    const maxBytes = await bucketBytesFor(nats, replicas);
    // Direct gets may come from a replica that is behind.
    const settings = { history: 1, replicas, allow_direct: false, ...(maxBytes && { max_bytes: maxBytes }) };
    await nats.attempt(`create the bucket ${BUCKET} with ${replicas} replica(s)`, () =>
      new Kvm(nats.js).create(BUCKET, settings),
    );
  }

  async get<T>(key: string): Promise<BucketEntry<T>> {
    const entry = await this.unlessMissing(async () => (await this.open()).get(key));
    if (!entry) return NO_ENTRY;
    this.exists = true;
    const { revision } = entry;
    if (entry.operation !== 'PUT') return { ...NO_ENTRY, revision };
    const stored = parse(entry.string());
    if (stored) checkVersion(stored.format, `The key ${key} of the NATS bucket ${BUCKET}`);
    return { value: stored?.value as T, damaged: !stored, revision };
  }

  /** Compare-and-set; `revision` is 0 for a new key. Returns the new revision, or undefined if another got there first. */
  swap(key: string, value: unknown, revision: number): Promise<number | undefined> {
    return this.nats.attempt(`write to the bucket ${BUCKET}`, async () => {
      const data = JSON.stringify({ format: FIRST_FORMAT, value, checksum: checksumOf(value) });
      const bytes = Buffer.byteLength(data);
      if (bytes > (this.nats.connection.info?.max_payload ?? Infinity))
        throw new PetrimeshError(
          'input',
          `The net's description takes ${bytes} bytes, more than NATS's max_payload. Raise that.`,
        );
      return (await this.open()).put(key, data, { previousSeq: revision }).catch((error) => {
        if (!isConflict(error)) throw error;
        return undefined;
      });
    });
  }

  /** What follows the prefix in each key that has it. */
  async keys(prefix: string): Promise<string[]> {
    return Array.from((await this.revisionCounts(`${prefix}*`)).keys(), (key) => key.slice(prefix.length));
  }

  /**
   * Whether a record fails NATS's own checksum. NATS lists such a record but can neither read nor replace it, and the
   * next write to its key stops the whole stream.
   */
  async isCorrupt(): Promise<boolean> {
    for (const [key, count] of await this.revisionCounts()) {
      // A key keeps one revision, so a second is one that could not be removed.
      if (count > 1) return true;
      // It is listed again, since another process may just have removed the key.
      if ((await this.get(key)).revision === 0 && (await this.revisionCounts()).has(key)) return true;
    }
    return false;
  }

  /** Makes the bucket again, from what can still be read. */
  async recreate(): Promise<void> {
    const { streams } = this.nats.manager;
    const values = new Map<string, unknown>();
    for (const key of (await this.revisionCounts()).keys()) values.set(key, (await this.get(key)).value);
    const info = await this.unlessMissing(() => streams.info(`KV_${BUCKET}`));
    await this.unlessMissing(() => streams.delete(`KV_${BUCKET}`));
    await this.create(info?.config.num_replicas ?? 1);
    for (const [key, value] of values) if (value !== undefined) await this.swap(key, value, 0);
  }

  /** Purges the key. A KV delete would leave a marker, which 0.1.0 would take for a value. */
  async remove(key: string): Promise<void> {
    await this.unlessMissing(() => this.nats.manager.streams.purge(`KV_${BUCKET}`, { filter: `$KV.${BUCKET}.${key}` }));
  }

  private async revisionCounts(filter = '>'): Promise<Map<string, number>> {
    const start = `$KV.${BUCKET}.`;
    const info = await this.unlessMissing(() =>
      this.nats.manager.streams.info(`KV_${BUCKET}`, { subjects_filter: start + filter }),
    );
    return new Map(
      Object.entries(info?.state.subjects ?? {}).map(([subject, count]) => [subject.slice(start.length), count]),
    );
  }

  private open(): Promise<KV> {
    this.kv ??= new Kvm(this.nats.js).open(BUCKET, { allow_direct: false, timeout: TIMEOUT_MS });
    return this.kv;
  }

  /**
   * Undefined if there is no bucket, as before the first net is created. Once the bucket has been seen, its absence on
   * a cluster is `unavailable` instead, since a node that has just restarted may not know of it yet.
   */
  private unlessMissing<T>(call: () => Promise<T>): Promise<T | undefined> {
    return this.nats.attempt(`read the bucket ${BUCKET}`, () =>
      call().catch((error) => {
        if (codeOf(error) !== JetStreamApiCodes.StreamNotFound) throw error;
        if (!this.exists || !this.nats.clustered) return undefined;
        throw new PetrimeshError(
          'unavailable',
          `NATS at ${this.nats.address} does not find the bucket ${BUCKET}. If it has been lost, use \`petrimesh repair\`.`,
        );
      }),
    );
  }
}

/** Undefined if it is damaged. 0.1.0 wrote no checksum. */
function parse(text: string): { format: unknown; value: unknown } | undefined {
  try {
    const { format, value, checksum = checksumOf(value) } = JSON.parse(text);
    return checksum === checksumOf(value) && typeof format === 'number' ? { format, value } : undefined;
  } catch {
    return undefined;
  }
}

function checksumOf(value: unknown): number {
  return crc32(JSON.stringify(value));
}
