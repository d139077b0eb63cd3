/**
 * What the three limits share: a count for each key, which a start raises and later *changes* lower.
 *
 * A try that does not fit closes its key until it would. So the search passes over a closed key's whole backlog at no cost,
 * and cheaper work cannot keep a costly try waiting for ever.
 */
import { after, milliseconds, place, transition, type Use, type UseOptions } from 'petrimesh';
import { z } from 'zod';
import { type Checks, EARLY, Key, nothing } from './common.js';

const State = z.object({
  key: Key,
  used: z.number(),
  open: z.boolean(),
  /** The cost of the try that closed it. */
  wanted: z.number(),
  /** How often it has been reopened since the last start, to see whether that try still waits. */
  lapses: z.number(),
  /** How many rests have yet to end. */
  resting: z.number(),
  /** Set while the net runs, in place of the code's. */
  limit: z.number().nullable(),
  /** Of the last try to start: its cost, and when that stops counting. */
  cost: z.number(),
  until: z.number(),
});
export type State = z.infer<typeof State>;

/** With a `period`, it counts only while that is the state's `until`. */
const Change = z.object({ key: Key, used: z.number(), resting: z.number(), period: z.number() });
const NewLimit = z.strictObject({ key: Key.default(''), limit: z.int().min(0).nullable() });
const MAX_CHANGES = 1000;
const FIRST_LAPSE_MS = 10_000;
const MAX_DOUBLINGS = 8;

export type Limit = number | ((key: never) => number);
type Ended = NonNullable<Use<State>['ended']>;

export function change(key: Key, used: number, period = 0, resting = 0) {
  // Adding 0 turns -0, which no token can hold, into 0.
  return { key, used: used + 0, resting, period };
}

export function counter(checks: Checks, { key: field, limit }: { key?: string; limit: Limit }) {
  checks.field('key', field);
  if (typeof limit !== 'function') checks.count('limit', limit, 0);
  const unused = (key: Key): State => ({
    key,
    used: 0,
    open: true,
    wanted: 0,
    lapses: 0,
    resting: 0,
    limit: null,
    cost: 0,
    until: 0,
  });
  const limitOf = ({ key, limit: set }: State) =>
    set ?? (typeof limit === 'function' ? whole('limit', limit(key as never), 0) : limit);
  const hasRoom = (state: State) =>
    state.resting <= 0 && (state.wanted === 0 || state.used + state.wanted <= limitOf(state));
  /** Opens or closes it, and forgets all that an idle key need not store. */
  const settled = (state: State): State => {
    if (!hasRoom(state)) return { ...state, open: false };
    return state.used === 0
      ? { ...unused(state.key), resting: state.resting, limit: state.limit }
      : { ...state, open: true, wanted: 0 };
  };

  const state = place('state', State, { key: 'key', default: unused });
  const changes = place('changes', Change, { key: 'key', background: true });
  const limits = place('limits', field === undefined ? NewLimit : NewLimit.extend({ key: Key }), { key: 'key' });
  const lapses = place('lapses', z.object({ key: Key }), { key: 'key', unique: [], background: true });
  const transitions = [
    transition('count', EARLY)
      .take('all', changes, { count: { max: MAX_CHANGES, wait: 0 } })
      .update('state', state, ({ all, state }) => {
        let { used, resting } = state;
        for (const each of all) {
          if (each.period === 0 || each.period === state.until) used += each.used;
          resting += each.resting;
        }
        return settled({ ...state, used, resting });
      })
      .put({}, nothing),
    transition('set_limit', EARLY)
      .take('given', limits)
      .update('state', state, ({ given, state }) => settled({ ...state, limit: given.limit }))
      .put({}, nothing),
    // For code that has been deployed with a higher limit.
    transition('reopen', EARLY)
      .update('state', state, { on: { open: { is: false } } }, ({ state }) => settled(state))
      .guard('there is room', ({ state }) => hasRoom(state))
      .put({}, nothing),
    // The costly try that closed it may have gone since. If not, it closes it again.
    transition('time_wait', EARLY)
      .update('state', state, { on: { open: { is: false } } }, ({ state }) => state)
      .guard('a cheaper try might fit', ({ state }) => state.wanted > 1 && state.used < limitOf(state))
      .unless(lapses)
      .put({ lapse: lapses }, ({ state: { key, lapses } }) => ({
        lapse: after(FIRST_LAPSE_MS * 2 ** lapses, { key }),
      })),
    transition('end_wait', EARLY)
      .take('lapse', lapses)
      .update('state', state, ({ state }) =>
        state.open ? state : settled({ ...state, wanted: 0, lapses: Math.min(MAX_DOUBLINGS, state.lapses + 1) }),
      )
      .put({}, nothing),
  ];

  /** `begin` may renew the state, and sets its `until`. `refunded` is told of a refund that is not 0. */
  const use = (
    { cost: costOf, refund, rest }: UseOptions,
    hooks: {
      begin?(state: State, now: number): Pick<State, 'used' | 'until'>;
      ended?: Ended;
      refunded?(state: State, amount: number, context: Parameters<Ended>[1]): void;
    },
  ): Use<State> => ({
    place: state,
    when: { open: true },
    puts: [changes],
    usage: (now) => ({ used: now.used, limit: limitOf(now) }),
    start(old, context) {
      const cost = costOf ? whole('cost', costOf(context.binding), 0) : 1;
      const { used, until } = hooks.begin?.(old, context.now) ?? old;
      const most = limitOf(old);
      const { key, open, wanted, resting, limit } = old;
      // Not a spread, which is slow on a frozen token.
      if (used + cost <= most) return { key, used: used + cost, open, wanted, lapses: 0, resting, limit, cost, until };
      if (cost > most && most > 0) throw new Error(`A cost of ${cost} can never fit its limit of ${most}.`);
      return context.wait({ ...old, open: false, wanted: Math.max(1, cost) });
    },
    ended:
      hooks.ended || refund || rest
        ? (held, context) => {
            hooks.ended?.(held, context);
            if (!refund && !rest) return;
            const { binding, result, put } = context;
            const amount = refund ? Math.min(held.cost, whole('refund', refund(binding, result), -Infinity)) : 0;
            if (amount !== 0) hooks.refunded?.(held, amount, context);
            const ms = milliseconds(rest?.(binding, result) ?? 0);
            if (ms === 0) return;
            put(changes, change(held.key, 0, 0, 1));
            put(changes, after(ms, change(held.key, 0, 0, -1)));
          }
        : undefined,
  });

  return { contents: { transitions, inputs: [limits], limits, state }, changes, use, settled };
}

/** Fractions would not add up to exactly 0 again. */
function whole(name: string, value: number, min: number): number {
  if (Number.isSafeInteger(value) && value >= min) return value;
  throw new Error(
    `Its ${name} is ${String(value)}, and must be a whole number${min === 0 ? ', 0 or more' : ''}. Count in a smaller unit.`,
  );
}
