/** What a ref tells the wants that demand it. */
import { transition } from 'petrimesh';
import type { Inputs } from './inputs.js';
import { arrivals, awaited, demands, failed, live, outcomes, withdrawals } from './places.js';
import { nothing, OPEN } from './tokens.js';

export function demandTransitions({ taints }: Inputs) {
  const tellLive = transition('tell_live')
    .take('demand', demands, OPEN)
    .read('live', live)
    .unless(taints)
    .put({ demand: demands, arrival: arrivals }, ({ demand }) => ({
      demand: { ...demand, told: 'live' },
      arrival: demand,
    }));
  return [tellLive, tellTainted, tellFailed, forgetFailure, withdraw];
}

const tellTainted = transition('tell_tainted')
  .take('demand', demands, { on: { told: { is: 'live' } } })
  .unless(live)
  .put({ demand: demands, again: awaited }, ({ demand }) => ({
    demand: { ...demand, told: 'nothing' },
    again: demand,
  }));

const tellFailed = transition('tell_failed')
  .take('demand', demands, OPEN)
  .read('failure', failed)
  .guard('it failed after the want was made', ({ demand, failure }) => failure.at >= demand.since)
  .unless(live)
  .put({ demand: demands, outcome: outcomes }, ({ demand, failure }) => ({
    demand: { ...demand, told: 'failed' },
    outcome: { owner: demand.owner, want: demand.want, status: 'failed', failure },
  }));

/**
 * A failure is forgotten only for a want that was made after it. So a new want tries again, but one want's many
 * dependents do not.
 */
const forgetFailure = transition('forget_failure')
  .read('demand', demands, OPEN)
  .take('failure', failed)
  .guard('it failed before the want was made', ({ demand, failure }) => failure.at < demand.since)
  .put({}, nothing);

/** It has priority, so that nothing is begun for a want that has ended. */
const withdraw = transition('withdraw_demand', { priority: 1 })
  .take('withdrawal', withdrawals)
  .take('demand', demands, { on: { owner: 'withdrawal.owner', want: 'withdrawal.want' } })
  .put({}, nothing);
