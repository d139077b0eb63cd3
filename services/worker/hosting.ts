/** What it takes to run a partition in this process, on whichever store. */
import { randomBytes } from 'node:crypto';
import { nameInId } from '../../libs/net/compile.js';
import { isPetrimeshError, messageOf, PetrimeshError, stackOf } from '../../libs/net/errors.js';
import type { Limits } from '../../libs/net/limits.js';
import type { Model } from '../../libs/net/model.js';
import type { Mock } from '../../libs/net/scenario.js';
import { mockedEffects, realEffects } from '../../libs/runtime/effects/effects.js';
import { Owner, type OwnerOptions } from '../../libs/runtime/owner.js';
import { Retrier } from '../../libs/runtime/retrier.js';
import { systemClock } from './clock.js';
import type { Watchdog } from './watchdog.js';

/** A pino logger fits. */
export interface Log {
  bindings?(): Record<string, unknown>;
  debug?(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export interface Hosting {
  readonly model: Model;
  /** If given, they stand in for every effect. */
  readonly mocks?: readonly Mock[] | undefined;
  readonly limits: Limits;
  readonly log: Log;
  /** Only a command has one. A program that calls `run` keeps its own signals and threads. */
  readonly watchdog?: Watchdog | undefined;
}

/** Short enough for a standby to take over within a second. Effects that need longer are interrupted (S9). */
export const DEFAULT_GRACE_MS = 500;
const REPEAT_WARNING_MS = 10_000;

export function newId(): string {
  return randomBytes(8).toString('hex');
}

/** Waits for a store without end, and says so now and then. */
export function newRetrier(log: Log): Retrier {
  let warnedAt = -Infinity;
  return new Retrier(systemClock, (cause) => {
    if (performance.now() - warnedAt < REPEAT_WARNING_MS) return;
    warnedAt = performance.now();
    log.warn({}, `${cause.message} Trying again until it works.`);
  });
}

export function openOwner(
  { model, mocks, limits, log, watchdog }: Hosting,
  place: Pick<OwnerOptions, 'table' | 'self' | 'imports' | 'store' | 'post' | 'patience' | 'reached'>,
): Promise<Owner> {
  // A worker's logger names them already, but not for a partition that it takes care of.
  const where = log.bindings?.().partition === place.self.name ? {} : { net: model.name, partition: place.self.name };
  const warn = (message: string) => log.warn(where, message);
  return Owner.open({
    ...place,
    model,
    limits,
    random: Math.random,
    writerId: newId(),
    effects: mocks ? mockedEffects(model, mocks, systemClock, Math.random) : realEffects,
    setBusy: watchdog?.setBusy,
    onWarning: warn,
    // A mock has no signal to heed.
    onOverrun: mocks ? undefined : warn,
    onFailedEffect({ firing, transition, error: { kind, message }, thrown }) {
      const fields = { ...where, firing, transition, kind, stack: stackOf(thrown) };
      log.debug?.(fields, `The effect of '${transition}' failed: ${message}`);
    },
    onIncident({ incident: { id, transition, message }, thrown }) {
      const name = transition && nameInId(transition);
      log.error(
        {
          ...where,
          incident: `${place.self.id}-${id}`,
          firing: transition ? `${place.self.id}-${id}` : undefined,
          transition: name,
          stack: stackOf(thrown),
        },
        `Incident${name ? ` in '${name}'` : ''}: ${message}`,
      );
    },
  });
}

/** Opens what the net's effects need, and returns how to close it. */
export async function setUp({ model, mocks, log }: Hosting): Promise<() => Promise<void>> {
  const closers: (() => Promise<void>)[] = [];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) {
      try {
        await closer?.();
      } catch (error) {
        log.warn({}, `Closing what the setup of net '${model.name}' opened failed: ${messageOf(error)}`);
      }
    }
  };
  try {
    for (const setup of mocks ? [] : model.setups) closers.push(await setup());
    return close;
  } catch (error) {
    await close();
    if (isPetrimeshError(error)) throw error;
    throw new PetrimeshError('unavailable', `The setup of net '${model.name}' failed: ${messageOf(error)}`, {
      cause: error,
    });
  }
}
