import { PetrimeshError } from '../net/errors.js';
import type { Answer, Request } from '../partition/requests/requests.js';
import { LATEST_FORMAT } from '../partition/stored/records.js';
import type { Presence, Server } from './backend.js';
import type { Owner } from './owner.js';

/** Answers outside callers for an owner. While the store fails they are told the cause, and do not wait for it to recover. */
export class OwnerServer implements Server {
  /** How to refuse each caller that waits. */
  private readonly waiting = new Map<(error: Error) => void, Request>();

  constructor(
    private readonly owner: Owner,
    private readonly process: Presence,
  ) {
    owner.onTrouble = () => this.refuseWaiting();
  }

  presence(): Presence {
    return {
      ...this.process,
      reads: LATEST_FORMAT,
      trouble: this.owner.store.troubleWith('log', 'snapshots', 'archive') ?? this.owner.store.diskTrouble,
    };
  }

  ask<R extends Request>(request: R): Promise<Answer<R>> {
    return new Promise((resolve, reject) => {
      const refusal = this.refusalOf(request);
      if (refusal) return reject(refusal);
      this.waiting.set(reject, request);
      void this.owner
        .ask(request)
        .then(resolve, reject)
        .finally(() => this.waiting.delete(reject));
    });
  }

  private refuseWaiting(): void {
    for (const [reject, request] of this.waiting) {
      const refusal = this.refusalOf(request);
      if (refusal && this.waiting.delete(reject)) reject(refusal);
    }
  }

  private refusalOf({ is }: Request): PetrimeshError | undefined {
    const { store, self } = this.owner;
    const trouble = is === 'flush' || is === 'history' ? store.troubleWith('log', 'archive') : store.troubleWith('log');
    if (!trouble) return undefined;
    const ofPut = is === 'put' ? ' The put may still land: send it again with the same idempotency key.' : '';
    return new PetrimeshError('unavailable', `Partition '${self.name}' cannot write to its store. ${trouble}${ofPut}`);
  }
}
