import { freePorts, ownNats, relayTo } from './nats.js';
import { range, scratch } from './scratch.js';

/** Three real NATS nodes that sync every write. Clients reach them only through relays, which can be cut. */
export async function natsCluster() {
  const [ports, routePorts] = [await freePorts(3), await freePorts(3)];
  const routes = routePorts.map((port) => `nats://127.0.0.1:${port}`);
  const folders = range(3).map(scratch);
  const start = (i) => {
    const cluster = { name: 'test', listen: `127.0.0.1:${routePorts[i]}`, routes, no_advertise: true };
    return ownNats({ server_name: `n${i}`, cluster }, { folder: folders[i], port: ports[i] });
  };
  const nodes = await Promise.all(range(3).map(start));
  const relays = await Promise.all(ports.map((port) => relayTo(port)));
  return {
    nodes,
    relays,
    url: relays.map(({ url }) => url).join(','),
    async restart(i) {
      await nodes[i].exited;
      nodes[i] = await start(i);
    },
  };
}
