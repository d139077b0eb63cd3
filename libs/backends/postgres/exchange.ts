/**
 * Calls between processes, through two unlogged tables. Each process lists the names that it answers to in `servers`, and
 * renews those rows while its event loop turns. A request or an answer is a row of `messages`, which its recipient deletes.
 */

import { randomBytes } from 'node:crypto';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import { decode, encode } from '../../partition/stored/codec.js';
import { type Calls, noAnswer, type Response, responseOf, settle } from '../calls.js';
import type { Database } from './database.js';
import { channelOf, type Listener } from './listener.js';

const RENEW_MS = 800;
const VALID_MS = 1800;
/** A process that has missed its renewal may only be in a long step, so it is still sent requests for a while. */
const LATE_MS = 3000;
const ANSWER_MS = 5000;
const PAGE = 256;

type Message =
  | { readonly call: number; readonly from: string; readonly name: string; readonly request: unknown }
  | { readonly call: number; readonly response: Response };

const MS = "* interval '1 ms'";
const RECEIVE = `delete from petrimesh.messages where recipient = $1
  and id = any (array(select id from petrimesh.messages where recipient = $1 order by id limit ${PAGE}))
  returning id, body, until < now() as expired`;
const RENEW_AND_RECEIVE = `with renewed as (
    insert into petrimesh.servers select name, $1, now(), now() + ${VALID_MS} ${MS} from unnest($2::text[]) name
    on conflict (name, process) do update set until = excluded.until
  ), gone as (delete from petrimesh.servers where process = $1 and name <> all ($2))
  ${RECEIVE}`;
/** If an owner has been deposed without knowing, two processes have its name, and the later one is the owner. */
const REQUEST = `with sent as (
    insert into petrimesh.messages (recipient, until, body)
    select process, now() + $2::int ${MS}, $3 from petrimesh.servers
    where name = $1 and until > now() - ${LATE_MS} ${MS} order by since desc limit 1
    returning recipient
  ) select pg_notify('petrimesh_' || encode(substr(sha256(convert_to(recipient, 'UTF8')), 1, 16), 'hex'), '') from sent`;
const ANSWER = `with sent as (
    insert into petrimesh.messages (recipient, until, body) values ($1, now() + ${ANSWER_MS} ${MS}, $2)
  ) select pg_notify($3, '')`;

export class Exchange implements Calls {
  isClosed = false;
  private readonly process = randomBytes(8).toString('hex');
  private readonly servers = new Map<string, (request: never) => Promise<unknown>>();
  private readonly calls = new Map<number, (response: Response | undefined) => void>();
  private readonly timer: NodeJS.Timeout;
  private callCount = 0;
  /** What the next read is to do, if one is queued. */
  private queued: { renews: boolean } | undefined;
  private reading: Promise<unknown> = Promise.resolve();
  /** Resolves once the table has had the latest change of names. */
  private listed: Promise<unknown> = Promise.resolve();
  private asked: { names: string[]; live: Promise<{ name: string }[]> } | undefined;

  constructor(
    private readonly database: Database,
    private readonly listener: Listener,
  ) {
    const isIdle = () => this.servers.size + this.calls.size === 0;
    listener.watch(this.process, () => isIdle() || this.read(false));
    this.timer = setInterval(() => isIdle() || this.read(true), RENEW_MS).unref();
  }

  serve<R>(name: string, answer: (request: R) => Promise<unknown>): () => void {
    this.servers.set(name, answer);
    this.listed = this.read(true);
    return () => {
      if (this.servers.get(name) === answer && this.servers.delete(name)) this.listed = this.read(true);
    };
  }

  async call<T>(name: string, request: unknown, timeoutMs: number, who: string): Promise<T> {
    const call = ++this.callCount;
    let timer: NodeJS.Timeout | undefined;
    const answered = new Promise<Response | undefined>((resolve, reject) => {
      this.calls.set(call, resolve);
      timer = setTimeout(() => reject(noAnswer(who, true)), timeoutMs);
      const body = encode({ call, from: this.process, name, request } satisfies Message);
      if (this.servers.has(name)) void this.answer(decode(body)).then((bytes) => this.receive(bytes));
      else
        this.listed
          .then(() => this.database.query('pass on a request', REQUEST, [name, timeoutMs, body]))
          .then((sent) => sent.length === 0 && resolve(undefined))
          // Even a full disk is no refusal by the callee, and callers must not take it for one.
          .catch((error) =>
            reject(isPetrimeshError(error, 'full') ? new PetrimeshError('unavailable', error.message) : error),
          );
    });
    try {
      return settle(await answered, who);
    } finally {
      clearTimeout(timer);
      this.calls.delete(call);
    }
  }

  /** Whether some process has renewed this name in time. Names that are asked for together share a statement. */
  async isServed(name: string): Promise<boolean> {
    if (!this.asked) {
      const names: string[] = [];
      const live = this.listed.then(() => {
        this.asked = undefined;
        const text = 'select name from petrimesh.servers where name = any ($1) and until > now()';
        return this.database.query<{ name: string }>('say which workers are up', text, [names]);
      });
      this.asked = { names, live };
    }
    this.asked.names.push(name);
    return (await this.asked.live).some((row) => row.name === name);
  }

  /** Resolves once its names are off the table, or that has failed. */
  close(): Promise<unknown> {
    this.isClosed = true;
    clearInterval(this.timer);
    for (const finish of this.calls.values()) finish(undefined);
    if (this.servers.size === 0) return this.listed;
    this.servers.clear();
    return this.read(true);
  }

  /** At most one read waits for the one in flight. A failure is ignored, since the next renewal reads again. */
  private read(renews: boolean): Promise<unknown> {
    if (this.queued) this.queued.renews ||= renews;
    else {
      const queued = { renews };
      this.queued = queued;
      this.reading = this.reading.then(() => this.readNow(queued)).catch(() => {});
    }
    return this.reading;
  }

  private async readNow({ renews }: { readonly renews: boolean }): Promise<void> {
    this.queued = undefined;
    const rows = await this.listener.query<{ id: number; body: Buffer; expired: boolean }>(
      'pass on messages',
      renews ? RENEW_AND_RECEIVE : RECEIVE,
      renews ? [this.process, [...this.servers.keys()]] : [this.process],
    );
    if (rows.length === PAGE) void this.read(false);
    for (const { body, expired } of rows.sort((a, b) => a.id - b.id)) if (!expired) this.receive(body);
  }

  private receive(body: Uint8Array): void {
    const message = decode<Message>(body);
    if ('response' in message) this.calls.get(message.call)?.(message.response);
    else
      this.answer(message)
        .then((bytes) =>
          this.database.query('pass on an answer', ANSWER, [message.from, bytes, channelOf(message.from)]),
        )
        // The caller's time runs out, and it may ask again.
        .catch(() => {});
  }

  private async answer({ call, name, request }: Extract<Message, { name: string }>): Promise<Uint8Array> {
    const server = this.servers.get(name);
    const response = await responseOf(server ? server(request as never) : Promise.reject(noAnswer('A worker', false)));
    return encode({ call, response } satisfies Message);
  }
}
