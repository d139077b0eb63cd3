/** A want's life: it demands its refs, counts them in, ends once, and then withdraws its demands. */
import { after, type Frozen, many, type Place, transition } from 'petrimesh';
import type { Outcome, Want, WantId } from './colours.js';
import type { Inputs } from './inputs.js';
import { answers, arrivals, awaited, endedWants, leavers, outcomes, wants, withdrawals } from './places.js';
import { nothing, OPENING, opening } from './tokens.js';

/** For so long an ended want can be looked up, and its id is not used again. */
const REMEMBER_MS = 30 * 86_400_000;

export function wantTransitions(inputs: Inputs) {
  const strays = [
    drop('awaited', awaited),
    drop('arrival', arrivals),
    drop('outcome', outcomes),
    drop('leaver', leavers),
  ];
  return [...requests(inputs), arrive, satisfy, end, leave, forget, ...strays];
}

function requests({ requests, cancellations }: Inputs) {
  const itself = { on: { owner: 'request.id', want: 'request.id' } } as const;
  const open = transition('open_want')
    .take('request', requests)
    .unless(wants, itself)
    .unless(endedWants, itself)
    .put({ ...OPENING, expiry: many(outcomes) }, ({ request }, { now }) => {
      const { id, dataTime = now, ttlMs = null, slaMs = null } = request;
      const refs = [...new Set(request.refs)];
      const terms = { dataTime, ttlMs, slaMs };
      const expiry = { owner: id, want: id, status: 'expired', failure: null } as const;
      return {
        ...opening({ owner: id, want: id, since: now, depth: 0, refs, terms, waiters: [], derived: false }),
        expiry: ttlMs === null ? [] : [after(Math.max(0, dataTime + ttlMs - now), expiry)],
      };
    });
  const cancel = transition('cancel_want')
    .take('order', cancellations)
    .unless(requests)
    .put({ outcome: outcomes }, ({ order: { id } }) => ({
      outcome: { owner: id, want: id, status: 'cancelled', failure: null },
    }));
  const repeated = transition('drop_repeated_want').take('request', requests).read('want', wants, itself);
  const late = transition('drop_ended_want')
    .take('request', requests)
    .read('want', endedWants, { ...itself, early: true });
  return [open, cancel, repeated.put({}, nothing), late.put({}, nothing)];
}

const arrive = transition('count_arrival')
  .take('arrival', arrivals)
  .take('awaited', awaited, { on: { want: 'arrival.want', ref: 'arrival.ref' } })
  .put({}, nothing);

const ENDING = { withdrawals: many(withdrawals), answers: many(answers), ended: many(endedWants) };

function ending(want: Frozen<Want>, { status, failure }: Frozen<Pick<Outcome, 'status' | 'failure'>>, now: number) {
  const id = { owner: want.owner, want: want.want };
  return {
    withdrawals: want.refs.map((ref) => ({ ...id, ref })),
    answers: want.waiters.map((ref) => ({ ...id, ref, status, failure })),
    ended: want.derived ? [] : [after(REMEMBER_MS, { ...want, status, failure, endedAt: now })],
  };
}

const satisfy = transition('satisfy_want')
  .take('want', wants)
  .unless(awaited, { on: { want: 'want.want' } })
  .put(ENDING, ({ want }, { now }) => ending(want, { status: 'satisfied', failure: null }, now));

const end = transition('end_want')
  .take('outcome', outcomes)
  .take('want', wants, { on: { want: 'outcome.want' } })
  .put(ENDING, ({ outcome, want }, { now }) => ending(want, outcome, now));

/**
 * When one ref leaves a batch's derived want, the others run again, since what they wait for may have been needed by it
 * alone.
 */
const leave = transition('leave_want')
  .take('leaver', leavers)
  .take('want', wants, { on: { want: 'leaver.want' } })
  .branch(
    { regrouped: { want: wants, answers: many(answers) }, cancelled: ENDING },
    ({ leaver, want }, { to, now }) => {
      const rest = { ...want, waiters: want.waiters.filter((ref) => ref !== leaver.ref), regrouped: true };
      if (rest.waiters.length === 0) return to.cancelled(ending(rest, { status: 'cancelled', failure: null }, now));
      const told = want.regrouped ? [] : ending(rest, { status: 'regroup', failure: null }, now).answers;
      return to.regrouped({ want: rest, answers: told });
    },
  );

const forget = transition('forget_want').take('want', endedWants).put({}, nothing);

function drop(what: string, place: Place<WantId>) {
  return transition(`drop_stray_${what}`)
    .take('stray', place, { early: true })
    .unless(wants, { on: { want: 'stray.want' } })
    .put({}, nothing);
}
