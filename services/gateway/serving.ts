/** Adds routes to fastify, each behind its access check. */
import type { FastifyBaseLogger, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { NetClient } from '../../libs/admin/client/net-client.js';
import { messageOf } from '../../libs/net/errors.js';
import type { Backend } from '../../libs/runtime/backend.js';
import { nameInSegment } from '../client/http.js';
import type { Access, Role } from './access.js';
import { sendProblem } from './problems.js';
import { checked, type Route } from './route.js';
import { StreamSlots, whenClosed } from './streams.js';

const STREAMS_AT_ONCE = 32;

/** The options that guard a route. They act before its body is read. */
export function guardFor(role: Role, access: Access, log: FastifyBaseLogger) {
  return {
    async onRequest(request: FastifyRequest, reply: FastifyReply) {
      const decision = access.authorize(request.headers, role);
      if (role === 'admin') {
        const { method, url, ip } = request;
        const caller = 'caller' in decision ? decision.caller : 'a caller who was refused';
        // Logged on close, even if the caller has gone, since the action may have taken effect all the same.
        reply.raw.on('close', () => {
          const status = reply.raw.headersSent ? reply.statusCode : 'no answer';
          log.info(
            { audit: { method, url, ip, caller, status } },
            `${method} ${url} by ${caller} from ${ip}: ${status}`,
          );
        });
      }
      if ('status' in decision) return sendProblem(reply, decision.status, decision.detail);
    },
  };
}

export function addRoutes(
  app: FastifyInstance,
  routes: readonly Route[],
  backend: Promise<Backend>,
  access: Access,
  log: FastifyBaseLogger,
): void {
  for (const route of routes) {
    const slots = new StreamSlots(route.atOnce ?? STREAMS_AT_ONCE);
    app.route<{ Params: Record<string, string> }>({
      method: route.method,
      url: `/v1/nets/:net${route.path}`,
      ...guardFor(route.role, access, log),
      async handler({ params: { net = '', name = '', id = '' }, query, body, headers }, reply) {
        const asked = {
          name: nameInSegment(name),
          id: nameInSegment(id),
          headers,
          signal() {
            const gone = new AbortController();
            void whenClosed(reply.raw).then(() => gone.abort());
            return gone.signal;
          },
          query: checked('query', route.query, query),
          body: checked('body', route.body, body),
        };
        const client = new NetClient(
          await backend,
          nameInSegment(net),
          route.role === 'read' ? undefined : access.callerOf(headers).caller,
        );
        if (!route.answers.includes('/')) return route.answer(client, asked);
        const stream = await slots.open(() => route.answer(client, asked) as AsyncGenerator<unknown>, reply.raw);
        stream.on('error', (error) => log.warn({}, `An answer was cut short: ${messageOf(error)}`));
        return reply.type(route.answers).send(stream);
      },
    });
  }
}
