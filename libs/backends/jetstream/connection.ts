import { type JetStreamClient, type JetStreamManager, jetstream, jetstreamManager } from '@nats-io/jetstream';
import {
  connect,
  type Msg,
  type NatsConnection,
  PermissionViolationError,
  type ServerInfo,
} from '@nats-io/transport-node';
import { isPetrimeshError, messageOf, PetrimeshError } from '../../net/errors.js';
import { denial, explain, NOT_CLUSTERED } from './failures.js';
import { type NatsSecurity, optionsFor, parseUrls } from './login.js';
import { checkSyncs } from './monitoring.js';
import { isAtLeast, MIN_VERSION, RECOMMENDED_VERSION } from './server/version.js';

/** Short, since every operation is safe to try again, and one that was sent to a dead leader is never answered. */
export const TIMEOUT_MS = 2500;
const MAX_PAYLOAD_BYTES = 2 ** 20;
/** Room in a message for its headers, or for the JSON around a record that is read back. */
const HEADER_ROOM = 1024;
/** A record is read back as base64, and a leaf node holds that answer to `max_payload` too. */
const BASE64_SHARE = 3 / 4;
const REPEAT_DENIAL_MS = 10_000;

export interface NatsOptions extends NatsSecurity {
  readonly natsDomain?: string;
  /** The smallest `max_payload` on the way to JetStream. A client is told only that of the server that it talks to. */
  readonly natsMaxPayload?: number;
  /** The URLs of the servers' monitoring ports, with commas between. */
  readonly natsMonitor?: string;
  /** For a connection that carries a pulse, and so must leave a frozen server within a second. */
  readonly isUrgent?: boolean;
}

/** A connection to a NATS that is known to be fit for use. It reconnects without end. */
export class Nats {
  readonly js: JetStreamClient;
  /** Whether JetStream runs on a cluster, where a leader that has been deposed may give stale answers. */
  clustered = false;
  private hasServed = false;
  private maxPayload: number;
  /** Set if this user may not subscribe to replies. Without it, that would look like a server that never answers. */
  private replyDenial: PetrimeshError | undefined;
  private readonly denialListeners = new Set<(subject: string, error: PetrimeshError) => void>();

  private constructor(
    readonly connection: NatsConnection,
    readonly manager: JetStreamManager,
    /** For error messages. It holds no credentials. */
    readonly address: string,
    private readonly options: NatsOptions,
  ) {
    this.js = jetstream(connection, { timeout: TIMEOUT_MS, domain: options.natsDomain });
    this.maxPayload = Math.min(MAX_PAYLOAD_BYTES, options.natsMaxPayload ?? Infinity);
  }

