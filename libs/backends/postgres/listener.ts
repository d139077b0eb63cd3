/**
 * One connection outside the pool, which listens for notifications. They are only hints: they carry no data, since any
 * role may listen and notify, and whoever watches a topic also polls.
 */
import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { configOf, type Database, digestOf, parsed } from './database.js';
import { explain } from './failures.js';

const RECONNECT_MS = 500;
const PROBE_MS = 2000;
/** Where no notification arrives, every watcher is called this often instead. */
const POLL_MS = 100;

/** Without a payload: something may have been missed. */
type Watcher = (payload?: string) => void;

export function channelOf(topic: string): string {
  return `petrimesh_${digestOf(topic)}`;
}

export class Listener {
  private readonly config: pg.ClientConfig;
  private readonly address: string;
  private readonly watchers = new Map<string, Set<Watcher>>();
  private client: pg.Client | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private polling: NodeJS.Timeout | undefined;
  private reconnecting: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(url: string, name: string) {
    this.config = configOf(url, name);
    const { host, port, database } = parsed(this.config);
    this.address = `${host}:${port}/${database}`;
  }

  /** Whether a notification that is sent through the pool arrives here. If not, it polls from now on. */
  async probe(database: Database): Promise<boolean> {
    const topic = randomBytes(8).toString('hex');
    const channel = channelOf(topic);
    let timer: NodeJS.Timeout | undefined;
    let heard = (_: boolean) => {};
    const answer = new Promise<boolean>((resolve) => {
      heard = resolve;
    });
    const unwatch = this.watch(topic, (payload) => payload !== undefined && heard(true));
    try {
      await this.query('listen', 'select');
      await database.query('notify', "select pg_notify($1, '')", [channel]);
      // After the socket has been read once more, in case the event loop was blocked meanwhile.
      timer = setTimeout(() => setImmediate(heard, false), PROBE_MS);
      if (await answer) return true;
    } finally {
      clearTimeout(timer);
      unwatch();
    }
    await this.queue;
    this.polling = setInterval(() => this.callAll(), POLL_MS).unref();
    return false;
  }

  /** Returns how to stop. */
  watch(topic: string, watcher: Watcher): () => void {
    const channel = channelOf(topic);
    const watchers = this.watchers.get(channel) ?? new Set();
    this.watchers.set(channel, watchers.add(watcher));
    if (watchers.size === 1) this.say(`listen ${channel}`, () => this.call(channel));
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      this.watchers.delete(channel);
      this.say(`unlisten ${channel}`);
    };
  }

  /** Statements run in order, and never wait for the pool, however busy that is. */
  query<Row = object>(what: string, text: string, values: unknown[] = []): Promise<Row[]> {
    const run = async () => {
      try {
        return (await (this.client ?? (await this.connect())).query(text, values)).rows;
      } catch (error) {
        this.drop(this.client);
        throw explain(what, error, this.address);
      }
    };
    const result = this.queue.then(run);
    this.queue = result.catch(() => {});
    return result;
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.polling);
    clearTimeout(this.reconnecting);
    this.drop(this.client);
  }

  /** A failure needs no retry, since a new connection listens to every channel. */
  private say(command: string, then = () => {}): void {
    if (!this.polling) this.query('listen', command).then(then, () => {});
  }

  private async connect(): Promise<pg.Client> {
    if (this.isClosed) throw new Error('the connection has been closed');
    const client = new pg.Client(this.config);
    this.client = client;
    client.on('error', () => this.drop(client));
    client.on('notification', ({ channel, payload = '' }) => this.call(channel, payload));
    await client.connect();
    if (!this.polling) await client.query(Array.from(this.watchers.keys(), (each) => `listen ${each};`).join(''));
    this.callAll();
    return client;
  }

  private drop(client: pg.Client | undefined): void {
    if (!client || client !== this.client) return;
    this.client = undefined;
    client.end().catch(() => {});
    clearTimeout(this.reconnecting);
    if (!this.isClosed) this.reconnecting = setTimeout(() => this.say('select'), RECONNECT_MS).unref();
  }

  private call(channel: string, payload?: string): void {
    for (const watcher of [...(this.watchers.get(channel) ?? [])]) watcher(payload);
  }

  private callAll(): void {
    for (const channel of [...this.watchers.keys()]) this.call(channel);
  }
}
