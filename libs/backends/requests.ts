import { setTimeout as sleep } from 'node:timers/promises';
import { nameInId } from '../net/compile/compile.js';
import { isPetrimeshError, PetrimeshError, unlessDown } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import { checkEach, refusal } from '../net/tokens/colour.js';
import { Copier, revive } from '../net/tokens/plain.js';
import {
  type Answer,
  ELSEWHERE,
  type PauseRequest,
  type PutRequest,
  type Request,
} from '../partition/requests/requests.js';
import type { Member } from '../partition/stored/routing-table.js';
import type { Presence, Registry, Requests, Server } from '../runtime/backend.js';
import { type Calls, NoAnswer } from './calls.js';

export const READ_TIMEOUT_MS = 3000;
/** A put is retried for long enough to outlast a takeover, before its caller is told to try again. */
const PUT_DEADLINE_MS = 20_000;
const PUT_TIMEOUT_MS = 5000;
const PUT_RETRY_MS = 200;

/** What a worker answers: its partition's requests, and who it is. */
type WorkerRequest = Request | { readonly is: 'presence' };

/** Requests to owners in other processes. */
export class RemoteRequests implements Requests {
  /** `nameOf` gives the name that a partition's owner answers to. */
  constructor(
    private readonly calls: Calls,
    private readonly nameOf: (partition: string) => string,
    private readonly registry: Registry,
    private readonly limits: Limits,
  ) {}

  serve(partition: Member, server: Server, failed: (error: Error) => void): () => void {
    const answer = async (request: WorkerRequest) =>
      request.is === 'presence' ? server.presence() : server.ask(request);
    return this.calls.serve(this.nameOf(partition.id), answer, failed);
  }

  async ask<R extends Request>(partition: Member, request: R): Promise<Answer<R>> {
    if (request.is === 'put') this.checkPlain(request);
    const writes = request.is === 'put' || request.is === 'pause';
    return revive(
      await (writes ? this.callUntilConfirmed(partition, request) : this.call(partition, request, READ_TIMEOUT_MS)),
    ) as Answer<R>;
  }

  presence(partition: Member): Promise<Presence> {
    return this.call(partition, { is: 'presence' }, READ_TIMEOUT_MS);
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

  private async callUntilConfirmed(partition: Member, request: PutRequest | PauseRequest): Promise<unknown> {
    const deadline = performance.now() + PUT_DEADLINE_MS;
    for (let unanswered = false; ; unanswered = true) {
      try {
        return await this.call(partition, request, PUT_TIMEOUT_MS);
      } catch (error) {
        // After a try that went unanswered, a refusal no longer means that nothing was put.
        if (!isPetrimeshError(error, 'unavailable') && !(unanswered && isPetrimeshError(error, 'full'))) throw error;
        const repeatable = request.is === 'pause' || request.idempotency;
        if (!repeatable || performance.now() > deadline || this.calls.isClosed)
          throw unconfirmed(partition, request, error);
        const now = await unlessDown(this.registry.deployment(request.net ?? ''));
        // A removed partition will never answer. One that has only lost the key answers `elsewhere` itself.
        if (now?.table.retired.some(({ id }) => id === partition.id)) return ELSEWHERE;
        await sleep(PUT_RETRY_MS);
      }
    }
  }

  private call<T>(partition: Member, request: WorkerRequest, timeoutMs: number): Promise<T> {
    return this.calls.call(this.nameOf(partition.id), request, timeoutMs, `Partition '${partition.name}'`);
  }
}

function unconfirmed({ name }: Member, { is }: PutRequest | PauseRequest, last: PetrimeshError): PetrimeshError {
  const others = is === 'put' ? 'one that owns some of the tokens' : 'another';
  const remedy =
    is === 'put'
      ? 'It may still land. Send it again with the same idempotency key'
      : 'It may still take effect. Send it again';
  // If the partition did answer, its error names the cause better than the general text below.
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
