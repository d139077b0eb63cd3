/** Requests to a partition's owner over core NATS. Either direction may be larger than one message. */
import { randomBytes } from 'node:crypto';
import { createInbox, type Msg } from '@nats-io/transport-node';
import { type ErrorCode, isPetrimeshError, messageOf, PetrimeshError } from '../net/errors.js';
import { decode, encode } from '../partition/stored/codec.js';
import { Assembler, frame, partsOf, unframe } from '../partition/stored/records.js';
import type { Nats } from './connection.js';

const NO_RESPONDERS = 503;
const PARTS_TIMEOUT_MS = 30_000;

type Response = { readonly answer: unknown } | { readonly code: ErrorCode; readonly message: string };

function publish(nats: Nats, subject: string, value: unknown, reply?: string): void {
  const sender = randomBytes(8).toString('hex');
  for (const part of partsOf(encode(value), nats.payloadBytes)) {
    nats.connection.publish(subject, frame(sender, { ...part, mark: 0 }), reply ? { reply } : undefined);
  }
}

/** Joins the parts of values that arrive interleaved. One that is incomplete or malformed is never delivered. */
class Receiver {
  private readonly partial = new Map<string, { assembler: Assembler; timer: NodeJS.Timeout }>();

  add({ data }: Msg): unknown {
    try {
      const part = unframe(data, 'A message');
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
export function serve<R>(nats: Nats, subject: string, answer: (request: R) => Promise<unknown>): () => void {
  const receiver = new Receiver();
  const respond = async (request: R, reply: string) => {
    const response: Response = await answer(request).then(
      (value) => ({ answer: value }),
      (error) => ({ code: isPetrimeshError(error) ? error.code : 'unavailable', message: messageOf(error) }),
    );
    if (!nats.connection.isClosed()) publish(nats, reply, response);
  };
  const subscription = nats.connection.subscribe(subject, {
    callback: (error, message) => {
      const request = error ? undefined : receiver.add(message);
      if (request && message.reply) void respond(request as R, message.reply);
    },
  });
  return () => {
    if (!nats.connection.isClosed()) subscription.unsubscribe();
  };
}

export class Caller {
  private readonly inbox = createInbox();
  private readonly calls = new Map<string, (response: Response | undefined) => void>();
  private made = 0;

  constructor(private readonly nats: Nats) {
    const receiver = new Receiver();
    nats.connection.subscribe(`${this.inbox}.*`, {
      callback: (error, message) => {
        const settle = error ? undefined : this.calls.get(message.subject);
        if (message?.headers?.code === NO_RESPONDERS) return settle?.(undefined);
        const response = settle && receiver.add(message);
        if (response) settle(response as Response);
      },
    });
    void nats.connection.closed().then(() => {
      for (const settle of this.calls.values()) settle(undefined);
    });
  }

  /** `who` names the callee in the error when it does not answer. */
  call<T>(subject: string, request: unknown, timeoutMs: number, who: string): Promise<T> {
    const reply = `${this.inbox}.${++this.made}`;
    return new Promise((resolve, reject) => {
      const settle = (response: Response | undefined) => {
        clearTimeout(timer);
        this.calls.delete(reply);
        if (!response)
          reject(new PetrimeshError('unavailable', `${who} does not answer. Check that its worker is up.`));
        else if ('answer' in response) resolve(response.answer as T);
        else reject(new PetrimeshError(response.code, response.message));
      };
      const timer = setTimeout(settle, timeoutMs, undefined);
      this.calls.set(reply, settle);
      if (this.nats.connection.isClosed()) settle(undefined);
      else publish(this.nats, subject, request, reply);
    });
  }
}
