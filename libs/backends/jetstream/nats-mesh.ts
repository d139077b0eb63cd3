import { setTimeout as sleep } from 'node:timers/promises';
import type { Mesh, Presence } from '../../admin/client/mesh.js';
import { checkEach, refusal } from '../../net/colour.js';
import { nameInId } from '../../net/compile.js';
import { isPetrimeshError, PetrimeshError, unlessDown } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import { Copier, revive } from '../../net/plain.js';
import {
  type Answer,
  ELSEWHERE,
  type PauseRequest,
  type PutRequest,
  type Request,
} from '../../partition/requests/requests.js';
import type { Member, RoutingTable } from '../../partition/stored/routing-table.js';
import type { Deployment, Remains, Streams } from '../../runtime/ports.js';
import type { Nats } from './connection.js';
import { natsStore, newMember, subjects } from './layout.js';
import { Registry } from './registry.js';
import { Caller, NoAnswer } from './requests.js';

const READ_TIMEOUT_MS = 3000;
/** A put waits out a fail-over before its caller is told to try again. */
const PUT_PATIENCE_MS = 20_000;
const PUT_TIMEOUT_MS = 5000;
const PUT_RETRY_MS = 200;

/** What a worker answers: its partition's requests, and who it is. */
export type WorkerRequest = Request | { readonly is: 'presence' };

/** Every net on one NATS. It keeps no state of its own. */
export class NatsMesh implements Mesh {
  readonly registry: Registry;
  readonly newMember = newMember;
  private readonly caller: Caller;

  constructor(
    private readonly nats: Nats,
    private readonly limits: Limits,
  ) {
    this.registry = new Registry(nats);
    this.caller = new Caller(nats);
  }

  nets(): Promise<string[]> {
    return this.registry.nets();
  }

  deployment(net: string): Promise<Deployment | undefined> {
    return this.registry.deployment(net);
  }

  change(net: string, edit: (table: RoutingTable) => RoutingTable): Promise<RoutingTable> {
    return this.registry.change(net, edit);
  }

  remains(partition: string): Promise<Remains | undefined> {
    return this.registry.remains(partition);
  }

  async ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>> {
    if (request.is === 'put') this.checkPlain(request);
    const writes = request.is === 'put' || request.is === 'pause';
    return revive(
      await (writes ? this.insist(partition, request) : this.call(partition, request, READ_TIMEOUT_MS)),
    ) as Answer<R>;
  }

  presence(partition: Member): Promise<Presence> {
    return this.call(partition, { is: 'presence' }, READ_TIMEOUT_MS);
  }

  /** Whether the worker with this id is connected, whatever it is doing. */
  async isConnected(worker: string): Promise<boolean> {
    return (await unlessDown(this.caller.call(subjects.worker(worker), {}, READ_TIMEOUT_MS, 'A worker'))) !== undefined;
  }

  /** False only if NATS says that it is not. */
  mayBeConnected(worker: string): Promise<boolean> {
    return this.caller.call(subjects.worker(worker), {}, READ_TIMEOUT_MS, 'A worker').then(
      () => true,
      (error) => !(error instanceof NoAnswer) || error.timedOut,
    );
  }

  streams(partition: Member): Streams {
    return natsStore(this.nats, partition.id);
  }

  /** Encoding would quietly change what is not plain data, before the worker could refuse it. */
  private checkPlain(request: PutRequest): void {
    const copier = new Copier(this.limits);
    checkEach(request.tokens, (token) => {
      try {
        copier.copy(token);
      } catch (error) {
        throw refusal(nameInId(request.place), error);
      }
    });
  }

  private async insist(partition: Member, request: PutRequest | PauseRequest): Promise<unknown> {
    const deadline = performance.now() + PUT_PATIENCE_MS;
    for (let unanswered = false; ; unanswered = true) {
      try {
        return await this.call(partition, request, PUT_TIMEOUT_MS);
      } catch (error) {
        // After a try that went unanswered, a refusal no longer means that nothing was put.
        if (!isPetrimeshError(error, 'unavailable') && !(unanswered && isPetrimeshError(error, 'full'))) throw error;
        const repeatable = request.is === 'pause' || request.idempotency;
        if (!repeatable || performance.now() > deadline || this.nats.connection.isClosed())
          throw unconfirmed(partition, request, error);
        const now = await unlessDown(this.deployment(request.net ?? ''));
        // A partition that has been removed will never answer. Any other says so itself.
        if (now?.table.retired.some(({ id }) => id === partition.id)) return ELSEWHERE;
        await sleep(PUT_RETRY_MS);
      }
    }
  }

  private call<T>(partition: Member, request: WorkerRequest, timeoutMs: number): Promise<T> {
    return this.caller.call(subjects.requests(partition.id), request, timeoutMs, `Partition '${partition.name}'`);
  }
}

function unconfirmed({ name }: Member, { is }: PutRequest | PauseRequest, last: PetrimeshError): PetrimeshError {
  const [others, remedy] =
    is === 'put'
      ? ['one that owns some of the tokens', 'It may still land. Send it again with the same idempotency key']
      : ['another', 'It may still take effect. Send it again'];
  // An answer names the cause better than silence does.
  if (last.code === 'unavailable' && !(last instanceof NoAnswer))
    return new PetrimeshError(
      'unavailable',
      `The ${is} is not confirmed. ${last.message}${last.message.includes('idempotency key') ? '' : ` ${remedy}.`}`,
    );
  return new PetrimeshError(
    'unavailable',
    `The ${is} is not confirmed: partition '${name}', or ${others}, does not answer or is waiting for keys that move. ${remedy}.`,
  );
}
