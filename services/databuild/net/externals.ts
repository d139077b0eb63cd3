/** Refs that no job builds. They are live once they are published, and another net can be asked for them. */
import { transition } from 'petrimesh';
import { EXTERNAL, type Jobs } from '../jobs/jobs.js';
import type { Inputs } from './inputs.js';
import { asked, demands, failed, live, needed } from './places.js';
import { nothing, OPEN } from './tokens.js';

export function externalTransitions(jobs: Jobs, { publications }: Inputs, offer: boolean) {
  const ask = transition('ask_outside')
    .read('demand', demands, OPEN)
    .guard('it is external, and needs are offered', ({ demand }) => offer && jobs.sourceOf(demand.ref) === EXTERNAL)
    .unless(live)
    .unless(failed)
    .unless(asked)
    .unless(publications)
    .put({ mark: asked, need: needed }, ({ demand }) => ({ mark: demand, need: demand }));
  const clearAsked = transition('clear_asked').read('publication', publications).take('mark', asked).put({}, nothing);
  const clearFailure = transition('clear_failure')
    .read('publication', publications)
    .take('failure', failed)
    .put({}, nothing);
  const publish = transition('publish')
    .take('publication', publications)
    .unless(asked)
    .unless(failed)
    .branch({ live: { ref: live }, failed: { failure: failed } }, ({ publication: { ref, error } }, { to, now }) =>
      error === undefined
        ? to.live({ ref: { ref, at: now } })
        : to.failed({ failure: { ref, culprit: ref, reason: error, run: null, at: now } }),
    );
  return [ask, clearAsked, clearFailure, publish, dropNeedlessFailure];
}

/** A failure that is published for a live ref is dropped. If it stayed, it would fail wants after a later taint. */
const dropNeedlessFailure = transition('drop_needless_failure', { priority: 2 })
  .take('failure', failed)
  .read('live', live)
  .put({}, nothing);
