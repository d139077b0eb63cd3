/** A net's own places and transitions as the arguments of a `NetClient`, for `run` and the test kit. */
import { checkOptions, quoted } from '../../net/checks.js';
import { type Duration, milliseconds } from '../../net/duration.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Model } from '../../net/model.js';
import type { Accepted, Field, Frozen, Place, Scalar, Timed } from '../../net/place.js';
import type { Transition } from '../../net/transition-types.js';
import type { TokenView } from '../../partition/requests/requests.js';
import type { IncidentView } from '../../partition/state/incidents.js';
import type { HistoryEntry, HistoryPage } from '../history/history.js';
import { MAX_CLAIM_MS } from './claims.js';
import type { MarkingSummary } from './marking-view.js';
import type { NetClient } from './net-client.js';
import { MAX_PER_PAGE } from './pages.js';
import type { Why } from './why.js';

export interface Claim<T> {
  readonly tokens: readonly Frozen<T>[];
  readonly until: Date;
  /** Removes the tokens for good. It throws a `conflict` if the claim has ended and one has been taken since. */
  confirm(): Promise<void>;
  release(): Promise<void>;
}

export interface TypedNet {
  /** Puts to one of the net's `inputs`: all or none. Resolves once they are durable. */
  put<T, Input = unknown>(
    place: Place<T, Input>,
    tokens: Iterable<NoInfer<Accepted<T, Input> | Timed<Accepted<T, Input>>>>,
    options?: { idempotencyKey?: string },
  ): Promise<void>;
  /** The values present in a place or archive, in order of arrival. */
  values<T>(place: Place<T>, options?: { key?: Scalar }): Promise<Frozen<T>[]>;
  /** Of one of the net's outputs. Undefined if no token is available. */
  claim<T>(place: Place<T>, options?: { key?: Scalar; count?: number; for?: Duration }): Promise<Claim<T> | undefined>;
  marking(): Promise<MarkingSummary>;
  why(transition: Transition, options?: { key?: Scalar; token?: string }): Promise<Why>;
  /** The oldest first. It throws if history is not on. */
  history(filter?: HistoryFilter): AsyncIterable<HistoryEntry>;
  /** The oldest 1,000. */
  incidents(): Promise<IncidentView[]>;
  /** Lets an incident's tokens be tried again, but for those whose ids are in `discard`. */
  release(incident: string, options?: { discard?: readonly string[] }): Promise<void>;
  pause(what?: { transition?: Transition; key?: Scalar }): Promise<void>;
  resume(what?: { transition?: Transition; key?: Scalar }): Promise<void>;
}

export interface HistoryFilter {
  /** Entries that took or put a token of this key, one with these values, or one with this value in any field. */
  key?: Scalar;
  where?: Readonly<Record<string, Scalar | null>>;
  value?: Scalar;
  /** The entry of this id, as in a token's `madeBy`. */
  firing?: string;
  /** The entries that took what the entry of this id put. */
  causedBy?: string;
  /** Also failed tries, outside puts and operators' actions. */
  all?: boolean;
}

export async function* everyEntry(
  filter: HistoryFilter,
  pageAt: (cursor: string | undefined) => Promise<HistoryPage>,
): AsyncGenerator<HistoryEntry> {
  checkOptions('history()', filter, ['key', 'where', 'value', 'firing', 'causedBy', 'all']);
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const { entries, next, notKept }: HistoryPage = await pageAt(cursor);
    if (cursor === undefined && entries.length === 0 && next === null && notKept.length > 0)
      throw new PetrimeshError(
        'input',
        `Partitions ${quoted(notKept)} keep no history. Run them with history on, such as --history 7d.`,
      );
    yield* entries;
    cursor = next;
  }
}

export function nameOf({ transitions }: Model, transition: Transition): string {
  return transitions.find(({ definition }) => (definition as unknown) === transition)?.name ?? transition?.name;
}

/** `drive` is given every call's promise. In virtual time it must make the time pass that the call needs. */
export function typedNet(
  client: NetClient,
  model: Model,
  drive = <T>(call: Promise<T>) => call,
  activeTrace?: () => string | undefined,
): TypedNet {
  const pausing =
    (paused: boolean): TypedNet['pause'] =>
    async ({ transition, key } = {}) =>
      void (await drive(client.setPaused({ transition: transition && nameOf(model, transition), key }, paused)));
  const all = async <T>(place: Place<T>, key: Scalar | undefined) => {
    const values: Frozen<T>[] = [];
    for await (const token of client.tokens(model.placeOf(place).name, key))
      values.push((token as TokenView<Frozen<T>>).value);
    return values;
  };
  return {
    async put(place, puts, { idempotencyKey: key } = {}) {
      if (typeof puts?.[Symbol.iterator] !== 'function')
        throw new PetrimeshError('input', 'put() needs a list of tokens.');
      await drive(
        client.put(
          model.placeOf(place).name,
          Array.from(puts),
          key === undefined ? undefined : { key },
          activeTrace?.(),
        ),
      );
    },
    values: async (place, { key } = {}) => drive(all(place, key)),
    async claim<T>(place: Place<T>, { key, count = 1, for: time = '30s' }: Parameters<TypedNet['claim']>[1] = {}) {
      const { name } = model.placeOf(place);
      const ms = milliseconds(time);
      if (!(Number.isInteger(count) && count >= 1 && count <= MAX_PER_PAGE && ms > 0 && ms <= MAX_CLAIM_MS))
        throw new PetrimeshError(
          'input',
          `A claim is for 1 to ${MAX_PER_PAGE} tokens, and for more than 0 and at most 1d.`,
        );
      const { id, tokens, until } = await drive(client.claim(name, { key, count, ms }));
      if (id === null || until === null) return undefined;
      return {
        tokens: tokens as Frozen<T>[],
        until: new Date(until),
        confirm: () => drive(client.settle(name, id, 'confirmation')),
        release: () => drive(client.settle(name, id, 'release')),
      };
    },
    marking: () => drive(client.marking()),
    why: (transition, { key, token } = {}) => drive(client.why(nameOf(model, transition), key, token)),
    history: (filter = {}) =>
      everyEntry(filter, (cursor) =>
        drive(client.history({ ...filter, where: Object.entries(filter.where ?? {}), cursor })),
      ),
    incidents: async () => (await drive(client.incidents(1000))).incidents,
    release: (incident, { discard } = {}) => drive(client.release(incident, discard)),
    pause: pausing(true),
    resume: pausing(false),
  };
}

/** The options of `request`, in `run` and in the client. */
export interface Replying<T, R> {
  reply: Place<R>;
  /** The fields in which the reply equals the request. They also identify the request, so that asking again puts nothing. */
  on: (Field<T> & Field<R>) | readonly (Field<T> & Field<R>)[];
  /** By default a minute. */
  timeout?: Duration;
  idempotencyKey?: string;
}
