/** Starts a gateway from a command's flags. */
import { createSecureContext } from 'node:tls';
import { messageOf, PetrimeshError } from '../../libs/net/errors.js';
import { type Gateway, type GatewayOptions, startGateway } from '../gateway/gateway.js';
import { mountedRoutes } from './applications.js';
import { readInput } from './files.js';
import type { ListenFlags } from './flags.js';

export async function listen(
  flags: ListenFlags,
  options: Pick<GatewayOptions, 'backend' | 'limits' | 'log' | 'checkReady'>,
): Promise<Gateway> {
  const { host, port, readToken, writeToken, adminToken, insecure } = flags;
  return startGateway({
    ...options,
    host,
    port,
    readToken,
    writeToken,
    adminToken,
    insecure,
    tls: tlsOf(flags),
    mounted: await mountedRoutes(),
  });
}

function tlsOf({ tlsCert, tlsKey }: ListenFlags): GatewayOptions['tls'] {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined)
    throw new PetrimeshError('input', 'Give both --tls-cert and --tls-key.');
  const tls = { cert: readInput(tlsCert), key: readInput(tlsKey) };
  try {
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw new PetrimeshError(
      'input',
      `--tls-cert and --tls-key must be a certificate and its key, as PEM (${messageOf(error)}).`,
    );
  }
}
