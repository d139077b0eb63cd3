/** `petrimesh/client`: a running net over HTTP, typed by its own places. */

import type { Claim as ClaimView } from '../../libs/admin/client/claims.js';
import type { MarkingSummary } from '../../libs/admin/client/marking-view.js';
import type { Page } from '../../libs/admin/client/pages.js';
import {
  type Claim,
  everyEntry,
  type HistoryFilter,
  nameOf,
  type Replying,
} from '../../libs/admin/client/typed-net.js';
import { noReply } from '../../libs/admin/client/waiting.js';
import type { Why } from '../../libs/admin/client/why.js';
import type { HistoryEntry } from '../../libs/admin/history/history.js';
import { checkOptions } from '../../libs/net/checks.js';
import { type Duration, milliseconds } from '../../libs/net/duration.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import { modelOf, type Net } from '../../libs/net/net.js';
import type { Accepted, Field, Frozen, Place, Scalar } from '../../libs/net/place.js';
import { checkSurvivesJson } from '../../libs/net/tokens/json.js';
import type { Transition } from '../../libs/net/transition-types.js';
import type { FiringView, TokenView } from '../../libs/partition/requests/requests.js';
import type { IncidentView } from '../../libs/partition/state/incidents.js';
import { Http, MAX_WAIT_MS, type Method, queryOf, segment } from './http.js';

export type { Claim, FiringView, HistoryEntry, HistoryFilter, IncidentView, MarkingSummary, TokenView, Why };

export interface Filter<T> {
  key?: Scalar;
  where?: { [F in Field<T>]?: T[F] };
  /** If no token matches, it waits for one for so long: four minutes at most. */
  wait?: Duration;
}

export interface RemoteNet {
  /** All or none. After an error that is `unavailable`, send it again with the same key. */
  put<T, Input = unknown>(
    place: Place<T, Input>,
    tokens: Iterable<NoInfer<Accepted<T, Input>>>,
    options?: { idempotencyKey?: string; traceparent?: string },
  ): Promise<void>;
  /** It throws rather than leave out a partition. */
  tokens<T>(place: Place<T>, filter?: Filter<NoInfer<T>>): AsyncIterable<TokenView<Frozen<T>>>;
  values<T>(place: Place<T>, filter?: Filter<NoInfer<T>>): Promise<Frozen<T>[]>;
  /** Puts a token to an input, and resolves to its reply. It throws an `unavailable` if none comes in time, and is safe to repeat. */
  request<T, Input, R>(
    input: Place<T, Input>,
    token: NoInfer<Accepted<T, Input>>,
    options: Replying<NoInfer<T>, R>,
  ): Promise<Frozen<R>>;
  /** Of one of the net's outputs. Undefined if no token is available. */
  claim<T>(place: Place<T>, options?: { key?: Scalar; count?: number; for?: Duration }): Promise<Claim<T> | undefined>;
  marking(): Promise<MarkingSummary>;
  why(transition: Transition, options?: { key?: Scalar; token?: string }): Promise<Why>;
  /** The oldest first. It throws if history is not on. */
  history(filter?: HistoryFilter): AsyncIterable<HistoryEntry>;
  firings(): Promise<{ firings: FiringView[]; missing: string[] }>;
  cancel(firing: string): Promise<void>;
  incidents(): Promise<{ incidents: IncidentView[]; missing: string[] }>;
  release(incident: string, options?: { discard?: readonly string[] }): Promise<void>;
  pause(what?: { transition?: Transition; key?: Scalar }): Promise<void>;
  resume(what?: { transition?: Transition; key?: Scalar }): Promise<void>;
}

