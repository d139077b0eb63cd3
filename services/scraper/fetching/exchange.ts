/** One request and its answer on one connection. */
import { validateHeaderValue } from 'node:http';
import type { Socket } from 'node:net';
import { type Head, ResponseParser } from './response-parser.js';

/** For the status line and the headers, with those of any 1xx answers before them. */
const MAX_HEAD_BYTES = 256 * 2 ** 10;
/** An unwanted body up to this size is read, since that is cheaper than a new connection. */
const MAX_SKIPPED_BYTES = 128 * 2 ** 10;
/** A chunk of one byte takes six on the wire. Beyond that, what comes is padding that no limit on the body would end. */
const MAX_WIRE_BYTES_PER_BYTE = 8;

export interface Request {
  readonly method: 'GET' | 'CONNECT';
  readonly target: string;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly signal: AbortSignal;
}

/** The caller must call one of the three methods. */
export interface Response extends Head {
  /** Stops once it has more than `maxBytes`. Fails if the connection ends before the body does. */
  read(maxBytes: number): Promise<Buffer<ArrayBuffer>>;
  /** Discards the body, and never fails. */
  skip(): Promise<void>;
  /** Closes the connection, unless the whole answer has come. */
  cancel(): void;
}

export class ConnectionClosed extends Error {}

/** Whether the other end has closed or reset the connection. */
export function isCut(error: unknown): boolean {
  return error instanceof ConnectionClosed || /^(ECONNRESET|EPIPE)$/.test((error as NodeJS.ErrnoException).code ?? '');
}

/**
 * Resolves when the head has come. `release` is given the socket if the answer ends with nothing after it, and its head
 * allows another request. In every other case the socket is destroyed.
 */
export function exchange(
  socket: Socket,
  request: Request,
  release: (socket: Socket, head: Head) => void,
): Promise<Response> {
  const { method, signal } = request;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bodyBytes = 0;
    let wireBytes = 0;
    let maxBytes = Number.POSITIVE_INFINITY;
    let outcome: { error: unknown } | 'read' | undefined;
    let wake = () => {};

    const finish = (how: NonNullable<typeof outcome>, reusable?: Head) => {
      if (outcome) return;
      outcome = how;
      socket.off('data', onData).off('error', fail).off('end', onEnd).off('close', onClose);
      signal.removeEventListener('abort', onAbort);
      if (reusable) release(socket, reusable);
      else socket.destroy();
      if (how !== 'read') reject(how.error);
      wake();
    };
    const fail = (error: unknown) => finish({ error });
    const onAbort = () => fail(signal.reason);
    const onClose = () =>
      fail(
        new ConnectionClosed(`The connection was closed ${parser.head ? 'in the middle of the' : 'with no'} answer`),
      );
    const onEnd = () => (parser.head?.framed === false ? finish('read') : onClose());
    const onData = (chunk: Buffer) => {
      try {
        // Fed no further than the limit, so that the limit is exact however the bytes arrive.
        const room = parser.head ? chunk.length : MAX_HEAD_BYTES - wireBytes;
        let used = parser.write(room < chunk.length ? chunk.subarray(0, room) : chunk);
        if (room < chunk.length) {
          if (!parser.head) throw new Error(`The headers are larger than ${MAX_HEAD_BYTES} bytes`);
          used += parser.write(chunk.subarray(room));
        }
        wireBytes += used;
        const { head, ended } = parser;
        const open = method === 'CONNECT' ? head?.status === 200 : head?.reusable;
        if (ended) finish('read', open && used === chunk.length ? head : undefined);
        else if (bodyBytes > maxBytes) finish('read');
        else if (wireBytes > 2 * MAX_HEAD_BYTES + MAX_WIRE_BYTES_PER_BYTE * bodyBytes)
          throw new Error('The answer is not valid HTTP (its chunk sizes or trailers do not end)');
      } catch (error) {
        fail(error);
      }
    };

    const read = async (limit: number) => {
      maxBytes = limit;
      if (bodyBytes > maxBytes) finish('read');
      if (!outcome) await new Promise<void>((done) => (wake = done));
      if (typeof outcome === 'object') throw outcome.error;
      return Buffer.concat(chunks.splice(0));
    };
    const skip = () => read(MAX_SKIPPED_BYTES).then(ignore, ignore);
    const cancel = () => fail(new Error('The request was cancelled'));
    const parser: ResponseParser = new ResponseParser(
      {
        onHead: ({ status, headers, framed, reusable }) =>
          resolve({ status, headers, framed, reusable, read, skip, cancel }),
        onBody(chunk) {
          chunks.push(chunk);
          bodyBytes += chunk.length;
        },
      },
      method === 'CONNECT',
    );

    socket.on('data', onData).on('error', fail).on('end', onEnd).on('close', onClose);
    signal.addEventListener('abort', onAbort);
    try {
      signal.throwIfAborted();
      socket.write(headOf(request), 'latin1');
    } catch (error) {
      fail(error);
    }
  });
}

function headOf({ method, target, headers }: Request): string {
  let text = `${method} ${target} HTTP/1.1\r\n`;
  for (const name in headers) {
    const value = headers[name];
    if (value === undefined) continue;
    validateHeaderValue(name, value);
    text += `${name}: ${value}\r\n`;
  }
  return `${text}\r\n`;
}

function ignore(): void {}
