/** Opens NATS or PostgreSQL. Only the client of the one that is named is loaded. */
import type { NatsOptions } from '../../libs/backends/jetstream/connection.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import type { SharedBackend } from '../../libs/runtime/shared-backend.js';

export interface StoreOptions extends NatsOptions {
  readonly nats?: string | undefined;
  readonly postgres?: string | undefined;
  readonly postgresListen?: string | undefined;
  readonly replicas?: number | undefined;
}

export function namesStore({ nats, postgres }: StoreOptions): boolean {
  return nats !== undefined || postgres !== undefined;
}

export function checkNamesStore(options: StoreOptions): void {
  if (!namesStore(options))
    throw new PetrimeshError('input', 'Give --nats or --postgres, or set PETRIMESH_NATS or PETRIMESH_POSTGRES.');
}

const postgresClient = () => import('../../libs/backends/postgres/postgres-backend.js');
const natsClient = () =>
  Promise.all([
    import('../../libs/backends/jetstream/connection.js'),
    import('../../libs/backends/jetstream/jetstream-backend.js'),
  ]);

/** Makes a later `openShared` quick. */
export function loadClientOf({ postgres }: StoreOptions): void {
  void (postgres === undefined ? natsClient() : postgresClient());
}

/** `name` is what the server shows for the connection. */
export async function openShared(
  options: StoreOptions,
  name: string,
  limits: Limits,
  warn?: (warning: string) => void,
): Promise<SharedBackend> {
  const { nats, postgres, replicas } = options;
  checkNamesStore(options);
  if (postgres !== undefined) {
    const { PostgresBackend } = await postgresClient();
    return PostgresBackend.connect({ ...options, postgres }, name, limits, warn);
  }
  const [{ Nats }, { JetStreamBackend }] = await natsClient();
  return new JetStreamBackend(await Nats.connect(nats as string, name, options, warn), limits, replicas);
}
