import {
  after,
  type Duration,
  type Part,
  type Place,
  place,
  subnet,
  transition,
  type UseContext,
  type UseOptions,
} from 'petrimesh';
import { z } from 'zod';
import { Checks, EARLY, Key, nothing } from './common.js';
import { change, counter, type Limit, type State } from './counter.js';
import { nextTimeOf } from './cron.js';

interface LimitOptions<K> {
  /** A field of the first token. Each of its values has a limit of its own. Without it, one limit serves the whole net. */
  key?: K;
  /** A number, or a function of the key. */
  limit: Limit;
}

type Limiter<K extends string, O extends keyof UseOptions> = Part<K, O> & {
  /** An input. A token here replaces a key's limit while the net runs, and a null one brings the code's back. */
  readonly limits: Place<{ key: Key; limit: number | null }, { key?: Key | undefined; limit: number | null }>;
  /** It has a token for each key that is in use. */
  readonly state: Place<State>;
};

/** At most `limit` firings hold it at once. One holds it until its effect has really ended, even after a time-out. */
export function semaphore<const K extends string = never>(
  name: string,
  options: LimitOptions<K>,
): Limiter<NoInfer<K>, 'cost' | 'rest'> {
  const checks = new Checks(`Semaphore '${name}'`, options, ['key', 'limit']);
  return subnet(name, () => {
    const { contents, changes, use } = counter(checks, options);
    return {
      ...{ ...contents, key: options.key, options: ['cost', 'rest'] as const },
      use: (given: UseOptions) => ({
        ...use(given, { ended: ({ key, cost }, { add }) => add(changes, change(key, -cost), 'used') }),
        holdUntilEnded: true,
      }),
    };
  });
}

/** At most `limit` effects start in any span of `per`. */
export function rateLimit<const K extends string = never>(
  name: string,
  options: LimitOptions<K> & { per: Duration },
): Limiter<NoInfer<K>, 'cost' | 'refund' | 'rest'> {
  const checks = new Checks(`Rate limit '${name}'`, options, ['key', 'limit', 'per']);
  const perMs = checks.duration('per', options.per);
  return subnet(name, () => {
    const { contents, changes, use } = counter(checks, options);
    return {
      ...{ ...contents, key: options.key, options: ['cost', 'refund', 'rest'] as const },
      use: (given: UseOptions) => ({
        ...use(given, {
          begin: given.refund && (({ used }, now) => ({ used, until: now + perMs })),
          // The whole cost is due to come back later, so the refund is taken again just before that.
          refunded({ key, until }, amount, { put, now }) {
            // Less a millisecond, since `now` is rounded down. What is used beyond the cost counts from now.
            const ms = amount > 0 ? until - now - 1 : perMs;
            if (ms <= 0) return;
            put(changes, change(key, -amount));
            put(changes, after(ms, change(key, amount)));
          },
        }),
        // Counted from when the effect began, which a slow commit may put long after the start.
        launched: ({ key, cost }: State, { add }: UseContext) => add(changes, after(perMs, change(key, -cost)), 'used'),
      }),
    };
  });
}

/** Firings spend at most `limit` between two resets. `resets` is a cron pattern, such as '@daily' or '0 0 1 * *'. */
export function budget<const K extends string = never>(
  name: string,
  options: LimitOptions<K> & { resets: string; timeZone?: string },
): Limiter<NoInfer<K>, 'cost' | 'refund' | 'rest'> {
  const checks = new Checks(`Budget '${name}'`, options, ['key', 'limit', 'resets', 'timeZone']);
  const nextReset = nextTimeOf(checks, 'resets', options.resets, options.timeZone);
  return subnet(name, () => {
    const { contents, changes, use, settled } = counter(checks, options);
    const resets = place('resets', z.object({ key: Key, at: z.number() }), {
      key: 'key',
      unique: ['at'],
      background: true,
    });
    const reset = transition('reset', EARLY)
      .take('reset', resets)
      .update('state', contents.state, ({ reset, state }) =>
        state.until === reset.at ? settled({ ...state, used: 0, until: 0 }) : state,
      )
      .put({}, nothing);
    return {
      ...{ ...contents, transitions: [...contents.transitions, reset], key: options.key },
      options: ['cost', 'refund', 'rest'] as const,
      use: (given: UseOptions) => ({
        ...use(given, {
          begin: (state, now) =>
            now < state.until ? state : { used: 0, until: nextReset(now) ?? Number.MAX_SAFE_INTEGER },
          refunded: ({ key, until }, amount, { add }) => add(changes, change(key, -amount, until), 'used'),
        }),
        puts: [changes, resets],
        launched({ key, used, cost, until }: State, context: UseContext) {
          if (used === cost) context.put(resets, after(until - context.now, { key, at: until }));
        },
      }),
    };
  });
}