  /** `urls` is one URL or several with commas, perhaps with `user:password@` or `token@`. */
  static async connect(urls: string, name: string, options: NatsOptions = {}, warn = (_: string) => {}): Promise<Nats> {
    const { servers, credentials } = parseUrls(urls);
    const address = servers.join(',');
    if (options.natsDomain !== undefined && !/^[^\s.*>]+$/.test(options.natsDomain))
      throw new PetrimeshError('input', '--nats-domain is one word, without dots or wildcards. Correct it.');
    const connection = await connect({
      servers,
      name,
      ...credentials,
      ...optionsFor(options),
      timeout: 5000,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 200,
      ignoreAuthErrorAbort: true,
      // A frozen server is left within seconds, not the default minutes.
      pingInterval: 2000,
      noAsyncTraces: true,
      ...(options.isUrgent && { pingInterval: 250, timeout: 1000, reconnectTimeWait: 50 }),
    }).catch((error) => {
      const remedy = /authoriz|authentic|credentials|nkeys/i.test(messageOf(error))
        ? 'Give the right credentials: in the URL, as nats://user:password@host:port, or with --nats-creds'
        : /certificate|tls|ssl/i.test(messageOf(error))
          ? 'Check --nats-ca, and --nats-cert if it asks for one'
          : 'Check the address, or start a server with: nats-server -js';
      throw new PetrimeshError('unavailable', `Cannot connect to NATS at ${address} (${messageOf(error)}). ${remedy}.`);
    });
    const manager = await jetstreamManager(connection, {
      checkAPI: false,
      timeout: TIMEOUT_MS,
      domain: options.natsDomain,
    });
    const nats = new Nats(connection, manager, address, options);
    void nats.watchDenials(warn);
    try {
      await nats.checkServer(warn);
      return nats;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /**
   * The most that one record may hold. It follows the smallest `max_payload` seen, since that may be lowered or differ
   * between servers.
   */
  get payloadBytes(): number {
    this.maxPayload = Math.min(this.maxPayload, this.connection.info?.max_payload ?? Infinity);
    return Math.floor(this.maxPayload * BASE64_SHARE) - HEADER_ROOM;
  }

  /** Runs a JetStream call. A transient failure is thrown as `unavailable` or `full`. */
  async attempt<T>(what: string, call: () => Promise<T>): Promise<T> {
    try {
      const result = await call();
      this.hasServed = true;
      return result;
    } catch (error) {
      const { address, clustered, hasServed } = this;
      throw isPetrimeshError(error)
        ? error
        : (this.replyDenial ?? explain(what, error, { address, clustered, hasServed }));
    }
  }

  /** Calls JetStream's API directly, where the client has no method or only a slow one. */
  async request<T>(operation: string, body: object, timeoutMs = TIMEOUT_MS): Promise<T> {
    const prefix = this.options.natsDomain ? `$JS.${this.options.natsDomain}.API` : '$JS.API';
    return (
      await this.connection.request(`${prefix}.${operation}`, JSON.stringify(body), { timeout: timeoutMs })
    ).json<T>();
  }

  /** Returns how to stop. */
  subscribe(subject: string, listener: (message: Msg) => void): () => void {
    const subscription = this.connection.subscribe(subject, {
      callback: (error, message) => void (error || listener(message)),
    });
    return () => {
      if (!this.connection.isClosed()) subscription.unsubscribe();
    };
  }

  /**
   * The server drops a forbidden publish or subscription. The call does not fail; only the connection gets an error.
   */
  onDenial(listener: (subject: string, error: PetrimeshError) => void): void {
    this.denialListeners.add(listener);
  }

  /** For a new net: three replicas on a cluster, unless told otherwise. */
  replicasFor(wanted: number | undefined): number {
    if ((wanted ?? 1) === 1 || this.clustered) return wanted ?? (this.clustered ? 3 : 1);
    throw new PetrimeshError('input', `The NATS at ${this.address} is not a cluster, so it can keep only 1 replica.`);
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async checkServer(warn: (message: string) => void): Promise<void> {
    const {
      version = '',
      jetstream: enabled,
      cluster,
      server_name: name,
      domain,
    } = (this.connection.info ?? {}) as Partial<ServerInfo & { domain: string }>;
    const { natsDomain, natsMonitor } = this.options;
    const server = `The NATS server at ${this.address}`;
    if (!isAtLeast(version, MIN_VERSION))
      throw new PetrimeshError(
        'input',
        `${server} is version ${version}, and older ones than ${MIN_VERSION} can lose or double writes. Upgrade it.`,
      );
    if (!isAtLeast(version, RECOMMENDED_VERSION))
      warn(
        `${server} is version ${version}, which acknowledges a write even if syncing it has failed. Upgrade it to ${RECOMMENDED_VERSION} or later.`,
      );
    const isLocal = enabled && (natsDomain ?? domain) === domain;
    // A leaf node that stands alone gives its own name as its cluster's.
    this.clustered = isLocal && cluster !== name ? cluster !== undefined : await this.asksIfClustered();
    if (natsMonitor !== undefined) await checkSyncs(natsMonitor);
  }

  /**
   * Asks the leader of a stream that does not exist to step down. That changes nothing, and a JetStream without a
   * cluster refuses it with an error code of its own.
   */
  private async asksIfClustered(): Promise<boolean> {
    const { natsDomain } = this.options;
    try {
      const { error } = await this.request<{ error?: { err_code: number } }>(
        'STREAM.LEADER.STEPDOWN.petrimesh-none',
        {},
      );
      return error?.err_code !== NOT_CLUSTERED;
    } catch (error) {
      if (((error as Error).cause ?? error) instanceof PermissionViolationError)
        return this.attempt('say if it is a cluster', () => Promise.reject(error));
      // A leaf node may have yet to connect to its hub.
      if (natsDomain !== undefined || this.connection.info?.jetstream)
        throw (
          this.replyDenial ??
          new PetrimeshError(
            'unavailable',
            `No JetStream answers at ${this.address}${natsDomain ? ` in the domain '${natsDomain}'. Check --nats-domain` : ''}.`,
          )
        );
      throw new PetrimeshError(
        'input',
        `The NATS server at ${this.address} runs without JetStream. Start it with -js, or add a jetstream block to its ` +
          "configuration. For a leaf node, name its hub's JetStream with --nats-domain.",
      );
    }
  }

  private async watchDenials(warn: (message: string) => void): Promise<void> {
    let warnedAt = -Infinity;
    for await (const status of this.connection.status()) {
      if (status.type === 'reconnect') this.replyDenial = undefined;
      if (status.type !== 'error' || !(status.error instanceof PermissionViolationError)) continue;
      const { operation, subject } = status.error;
      const error = denial(this.address, status.error);
      if (operation === 'subscription' && subject.startsWith('_INBOX.')) this.replyDenial = error;
      for (const listener of this.denialListeners) listener(subject, error);
      if (performance.now() - warnedAt < REPEAT_DENIAL_MS) continue;
      warnedAt = performance.now();
      warn(error.message);
    }
  }
}

/** Users' text as one token of a subject or a KV key. */
export function subjectToken(text: string): string {
  return Buffer.from(text).toString('base64url');
}
