/** Sorts NATS's failures into transient and permanent ones, and gives each its remedy. */
import { JetStreamApiCodes, JetStreamApiError } from '@nats-io/jetstream';
import { PermissionViolationError } from '@nats-io/transport-node';
import { messageOf, PetrimeshError } from '../../net/errors.js';

// JetStream's error codes.
export const NOT_CLUSTERED = 10010;
export const NAME_IN_USE = 10058;
const NO_PEERS = 10005;
const STORE_FAILED = 10077;
const MORE_STORAGE = 'Give JetStream more storage';
const REMEDIES: Readonly<Record<number, string>> = {
  10002: `${MORE_STORAGE} in this account`,
  10023: MORE_STORAGE,
  10027: 'Let the account have more streams: each partition needs four',
  10047: MORE_STORAGE,
  10074: 'Give --replicas 1',
  10122: "Lower the limit inboxBytes to the account's largest stream, or raise that",
};
const AFTER_FULL_DISK =
  'If its disk has been full, make room and then restart nats-server: until then it stores nothing more';

export function codeOf(error: unknown): number {
  return error instanceof JetStreamApiError ? error.code : 0;
}

/** Whether a fenced append or a compare-and-set found something else than it expected. */
export function isConflict(error: unknown): boolean {
  const code = codeOf(error);
  return (
    code === JetStreamApiCodes.StreamWrongLastSequence || code === JetStreamApiCodes.StreamWrongLastSequenceUnknown
  );
}

export function denial(address: string, { operation, subject }: PermissionViolationError): PetrimeshError {
  const act = operation === 'publish' ? 'publish to' : 'subscribe to';
  return new PetrimeshError(
    'forbidden',
    `NATS at ${address} does not let this user ${act} ${subject}. Give it the permissions that docs/nats.md lists.`,
  );
}

/** `hasServed` is whether any JetStream call has worked on this connection. */
export function explain(
  what: string,
  error: unknown,
  { address, clustered, hasServed }: { address: string; clustered: boolean; hasServed: boolean },
): PetrimeshError {
  // The client wraps some errors.
  const inner = (error as Error).cause ?? error;
  const code = codeOf(error);
  const message = messageOf(error);
  const failed = `NATS at ${address} cannot ${what} (${message})`;
  if (inner instanceof PermissionViolationError) return denial(address, inner);
  if (code === STORE_FAILED) {
    const raise = "the stream's max_bytes with `nats stream edit`";
    const atCap = /inbox/.test(what) ? `Start any worker that is down, or raise ${raise}` : `Raise ${raise}`;
    return new PetrimeshError('full', `${failed}. ${/maximum/.test(message) ? atCap : AFTER_FULL_DISK}.`);
  }
  // NO_PEERS is also given while nodes are starting, which is transient. Only the message tells the two apart.
  const remedy = code === NO_PEERS && /insufficient storage/.test(message) ? MORE_STORAGE : REMEDIES[code];
  if (remedy) return new PetrimeshError('full', `${failed}. ${remedy}.`);
  if (code === NO_PEERS)
    return new PetrimeshError('unavailable', `${failed}. Start the cluster's other nodes, or give fewer --replicas.`);
  // If JetStream has worked on this connection before, this code may only mean that the server is stopping.
  if (!hasServed && codeOf(inner) === JetStreamApiCodes.JetStreamNotEnabledForAccount)
    return new PetrimeshError('input', `${failed}. Enable JetStream for this account.`);
  // A cluster's node that has just restarted may not know of a stream yet.
  if (code === JetStreamApiCodes.StreamNotFound && !clustered)
    return new PetrimeshError('damaged', `${failed}. The stream has been deleted or lost. Restore it from a backup.`, {
      cause: error,
    });
  // A stream that has failed to write, for lack of room or at a damaged record, just stops answering writes.
  const hints = [
    'Check that it is up',
    ...(/^(append|add|write|create|trim)/.test(what) && !/closed|payload/i.test(message) ? [AFTER_FULL_DISK] : []),
    ...(/bucket/.test(what) && hasServed ? ['If the bucket is lost or damaged, use `petrimesh repair`'] : []),
  ];
  return new PetrimeshError('unavailable', `${failed}. ${hints.join('. ')}.`, { cause: error });
}
