import { quoted } from '../../net/checks.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Answer, Request } from '../../partition/requests/requests.js';
import type { Member } from '../../partition/stored/routing-table.js';
import type { Deployment, Register, Streams } from '../../runtime/ports.js';

export interface Presence {
  readonly pid: number;
  readonly host: string;
  /** If the process is another partition's worker: that partition's name. */
  readonly caretaker?: string | undefined;
  /** The latest stored format that its release reads. 0.1.0 does not say. */
  readonly reads?: number;
  /** Why it cannot write to its store, if it cannot. */
  readonly trouble?: string | undefined;
}

/** Running nets, as a client reaches them: in this process, or over NATS. Whatever is down throws `unavailable`. */
export interface Mesh extends Omit<Register, 'leave'> {
  nets(): Promise<string[]>;
  ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>>;
  /** The process that owns the partition. */
  presence(partition: Member): Promise<Presence>;
  streams(partition: Member): Streams;
  /** With an id that no partition has had. */
  newMember(name: string, dedicated: boolean): Member;
}

export async function deploymentOf(mesh: Mesh, net: string): Promise<Deployment> {
  const deployment = await mesh.deployment(net);
  if (deployment) return deployment;
  const nets = await mesh.nets();
  if (!nets.includes(net)) throw notFound('net', net, nets);
  throw new PetrimeshError(
    'not-found',
    `Net '${net}' has no routing table. Start a worker for it; or if it has run before, rebuild the table with \`petrimesh repair\`.`,
  );
}

export function notFound(what: string, name: string, known: readonly string[]): PetrimeshError {
  return new PetrimeshError('not-found', `There is no ${what} '${name}'. Use one of: ${quoted(known)}.`);
}
