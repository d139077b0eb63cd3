/** One call that has put tokens to the store itself, in a transaction of its caller's. */
export interface QueuedPut {
  readonly id: number;
  readonly place: string;
  /** A JSON list. */
  readonly tokens: string;
  readonly traceparent: string | null;
  /** What is left of its delay. */
  readonly delayMs: number;
}

export interface Rejected {
  /** As the caller wrote it. */
  readonly token: string;
  readonly reason: string;
}

export interface Backlog {
  /** Puts that the net has yet to take. They are counted only up to 100,000. */
  readonly waiting: number;
  /** For how long the oldest of those has waited. */
  readonly oldestSeconds: number;
  /** Tokens that it has ever rejected. */
  readonly rejected: number;
}

/** Puts that wait in the store. Each leaves the queue with the very append that logs its tokens: see `Stream.append`. */
export interface PutQueue {
  /**
   * Some of the oldest for each place that is not in `skipped`. A put to a place that is not among `inputs` is left for
   * newer code to take, unless the place is no input of the deployment either.
   */
  read(net: string, inputs: readonly string[], skipped: readonly string[]): Promise<QueuedPut[]>;
  /** The text of each of its tokens. */
  split(put: QueuedPut): Promise<string[]>;
  /** Moves some of its tokens to the rejects, and leaves the `kept` ones in its turn, under a new id. */
  reject(put: QueuedPut, rejected: readonly Rejected[], kept: readonly string[]): Promise<void>;
  /** Calls back when a put may have been added. A call may be lost. Returns how to stop. */
  watch(net: string, added: () => void): () => void;
  backlog(net: string): Promise<Backlog>;
}
