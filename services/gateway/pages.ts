/** The dashboard's own files. They hold no data, so they need no token. */
import { readdirSync, readFileSync } from 'node:fs';
import { extname, sep } from 'node:path';
import type { FastifyInstance } from 'fastify';

const FOLDER = new URL('dashboard/', import.meta.url);
const TYPES: Readonly<Record<string, string>> = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript' };
const POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

export function addPages(app: FastifyInstance): void {
  for (const path of readdirSync(FOLDER, { recursive: true, encoding: 'utf8' })) {
    const name = path.replaceAll(sep, '/');
    const type = TYPES[extname(name)];
    if (!type) continue;
    const headers = {
      'content-type': `${type}; charset=utf-8`,
      'content-security-policy': POLICY,
      'cache-control': 'no-cache',
    };
    app.get(name === 'index.html' ? '/' : `/dashboard/${name}`, (_, reply) =>
      reply.headers(headers).send(readFileSync(new URL(name, FOLDER))),
    );
  }
}
