import { PetrimeshError } from './errors.js';

const MiB = 2 ** 20;

/** Every limit that can be set. `docs/operations.md` says what happens past each. */
export const DEFAULT_LIMITS = Object.freeze({
  tokenBytes: 16 * MiB,
  tokenDepth: 64,
  tokensPerFiring: 100_000,
  firingBytes: 64 * MiB,
  subsetsPerSearch: 1_000_000,
  requestBytes: 32 * MiB,
  requestsPerSecond: 2000,
  tokensPerPut: 100_000,
  idempotencyKeys: 1_000_000_000,
  idempotencyMs: 86_400_000,
  runningEffects: 100_000,
  crashesPerFiring: 4,
  /** Unlimited by default here. A worker sets its own default from the size of its heap and of its container. */
  memoryBytes: Number.MAX_SAFE_INTEGER,
  diskCacheBytes: 32 * MiB,
  scanTokens: 10_000_000,
  /** 0 keeps no history. */
  historyMs: 0,
  historyTokenBytes: 2048,
  batchBytes: 8 * MiB,
  snapshotBytes: 16 * MiB,
  outboxBytes: 16 * MiB,
  inboxBytes: 256 * MiB,
  /** Only for a NATS account that requires a size for every stream. If it is not set, a share of the account's storage is used. */
  storeBytes: Number.MAX_SAFE_INTEGER,
  loanStayMs: 200,
  loansInFlight: 256,
  moveGraceMs: 5000,
  moveChunkBytes: MiB / 4,
  asideBytes: 64 * MiB,
});

export type Limits = { readonly [Name in keyof typeof DEFAULT_LIMITS]: number };

export function limitsWith(changes: Partial<Limits> = {}): Limits {
  for (const [name, value] of Object.entries(changes)) {
    if (!Object.hasOwn(DEFAULT_LIMITS, name)) {
      const known = Object.keys(DEFAULT_LIMITS).join(', ');
      throw new PetrimeshError('input', `There is no limit '${name}'. The limits are: ${known}.`);
    }
    if (!Number.isSafeInteger(value) || value < (name === 'historyMs' ? 0 : 1)) {
      throw new PetrimeshError('input', `The limit '${name}' must be a whole number above 0, not ${value}.`);
    }
  }
  return { ...DEFAULT_LIMITS, ...changes };
}