export function connect(net: Net, options: { url?: string; token?: string } = {}): RemoteNet {
  checkOptions('connect()', options, ['url', 'token']);
  const model = modelOf(net);
  const http = new Http(options.url ?? 'http://127.0.0.1:7400', options.token);
  const call = <T>(method: Method, path: string, body?: unknown, headers?: Record<string, string>, waitMs = 0) =>
    http.call<T>(method, `/v1/nets/${segment(model.name)}${path}`, body, headers, waitMs);
  const pathOf = (place: Place<unknown>) => `/places/${segment(model.placeOf(place).name)}`;
  const about = ({ transition, key, token }: { transition?: Transition; key?: Scalar; token?: string } = {}) => {
    return queryOf({ transition: transition && nameOf(model, transition), key: JSON.stringify(key), token });
  };

  async function* tokens<T>(place: Place<T>, { key, where = {}, wait }: Filter<T> = {}) {
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const waitMs = wait === undefined || cursor !== undefined ? undefined : milliseconds(wait);
      const query = queryOf({
        key: JSON.stringify(key),
        where: conditionsOf(where),
        limit: 1000,
        cursor,
        wait: waitMs && `${waitMs}ms`,
      });
      const page: Page = await call('GET', `${pathOf(place)}/tokens${query}`, undefined, {}, waitMs);
      if (page.missing.length > 0)
        throw new PetrimeshError(
          'unavailable',
          `Partitions ${page.missing.join(', ')} do not answer. Start their workers.`,
        );
      yield* page.tokens as readonly TokenView<Frozen<T>>[];
      cursor = page.next;
    }
  }

  return {
    async put(place, values, { idempotencyKey: key, traceparent } = {}) {
      const tokens = [...values];
      checkSurvivesJson(tokens);
      await call(
        'POST',
        `${pathOf(place)}/tokens`,
        { tokens },
        { ...(key !== undefined && { 'idempotency-key': key }), ...(traceparent && { traceparent }) },
      );
    },
    tokens,
    async values(place, filter) {
      const values = [];
      for await (const { value } of tokens(place, filter)) values.push(value);
      return values;
    },
    async request(input, token, options) {
      checkOptions('request()', options, ['reply', 'on', 'timeout', 'idempotencyKey']);
      checkSurvivesJson([token]);
      const { reply, on = [], timeout = '1m', idempotencyKey: key } = options;
      const headers: Record<string, string> = key === undefined ? {} : { 'idempotency-key': key };
      const body = { token, reply: model.placeOf(reply).name, on: [on].flat() };
      let leftMs = milliseconds(timeout);
      do {
        const ms = Math.min(leftMs, MAX_WAIT_MS);
        const began = performance.now();
        const answer = await call<{ reply: never }>(
          'POST',
          `${pathOf(input)}/requests`,
          { ...body, wait: `${Math.ceil(ms)}ms` },
          headers,
          ms,
        );
        if (answer.reply) return answer.reply;
        leftMs -= performance.now() - began;
      } while (leftMs >= 1);
      throw noReply(milliseconds(timeout));
    },
    async claim<T>(place: Place<T>, { for: time = '30s', ...rest }: { for?: Duration } = {}) {
      const path = `${pathOf(place)}/claims`;
      const { id, tokens, until } = await call<ClaimView<Frozen<T>>>('POST', path, {
        ...rest,
        for: `${milliseconds(time)}ms`,
      });
      const settle = (how: string) => async () => void (await call('POST', `${path}/${id}/${how}`));
      return until === null
        ? undefined
        : { tokens, until: new Date(until), confirm: settle('confirm'), release: settle('release') };
    },
    marking: () => call('GET', '/marking'),
    why: (transition, { key, token } = {}) => call('GET', `/why${about({ transition, key, token })}`),
    history(filter = {}) {
      const { key, where = {}, value, all, ...ids } = filter;
      const asked = {
        ...ids,
        key: JSON.stringify(key),
        value: JSON.stringify(value),
        where: conditionsOf(where),
        all: all ? 'true' : undefined,
      };
      return everyEntry(filter, (cursor) => call('GET', `/history${queryOf({ ...asked, cursor })}`));
    },
    firings: () => call('GET', '/firings?limit=1000'),
    cancel: async (firing) => void (await call('DELETE', `/firings/${segment(firing)}`)),
    incidents: () => call('GET', '/incidents?limit=1000'),
    release: async (incident, { discard } = {}) =>
      void (await call('POST', `/incidents/${segment(incident)}/release`, { discard })),
    pause: async (what) => void (await call('PUT', `/pauses${about(what)}`)),
    resume: async (what) => void (await call('DELETE', `/pauses${about(what)}`)),
  };
}

function conditionsOf(where: object): string[] {
  return Object.entries(where).flatMap(([field, value]) =>
    value === undefined ? [] : `${field}=${JSON.stringify(value)}`,
  );
}
