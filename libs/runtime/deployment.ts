import { notFound } from '../net/checks.js';
import { PetrimeshError } from '../net/errors.js';
import type { Backend, Deployment } from './backend.js';

export async function deploymentOf(backend: Backend, net: string): Promise<Deployment> {
  const deployment = await backend.registry.deployment(net);
  if (deployment) return deployment;
  const nets = await backend.registry.nets();
  if (!nets.includes(net)) throw notFound('net', net, nets);
  throw new PetrimeshError(
    'not-found',
    `Net '${net}' has no routing table. Start a worker for it; or if it has run before, rebuild the table with \`petrimesh repair\`.`,
  );
}
