import { PetrimeshError } from '../../net/errors.js';
import type { Answer, Request } from '../../partition/requests/requests.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Presence, Requests, Server } from '../../runtime/backend.js';

/** Requests to owners in this process are plain calls. */
export class MemoryRequests implements Requests {
  private readonly servers = new Map<string, Server>();

  async ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>> {
    return this.serverOf(partition).ask(request);
  }

  async presence(partition: Member): Promise<Presence> {
    return this.serverOf(partition).presence();
  }

  serve({ id }: Member, server: Server): () => void {
    this.servers.set(id, server);
    return () => this.servers.get(id) === server && this.servers.delete(id);
  }

  private serverOf({ id, name }: Member): Server {
    const server = this.servers.get(id);
    if (server) return server;
    throw new PetrimeshError('unavailable', `Partition '${name}' does not answer. Check that its worker is up.`);
  }
}
