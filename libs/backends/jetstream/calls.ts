/**
 * Requests to a partition's owner over core NATS. Either direction may be larger than one message.
 *
 * A user with `allow_responses` may send one reply to each request, so the caller asks for each further part of an
 * answer. A worker of 0.1.0 sends all the parts unasked, and a caller of 0.1.0 expects that.
 */
import { randomBytes } from 'node:crypto';
import { createInbox, type Msg, PermissionViolationError } from '@nats-io/transport-node';
import type { PetrimeshError } from '../../net/errors.js';
import { decode, encode } from '../../partition/stored/codec.js';
import { Assembler, frame, partsOf, unframe } from '../../partition/stored/records.js';
import { type Calls, type Response, responseOf, settle } from '../calls.js';
import type { Nats } from './connection.js';
import { denial } from './failures.js';

const NO_RESPONDERS = 503;
const PARTS_TIMEOUT_MS = 30_000;
/** Longer than any caller waits. */
const KEEP_ANSWER_MS = 5000;

/** What a part's mark says. 0.1.0 marks every part as plain. */
enum Mark {
  Plain = 0,
  /** On a request: its caller will ask for the further parts of the answer. On an answer: its sender waits for that. */
  Pulled = 1,
  /** Asks for the next part of the answer that the frame's writer names. */
  Next = 2,
}

type Part = ReturnType<typeof unframe>;

function framesOf(nats: Nats, value: unknown, mark: Mark): { sender: string; frames: Uint8Array[] } {
  const sender = randomBytes(8).toString('hex');
  return {
    sender,
    frames: Array.from(partsOf(encode(value), nats.payloadBytes), (part) => frame(sender, { mark, ...part })),
  };
}

/** A frame above the server's current `max_payload` is dropped, as if lost. The caller times out and may try again. */
function publish({ connection }: Nats, subject: string, data: Uint8Array, reply?: string): void {
  if (!connection.isClosed() && data.length <= (connection.info?.max_payload ?? Infinity))
    connection.publish(subject, data, reply ? { reply } : undefined);
}

function partOf({ data }: Msg): Part | undefined {
  try {
    return unframe(data, 'A message');
  } catch {
    return undefined;
  }
}

/** Joins the parts of values that arrive interleaved. One that is incomplete or malformed is never delivered. */
class Receiver {
  private readonly partial = new Map<string, { assembler: Assembler; timer: NodeJS.Timeout }>();

  add(part: Part): unknown {
    try {
      if (part.last && part.part === 0) return decode(part.payload);
      const { writer } = part;
      const forget = () => this.partial.delete(writer);
      const known = this.partial.get(writer) ?? {
        assembler: new Assembler(),
        timer: setTimeout(forget, PARTS_TIMEOUT_MS).unref(),
      };
      this.partial.set(writer, known);
      const whole = known.assembler.add(part, 'A message');
      if (!whole) return undefined;
      clearTimeout(known.timer);
      forget();
      return decode(whole);
    } catch {
      return undefined;
    }
  }
}

/** Answers requests on `subject` until the function that it returns is called. */
export function serve<R>(
  nats: Nats,
  subject: string,
  answer: (request: R) => Promise<unknown>,
  onDenied: (error: PetrimeshError) => void = () => {},
): () => void {
  const receiver = new Receiver();
  const unsent = new Map<string, Uint8Array[]>();
  const respond = async (request: R, reply: string, mark: Mark) => {
    const response = await responseOf(answer(request));
    const { sender, frames } = framesOf(nats, response, mark);
    for (const data of frames.splice(0, mark === Mark.Pulled ? 1 : Infinity)) publish(nats, reply, data);
    if (frames.length === 0) return;
    unsent.set(sender, frames);
    setTimeout(() => unsent.delete(sender), KEEP_ANSWER_MS).unref();
  };
  const subscription = nats.connection.subscribe(subject, {
    callback: (error, message) => {
      if (error instanceof PermissionViolationError) return onDenied(denial(nats.address, error));
      const part = error ? undefined : partOf(message);
      if (!part) return;
      if (part.mark === Mark.Next) {
        const next = unsent.get(part.writer)?.shift();
        return next && message.reply ? publish(nats, message.reply, next) : undefined;
      }
      const request = receiver.add(part);
      if (request && message.reply)
        void respond(request as R, message.reply, part.mark === Mark.Pulled ? Mark.Pulled : Mark.Plain);
    },
  });
  return () => {
    if (!nats.connection.isClosed()) subscription.unsubscribe();
  };
}

export class Caller implements Calls {
  private readonly inbox = createInbox();
  private readonly calls = new Map<
    string,
    { readonly subject: string; finish(response: Response | undefined): void }
  >();
  private callCount = 0;

  constructor(private readonly nats: Nats) {
    const receiver = new Receiver();
    nats.connection.subscribe(`${this.inbox}.*`, {
      callback: (error, message) => {
        const call = error ? undefined : this.calls.get(message.subject);
        if (message?.headers?.code === NO_RESPONDERS) return call?.finish(undefined);
        const part = call && partOf(message);
        if (!part) return;
        const response = receiver.add(part);
        if (response) call.finish(response as Response);
        else if (part.mark === Mark.Pulled && !part.last)
          publish(
            nats,
            call.subject,
            frame(part.writer, { part: 0, last: true, mark: Mark.Next, payload: new Uint8Array() }),
            message.subject,
          );
      },
    });
    nats.onDenial((subject, { code, message }) => {
      for (const call of this.calls.values()) if (call.subject === subject) call.finish({ code, message });
    });
    void nats.connection.closed().then(() => {
      for (const call of this.calls.values()) call.finish(undefined);
    });
  }

  get isClosed(): boolean {
    return this.nats.connection.isClosed();
  }

  serve<R>(subject: string, answer: (request: R) => Promise<unknown>, denied?: (error: Error) => void): () => void {
    return serve(this.nats, subject, answer, denied);
  }

  async call<T>(subject: string, request: unknown, timeoutMs: number, who: string): Promise<T> {
    const reply = `${this.inbox}.${++this.callCount}`;
    const [response, timedOut] = await new Promise<[Response | undefined, boolean]>((resolve) => {
      const finish = (response: Response | undefined, timedOut = false) => {
        clearTimeout(timer);
        this.calls.delete(reply);
        resolve([response, timedOut]);
      };
      const timer = setTimeout(finish, timeoutMs, undefined, true);
      this.calls.set(reply, { subject, finish });
      if (this.nats.connection.isClosed()) return finish(undefined);
      const { frames } = framesOf(this.nats, request, Mark.Pulled);
      // Only the last part names the reply: the server counts each repeat of it against `allow_responses`.
      for (const data of frames) publish(this.nats, subject, data, data === frames.at(-1) ? reply : undefined);
    });
    return settle(response, who, timedOut);
  }
}
