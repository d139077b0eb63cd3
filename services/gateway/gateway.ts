/** The HTTP API. It keeps no state and loads no net code, so any number can serve the same nets. */

import type { AddressInfo } from 'node:net';
import rateLimit from '@fastify/rate-limit';
import { type FastifyBaseLogger, fastify } from 'fastify';
import { messageOf, PetrimeshError } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import { fromJson, isDeeperThan, toJson } from '../../libs/net/tokens/json.js';
import type { Backend } from '../../libs/runtime/backend.js';
import { Access, type AccessOptions, isLoopback } from './access.js';
import { metricsOf } from './metrics.js';
import { netRoutes } from './net-routes.js';
import { addPages } from './pages.js';
import { refuseOnSocket, sendError, sendProblem } from './problems.js';
import type { RouteSet } from './route.js';
import { addRoutes, guardFor } from './serving.js';
import { tokenRoutes } from './token-routes.js';

export const OWN_ROUTES: RouteSet = {
  routes: [...netRoutes, ...tokenRoutes],
  answers: async () => (await import('./answers.js')).ANSWERS,
};

/** Levels of nesting that do not count as a token's: the body, its list of tokens, and the `$bytes` wrapper. */
const WRAPPING_DEPTH = 3;
const DEFAULT_PORT = 7400;
/** Names of 128 characters, each escaped as three bytes. */
const MAX_PARAMETER_LENGTH = 128 * 9;
const REQUEST_TIMEOUT_MS = 120_000;
const CLOSE_TIMEOUT_MS = 2000;
/** Routes check with zod. Loading fastify's own compilers would take a fifth of the start-up. */
const NO_COMPILER = () => () => {
  throw new Error('No route may have a JSON Schema');
};

export interface GatewayOptions extends AccessOptions {
  /** A promise, so that the port can be bound before any store is touched. Requests wait for it. */
  readonly backend: Promise<Backend>;
  readonly host: string;
  /** Without one: the default port if it is free, or else any. */
  readonly port?: number | undefined;
  /** As PEM. */
  readonly tls?: { readonly cert: Buffer; readonly key: Buffer } | undefined;
  readonly limits: Limits;
  readonly log: FastifyBaseLogger;
  /** Applications' routes. */
  readonly mounted?: readonly RouteSet[];
  /** A further check for `/readyz`, which otherwise only lists the nets. It throws the reason for not being ready. */
  readonly checkReady?: (backend: Backend) => Promise<void>;
}

export interface Gateway {
  readonly url: string;
  close(): Promise<void>;
}

export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { backend, host, port, limits, log, tls } = options;
  const access = new Access(options, host);
  const app = fastify({
    ...(tls && ({ https: tls } as object)),
    exposeHeadRoutes: false,
    loggerInstance: log.child({}, { level: log.level === 'debug' ? 'debug' : 'error' }),
    bodyLimit: limits.requestBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    routerOptions: { maxParamLength: MAX_PARAMETER_LENGTH },
    schemaController: { compilersFactory: { buildValidator: NO_COMPILER, buildSerializer: NO_COMPILER } },
    clientErrorHandler: refuseOnSocket,
    // Fastify's own 503 is not a problem document, and the routes work until the server has closed.
    return503OnClosing: false,
    frameworkErrors: (error, _, reply) => void sendError(reply, error, limits.requestBytes),
  });
  // JSON alone: a web page of another origin cannot send that without the browser asking first.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', { parseAs: 'buffer' }, async (_: unknown, body: Buffer) => {
    if (!isDeeperThan(body, limits.tokenDepth + WRAPPING_DEPTH)) return body.length === 0 ? undefined : fromJson(body);
    throw new PetrimeshError(
      'input',
      `The body is nested too deeply for the limit tokenDepth (${limits.tokenDepth}). Flatten it.`,
    );
  });
  await app.register(rateLimit, {
    global: false,
    max: limits.requestsPerSecond,
    timeWindow: 1000,
    allowList: ({ url }) => url === '/healthz' || url === '/readyz',
    errorResponseBuilder: () =>
      new PetrimeshError(
        'full',
        `This address has passed the limit requestsPerSecond (${limits.requestsPerSecond}). Try again later.`,
      ),
  });
  // Before authorization, so that guesses at a token count too.
  app.addHook('onRequest', app.rateLimit());
  app.addHook('onRequest', async (_, reply) => void reply.header('x-content-type-options', 'nosniff'));
  app.setReplySerializer(toJson);
  app.setErrorHandler((error, _, reply) => sendError(reply, error, limits.requestBytes));
  app.setNotFoundHandler((_, reply) => sendProblem(reply, 404, 'There is no such route. Start from GET /v1/nets.'));
  app.get('/healthz', async () => ({ status: 'up' }));
  app.get('/readyz', async () => {
    await (await backend).registry.nets();
    await options.checkReady?.(await backend);
    return { status: 'ready' };
  });
  const reading = guardFor('read', access, log);
  app.get('/v1/nets', reading, async ({ headers }) => ({
    nets: await (await backend).registry.nets(),
    role: access.callerOf(headers).role,
    hasTokens: access.hasTokens,
  }));
  app.get('/metrics', reading, async (_, reply) =>
    reply.type('text/plain; version=0.0.4; charset=utf-8').send(Buffer.from(await metricsOf(await backend))),
  );
  const sets = [OWN_ROUTES, ...(options.mounted ?? [])];
  let openApi: Promise<object> | undefined;
  app.get('/openapi.json', () => (openApi ??= import('./openapi.js').then(({ openApiOf }) => openApiOf(sets))));
  addPages(app);
  addRoutes(
    app,
    sets.flatMap(({ routes }) => routes),
    backend,
    access,
    log,
  );

  try {
    await app.listen({ host, port: port ?? DEFAULT_PORT }).catch((error) => {
      if (port !== undefined || error.code !== 'EADDRINUSE') throw error;
      return app.listen({ host, port: 0 });
    });
  } catch (error) {
    const inUse = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    throw new PetrimeshError(
      'input',
      inUse
        ? `Port ${port} on ${host} is in use. Stop what uses it, or choose another with --port.`
        : `Cannot listen on ${host} (${messageOf(error)}). Check --host and --port.`,
    );
  }
  const bound = app.server.address() as AddressInfo;
  if (!isLoopback(bound.address) && !access.hasTokens)
    log.warn({}, `Whoever can reach ${host} can read and change the nets`);
  else if (!isLoopback(bound.address) && !tls)
    log.warn({}, 'Without --tls-cert, access tokens cross the network as plain text');
  return {
    url: `${tls ? 'https' : 'http'}://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`,
    async close() {
      const timer = setTimeout(() => app.server.closeAllConnections(), CLOSE_TIMEOUT_MS);
      await app.close();
      clearTimeout(timer);
    },
  };
}
