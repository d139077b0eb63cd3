import { PetrimeshError } from '../net/errors.js';
import type { Answer, Request } from '../partition/requests/requests.js';
import type { Member } from '../partition/stored/routing-table.js';
import type { Presence, Requests, Server } from '../runtime/backend.js';
import type { Network } from './network.js';
import type { SimProcess } from './sim-process.js';
import type { VirtualTime } from './virtual-time.js';

const TIMEOUT_MS = 3000;

interface Serving {
  readonly partition: string;
  readonly server: Server;
  readonly process: SimProcess;
}

/** As on NATS, every owner of the partition hears a request, a deposed one too, and the first answer counts. */
export class SimRequests implements Requests {
  private readonly servings = new Set<Serving>();

  constructor(
    private readonly time: VirtualTime,
    private readonly network: Network,
  ) {}

  ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>> {
    return this.call(partition, (server) => server.ask(request));
  }

  presence(partition: Member): Promise<Presence> {
    return this.call(partition, async (server) => server.presence());
  }

  serve(): never {
    throw new Error('Only a simulated process can serve');
  }

  serveFrom(process: SimProcess, { id }: Member, server: Server): () => void {
    const serving = { partition: id, server, process };
    this.servings.add(serving);
    return () => this.servings.delete(serving);
  }

  /** The processes that own the partition, or believe that they do. */
  ownersOf(partition: Member): SimProcess[] {
    return this.servingsOf(partition).map(({ process }) => process);
  }

  private servingsOf({ id }: Member): Serving[] {
    return [...this.servings].filter(({ partition }) => partition === id);
  }

  private call<T>(partition: Member, ask: (server: Server) => Promise<T>): Promise<T> {
    const { time, network } = this;
    return new Promise((resolve, reject) => {
      const down = () => reject(new PetrimeshError('unavailable', `Partition '${partition.name}' does not answer.`));
      const servings = this.servingsOf(partition);
      const timeout = time.after(servings.length > 0 ? TIMEOUT_MS : network.latency(), down);
      const relay =
        <V>(answer: (value: V) => void) =>
        (value: V) =>
          time.after(network.latency(), () => {
            timeout.cancel();
            answer(value);
          });
      for (const { process, server } of servings)
        process.after(network.latency(), () => ask(server).then(relay(resolve), relay(reject)));
    });
  }
}
