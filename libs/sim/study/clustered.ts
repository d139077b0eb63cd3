/** A user's net in the cluster simulator. */
import { takeCensus } from '../../admin/client/census.js';
import type { Status } from '../../partition/requests/requests.js';
import type { Happening } from '../../partition/state/ledger.js';
import { deploymentOf } from '../../runtime/deployment.js';
import { mockedEffects } from '../../runtime/effects/effects.js';
import { SimCluster } from '../cluster.js';
import { injectFaults } from '../faults.js';
import { Random } from '../random.js';
import { START_TIME } from '../virtual-time.js';
import type { RunOptions, RunResult } from './run.js';

/** The most that a message to or from the store takes. A commit is one of each, and so takes this long on average. */
const LATENCY_MS = 1;
const RESTART_MS = 500;
const SKEW_MS = 20;
/** For polls of what cannot change in a run. Polling as often as a real worker would only slow a long run down. */
const RARE_POLL_MS = 600_000;
const FAULTS_MS = 2000;
/** A step that has not reached the log after this long was lost in a fault, and never will. */
const COMMIT_TIMEOUT_MS = 60_000;
/** How much later than its deadline a promise may be kept, since each step waits for the store. */
const DEADLINE_SLACK_MS = 100 * LATENCY_MS;
/** How long after a burst of faults a partition may still be down: a crashed worker stays away for up to five seconds. */
const RECOVERY_MS = 7000;
const EVENTS_BETWEEN_PAUSES = 2000;

interface Pending {
  readonly happening: Happening;
  readonly at: number;
  readonly now: number;
  committed: boolean;
}

export async function runClustered(run: RunOptions, partitions: number, faults: boolean): Promise<RunResult> {
  // The simulator causes the crashes, so no firing must be blamed for them.
  const limits = { ...run.limits, crashesPerFiring: Number.MAX_SAFE_INTEGER };
  const { scenario, seed, forMs, recorder, mayGoOn } = run;
  const random = new Random(seed);
  // Two clocks that differ may cut a delay short by that much (S17).
  recorder.promises?.allow({ earlyMs: faults ? 2 * SKEW_MS : 0, lateMs: DEADLINE_SLACK_MS });
  /**
   * Steps not yet recorded, in the order in which they happened. Each is recorded only once committed, and after those
   * before it.
   */
  const pending = new Map<number, Pending>();
  let happened = 0;
  const cluster: SimCluster = new SimCluster({
    ...{ random, limits, latencyMs: LATENCY_MS, restartMs: faults ? RESTART_MS : 0, skewMs: faults ? SKEW_MS : 0 },
    ...{ stepBudget: 256, recordBytes: 2 ** 20, inboxEnvelopes: 10_000 },
    timing: faults
      ? { tablePollMs: RARE_POLL_MS }
      : { tablePollMs: RARE_POLL_MS, inboxPollMs: RARE_POLL_MS, leaseMs: 5 * RARE_POLL_MS },
    effects: (model, clock) => mockedEffects(model, scenario.mocks, clock, random.next),
    observe(_, happening, now) {
      pending.set(++happened, { happening, at: cluster.time.now - START_TIME, now, committed: false });
      return happened;
    },
    committed(note) {
      const step = pending.get(note as number);
      if (step) step.committed = true;
      else cluster.failure ??= new Error('A step was committed after the simulation had given it up');
    },
  });
  const { time } = cluster;
  const record = (commitTimeoutMs: number) => {
    for (const [number, { happening, at, now, committed }] of pending) {
      if (at > forMs || (!committed && time.now - START_TIME - at < commitTimeoutMs)) return;
      if (committed) recorder.follow(happening, at, now);
      pending.delete(number);
    }
  };

  cluster.deploy(scenario.model, partitions);
  let status = 'running' as Status;
  let injecting = false;
  let hasTimers = false;
  const sleepLonger = (share: number, minMs: number) => time.sleep(Math.max(minMs, (time.now - START_TIME) * share));
  const watch = async () => {
    for (; ; await sleepLonger(0.02, 50)) {
      const census = await takeCensus(cluster.backend, await deploymentOf(cluster.backend, scenario.model.name));
      status = census.status;
      hasTimers = census.partitions.some(({ report }) => report?.places.some(([, { delayed }]) => delayed > 0));
    }
  };
  // Bursts of faults come ever further apart, so that a long run spends most of its time working.
  const injectBursts = async () => {
    for (; ; await sleepLonger(0.5, FAULTS_MS)) {
      injecting = true;
      recorder.promises?.outage(time.now - START_TIME, FAULTS_MS + RECOVERY_MS);
      await injectFaults(cluster, random, FAULTS_MS);
      injecting = false;
    }
  };
  for (const task of [watch(), faults && injectBursts()])
    if (task)
      task.catch((error) => {
        cluster.failure ??= error;
      });

  const isAtRest = () => status !== 'running' && !injecting && !(hasTimers && forMs < Infinity);
  // Steps from before the end may be committed after it.
  const timeIsUp = () => time.now - START_TIME > forMs + (faults ? COMMIT_TIMEOUT_MS : 100 * LATENCY_MS);
  while (
    !(await time.runUntil(
      () => isAtRest() || timeIsUp() || cluster.failure !== undefined,
      Infinity,
      EVENTS_BETWEEN_PAUSES,
    ))
  ) {
    record(COMMIT_TIMEOUT_MS);
    if (!(await mayGoOn())) return { status: 'running', timeIsUp: false };
  }
  if (cluster.failure) throw cluster.failure;
  record(0);
  return { status, timeIsUp: pending.size > 0 || !isAtRest(), ...(faults && { faults: faultsOf(cluster) }) };
}

function faultsOf({ history, counters }: SimCluster): Record<string, number> {
  const countOf = (pattern: RegExp) => history.filter(({ text }) => pattern.test(text)).length;
  return {
    crashes: countOf(/a worker crashes$/),
    stops: countOf(/a worker stops$/),
    freezes: countOf(/: frozen for/),
    takeovers: countOf(/a worker is deposed$/),
    'refused calls': counters.get('store away') ?? 0,
    'lost answers': counters.get('lost answer') ?? 0,
    'late arrivals': counters.get('late arrival') ?? 0,
  };
}
