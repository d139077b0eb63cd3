/** The crawler's Fetcher without its net, and servers on loopback for it. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { Fetcher } from '../../../services/scraper/fetching/fetcher.js';
import { HttpClient } from '../../../services/scraper/fetching/http-client.js';
import { ProxySlot } from '../../../services/scraper/net/colours.js';
import { Scope } from '../../../services/scraper/reading/scope.js';
import { Settings } from '../../../services/scraper/settings.js';

export function fetcher(given = {}, proxy = { address: 'direct' }) {
  const settings = Settings.parse({ allowPrivate: true, ...given });
  const http = new HttpClient(settings);
  onTestFinished(() => http.close());
  const inner = new Fetcher(settings, http, new Scope(settings));
  const page = { kind: 'page', depth: 1, redirects: 0, attempt: 0, allowedUntil: Infinity };
  return (url, target = {}, signal = AbortSignal.timeout(60_000)) =>
    inner.fetch({ ...page, url, ...target }, ProxySlot.parse(proxy), signal);
}

/** The body, or why there is none. */
export const textOf = ({ answer, reason }) => (answer ? Buffer.from(answer.body).toString() : reason);

/** Returns its host and port. */
export async function tcpServer(listener) {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket.on('error', () => {}));
    listener(socket);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

/** A SOCKS 5 server (RFC 1928 and 1929) that resolves every name to loopback. `reply` other than 0 refuses. */
export function socksServer({ login, asked = [], reply = 0 } = {}) {
  return tcpServer(async (socket) => {
    const next = () => new Promise((resolve) => socket.once('data', resolve));
    await next();
    socket.write(Buffer.of(5, login ? 2 : 0));
    if (login) {
      const sent = await next();
      const given = `${sent.subarray(2, 2 + sent[1])}:${sent.subarray(3 + sent[1])}`;
      if (given !== login) return socket.end(Buffer.of(1, 1));
      socket.write(Buffer.of(1, 0));
    }
    const request = await next();
    asked.push(request[3] === 3 ? String(request.subarray(5, -2)) : request.subarray(4, -2).join('.'));
    socket.write(Buffer.of(5, reply, 0, 1, 0, 0, 0, 0, 0, 0));
    if (reply !== 0) return socket.end();
    const site = connect(request.readUInt16BE(request.length - 2), '127.0.0.1').on('error', () => socket.destroy());
    socket
      .on('close', () => site.destroy())
      .pipe(site)
      .pipe(socket);
  });
}
