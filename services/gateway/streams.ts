/** Streamed answers hold memory for as long as their reader takes, so only so many are sent at once. */
import type { ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { PetrimeshError } from '../../libs/net/errors.js';

const MAX_WAITING = 8;
const MAX_WAIT_MS = 20_000;
/**
 * A reader that takes nothing is cut off: after CONTENDED_STALL_MS if another request waits for a slot, else after
 * STALL_MS.
 */
const CONTENDED_STALL_MS = 5000;
const STALL_MS = 600_000;
const CHECK_EVERY_MS = 1000;

export class StreamSlots {
  private taken = 0;
  private readonly waiting = new Set<() => void>();

  constructor(private readonly size: number) {}

  /** Waits for the first piece, so that what is wrong from the start still gets a problem document. */
  async open(start: () => AsyncGenerator<unknown>, response: ServerResponse): Promise<Readable> {
    await this.take();
    const closed = whenClosed(response);
    const pieces = start();
    const first = pieces.next();
    // Even if the caller has gone, the work holds its memory until the first piece is ready, and so keeps its slot.
    void Promise.allSettled([closed, first]).then(() => this.release());
    const { value } = await first;
    let stalledSince = Infinity;
    async function* all() {
      for (let piece: IteratorResult<unknown> = { value }; !piece.done; piece = await pieces.next()) {
        stalledSince = performance.now();
        yield piece.value;
        stalledSince = Infinity;
      }
    }
    const stream = Readable.from(all(), { objectMode: false });
    const timer = setInterval(() => {
      if (performance.now() - stalledSince < (this.waiting.size > 0 ? CONTENDED_STALL_MS : STALL_MS)) return;
      stream.destroy(new Error('Its reader had stopped reading'));
      response.destroy();
    }, CHECK_EVERY_MS);
    void closed.then(() => clearInterval(timer));
    return stream;
  }

  private take(): Promise<void> {
    if (this.taken < this.size) {
      this.taken++;
      return Promise.resolve();
    }
    const refusal = new PetrimeshError(
      'full',
      `This gateway sends ${this.size} such answer(s) at a time, and others are being sent. Try again later.`,
    );
    if (this.waiting.size >= MAX_WAITING) return Promise.reject(refusal);
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.waiting.delete(admit) && reject(refusal), MAX_WAIT_MS).unref();
      const admit = () => {
        clearTimeout(timer);
        resolve();
      };
      this.waiting.add(admit);
    });
  }

  private release(): void {
    const [next] = this.waiting;
    if (next && this.waiting.delete(next)) next();
    else this.taken--;
  }
}

/**
 * Also watches the socket: a response that is queued behind another on its connection gets no `close` event when that
 * closes.
 */
export function whenClosed(response: ServerResponse): Promise<void> {
  const { socket } = response.req;
  return new Promise((resolve) => {
    const closed = () => {
      socket.off('close', closed);
      resolve();
    };
    if (response.destroyed || socket.destroyed) return resolve();
    response.once('close', closed);
    socket.once('close', closed);
  });
}
