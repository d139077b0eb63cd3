/** What becomes of a build that nobody wants any more, in each of its states. */
import { many, transition } from 'petrimesh';
import * as places from './places.js';
import { leaversOf, nothing, OPEN } from './tokens.js';

const { building, demands, leavers, orders, queued, ready, recalls, returns, waiting } = places;
const { reclaims, releases, runs, stops } = places;

const dropReady = transition('abandon_ready')
  .take('build', ready, { early: true })
  .unless(demands, OPEN)
  .put({ leaver: many(leavers) }, ({ build }) => ({ leaver: leaversOf(build) }));

const dropWaiting = transition('abandon_waiting')
  .take('build', waiting)
  .unless(demands, OPEN)
  .put({ leaver: leavers }, ({ build }) => ({ leaver: build }));

/**
 * Asks the job for the order back. The ref stays queued until the job answers, since a run may have taken the order
 * already.
 */
const recall = transition('abandon_queued')
  .take('build', queued, { on: { recalled: { is: false } } })
  .unless(demands, OPEN)
  .put({ build: queued, recall: recalls }, ({ build }) => ({ build: { ...build, recalled: true }, recall: build }));

const recallOrder = transition('recall_order')
  .take('recall', recalls)
  .take('order', orders, { on: { ref: 'recall.ref' } })
  .put({ ref: returns }, ({ order }) => ({ ref: order }));

const dropStrayRecall = transition('drop_stray_recall')
  .take('recall', recalls)
  .unless(orders, { on: { ref: 'recall.ref' } })
  .put({}, nothing);

/** Tells the run that this ref no longer needs it. */
const release = transition('abandon_building')
  .take('build', building, { on: { released: { is: false } } })
  .unless(demands, OPEN)
  .put({ build: building, release: releases }, ({ build }) => ({
    build: { ...build, released: true },
    release: build,
  }));

/** The ref is wanted again while its run goes on, so its release is taken back. */
const reclaim = transition('reclaim_building')
  .take('build', building, { on: { released: { is: true } } })
  .guard('its run may have gone on for others', ({ build }) => build.size > 1)
  .read('demand', demands, OPEN)
  .put({ build: building, reclaim: reclaims }, ({ build }) => ({
    build: { ...build, released: false },
    reclaim: build,
  }));

const itsRun = { on: { run: 'reclaim.run' } } as const;
const undoRelease = transition('undo_release')
  .take('reclaim', reclaims)
  .take('release', releases, itsRun)
  .put({}, nothing);
const dropStrayReclaim = transition('drop_stray_reclaim')
  .take('reclaim', reclaims)
  .unless(releases, itsRun)
  .put({}, nothing);

/** A run is stopped once all of its refs have released it. */
const stop = transition('stop_run')
  .take('one', releases)
  .take('others', releases, { on: { run: 'one.run' }, count: ({ one }) => one.size - 1 })
  .unless(reclaims, { on: { run: 'one.run' } })
  .put({ stop: stops }, ({ one }) => ({ stop: one }));

const strays = Object.entries({ release: releases, stop: stops }).map(([what, place]) =>
  transition(`drop_stray_${what}`)
    .take('stray', place)
    .unless(runs, { on: { run: 'stray.run' } })
    .put({}, nothing),
);

export const abandoning = [
  dropReady,
  dropWaiting,
  recall,
  recallOrder,
  dropStrayRecall,
  release,
  reclaim,
  undoRelease,
  dropStrayReclaim,
  stop,
  ...strays,
];
