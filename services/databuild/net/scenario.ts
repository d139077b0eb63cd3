/** The data build's own net with mocked jobs, to verify and to simulate. */
import { compose, type MarkingView, mock, net, type Place, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';
import { Jobs } from '../jobs/jobs.js';
import { type Ending, Taint } from './colours.js';
import type { Inputs } from './inputs.js';
import { databuildParts } from './net.js';
import * as places from './places.js';

const { building, dealt, endedRuns, halted, live, loads, queued, ready, runs, waiting } = places;

const FINAL_PLACES: readonly Place<unknown>[] = [
  live,
  places.failed,
  places.tainted,
  loads,
  places.endedWants,
  places.runLog,
  places.outputs,
];

const PARAMETERS = {
  /** What each ref needs. */
  graph: 'top:left+right left:base right:base',
  /** A want for each word, such as `left+right`. All but the first are made at any moment. */
  want: 'top',
  concurrency: 2,
  retries: 0,
  batch: 1,
  /** Whether the first want is cancelled, at any moment. */
  cancel: false,
  /** Refs that are tainted, at any moment. */
  taint: '',
  /** The transitions, and the places whose puts, may take any time; or `all`. The others happen at once. */
  slow: '',
};

const ENDED = { exitStatus: 0, text: '', reason: null, missed: [], read: [] };
const words = (text: string) => text.split(/[\s;]+/).filter(Boolean);

const laterWants = place('later_wants', z.object({ id: z.string(), refs: z.array(z.string()) }));
const laterCancels = place('later_cancellations', z.object({ id: z.string() }));
const laterTaints = place('later_taints', Taint);

/** Puts to the inputs, at any moment. */
function operatorOf({ requests, cancellations, taints }: Inputs) {
  const transitions = [
    transition('make_want')
      .take('it', laterWants)
      .put({ it: requests }, ({ it }) => ({ it })),
    transition('make_cancellation')
      .take('it', laterCancels)
      .put({ it: cancellations }, ({ it }) => ({ it })),
    transition('make_taint')
      .take('it', laterTaints)
      .put({ it: taints }, ({ it }) => ({ it })),
  ];
  return net('operator', {
    transitions,
    inputs: [laterWants, laterCancels, laterTaints],
    imports: { databuild: [requests, cancellations, taints] },
  });
}

export const diamond = scenario(PARAMETERS, ({ graph, want, cancel, taint, batch, slow, ...limits }) => {
  const needs = new Map(
    words(graph)
      .map((word) => word.split(/[:+]/))
      .map(([ref, ...inputs]) => [ref, inputs]),
  );
  const job = { name: 'any', match: /./, command: [], backoff: 0, timeout: 3_600_000, ...limits };
  const jobs = new Jobs([{ ...job, batch: batch > 1 ? { max: batch, wait: 1000 } : undefined }], [], '');
  const parts = databuildParts(jobs);
  const { inputs, run, reap } = parts;
  const refsIn = (m: MarkingView, ...some: Place<{ ref: string }>[]) =>
    some.flatMap((place) => m.all(place).map(({ ref }) => ref));
  const allRuns = (m: MarkingView) => [...m.all(dealt), ...m.all(runs), ...m.all(halted), ...m.all(endedRuns)];
  const all: Place<unknown>[] = Object.values({ ...places, ...inputs });
  const transient = all.filter((place) => !FINAL_PLACES.includes(place));
  const distinct = (refs: readonly string[]) => new Set(refs).size === refs.length;
  const wanted = words(want).map((refs, i) => ({ id: `want${i}`, refs: refs.split('+') }));
  return {
    net: compose('databuild', [parts.net, operatorOf(inputs)]),
    marking: [
      tokens(inputs.requests, wanted.slice(0, 1)),
      tokens(laterWants, wanted.slice(1)),
      tokens(laterCancels, cancel ? [{ id: 'want0' }] : []),
      tokens(
        laterTaints,
        words(taint).map((ref) => ({
          ref,
          inputs: needs.get(ref)?.filter((input) => words(taint).includes(input)) ?? [],
        })),
      ),
    ],
    // `deal_any` is never prompt, so that batches of every size are tried.
    prompt:
      slow === 'all'
        ? []
        : [...parts.transitions, ...all].filter(({ name }) => ![...words(slow), 'deal_any'].includes(name)),
    mocks: [
      // A mock cannot see what is live. So a job misses its inputs unless its build has waited for them.
      mock(run, ({ run: { refs, misses } }) => {
        const missed = [...new Set(refs.flatMap((ref) => needs.get(ref) ?? []))];
        const ending: Partial<Ending> = missed.length > 0 && misses === 0 ? { outcome: 'missed', missed } : {};
        return [{ value: { ...ENDED, outcome: 'built', ...ending }, takes: '1s' }];
      }),
      mock(reap, () => [{ value: { exitStatus: null, text: '' } }]),
    ],
    invariants: {
      'no ref has two runs at once': (m) => distinct(allRuns(m).flatMap(({ refs }) => refs)),
      'a ref is in one state': (m) => distinct(refsIn(m, ready, queued, building, waiting, live)),
      'a job keeps its limit': (m) => allRuns(m).length <= limits.concurrency,
    },
    done: (m) => transient.every((place) => m.all(place).length === 0) && m.all(loads).every(({ runs }) => runs === 0),
  };
});
