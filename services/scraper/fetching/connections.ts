/** Keeps connections open between requests. Each carries one request at a time. */
import type { Socket } from 'node:net';
import { ConnectionClosed, exchange, isCut, type Request, type Response } from './exchange.js';
import type { Head } from './response-parser.js';

/** Many servers close an idle connection after 5 s, and a request that crosses that close would fail. */
const IDLE_MS = 4000;
/** For a server that says how long it waits: how much sooner we close, and the longest that we wait. */
const IDLE_MARGIN_MS = 2000;
const MAX_IDLE_MS = 600_000;
const MAX_STALE_REQUESTS = 1024;

/** A connection that was used again has ended with no answer. The server had most likely closed it before it was asked. */
export class StaleConnection extends ConnectionClosed {}

interface Idle {
  readonly socket: Socket;
  /** Removes it from the idle ones. */
  readonly take: () => void;
}

export class Connections {
  private readonly idle = new Map<string, Idle[]>();
  private readonly all = new Set<Socket>();
  /** The latest requests that have met a stale connection. They get new ones, so that a failure of their own shows. */
  private readonly stale = new Set<string>();

  /** Requests with the same `route` may share a connection. `open` makes one, and has it `track`ed. */
  async send(route: string, open: () => Promise<Socket>, request: Request): Promise<Response> {
    const keep = (socket: Socket, head: Head) => this.keep(route, socket, head);
    const name = `${route} ${request.target}`;
    const idle = this.idle.get(route)?.findLast(({ socket }) => !socket.destroyed);
    if (!idle || this.stale.has(name)) return exchange(await open(), request, keep);
    idle.take();
    try {
      return await exchange(idle.socket.ref(), request, keep);
    } catch (error) {
      if (!isCut(error)) throw error;
      this.stale.add(name);
      if (this.stale.size > MAX_STALE_REQUESTS) this.stale.delete(this.stale.values().next().value as string);
      throw new StaleConnection((error as Error).message);
    }
  }

  /** So that `close` ends it, and an error between requests does not end the process. */
  track(socket: Socket): void {
    this.all.add(socket);
    socket.on('error', () => {}).once('close', () => this.all.delete(socket));
  }

  close(): void {
    for (const socket of this.all) socket.destroy();
  }

  private keep(route: string, socket: Socket, { headers }: Head): void {
    const seconds = /timeout=(\d+)/.exec(headers.get('keep-alive')?.[0] ?? '')?.[1];
    const idleMs = seconds ? Math.min(MAX_IDLE_MS, Number(seconds) * 1000 - IDLE_MARGIN_MS) : IDLE_MS;
    if (idleMs <= 0) return void socket.destroy();
    const list = this.idle.get(route) ?? [];
    const take = () => {
      clearTimeout(timer);
      socket.off('data', drop).off('end', drop).off('close', drop);
      list.splice(list.indexOf(entry), 1);
      if (list.length === 0) this.idle.delete(route);
    };
    const drop = () => {
      take();
      socket.destroy();
    };
    const entry = { socket, take };
    const timer = setTimeout(drop, idleMs).unref();
    // Bytes that no request has asked for would be taken for the next request's answer.
    socket.on('data', drop).on('end', drop).on('close', drop).unref();
    list.push(entry);
    this.idle.set(route, list);
  }
}
