/** A worker's probes. `/healthz` asks nothing of the store, or an outage there would get every worker killed. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { messageOf, PetrimeshError } from '../../libs/net/errors.js';

/** `readiness` gives the worker's state, or throws the reason why it is not ready. */
export async function serveProbes(host: string, port: number, readiness: () => Promise<string>): Promise<Server> {
  const server = createServer(({ url }, response) => {
    const answer = (code: number, status: string) =>
      void response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify({ status }));
    if (url === '/healthz') return answer(200, 'up');
    if (url !== '/readyz') return answer(404, 'There are /healthz and /readyz.');
    readiness().then(
      (status) => answer(200, status),
      (error) => answer(503, messageOf(error)),
    );
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new PetrimeshError('input', `Cannot serve probes (${messageOf(error)}). Check --host and --health-port.`);
  });
  return server;
}
