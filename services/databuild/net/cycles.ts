/**
 * Finds refs that need each other. A derived want must be deeper than every want that demands one of its waiters. When
 * a miss breaks that rule, a probe deepens the wants below it, and stops at those that are deep enough. A probe comes
 * back to a want that it has passed only in a cycle. These transitions have a low priority, so that successive probes
 * merge.
 */
import { type Frozen, many, transition } from 'petrimesh';
import type { Probe } from './colours.js';
import { deepenings, demands, outcomes, probes, waiting, wants } from './places.js';
import { nothing, OPEN } from './tokens.js';

const LOW_PRIORITY = { priority: -1 };
const MAX_TRAIL = 16;

type Step = Probe['trail'][number];

const pass = transition('pass_probe', LOW_PRIORITY)
  .read('build', waiting)
  .take('demand', demands, OPEN)
  .guard('its want has not been told', ({ build, demand }) => demand.passedTo !== build.want)
  .branch(
    { passed: { demand: demands, probe: probes }, cycle: { demand: demands, outcome: outcomes } },
    ({ build: { ref, owner, want, guessed }, demand }, { to }) => {
      const marked = { ...demand, passedTo: want };
      const hop = (demand.trail.at(-1)?.hop ?? 0) + 1;
      const from = demand.trail.findLastIndex((step) => step.want === want);
      const cycleSteps = demand.trail.slice(from);
      // A guessed dependency may be what closes the cycle. The probe goes on to the want that guessed, which is then
      // the one to end.
      if (from < 0 || (!guessed && cycleSteps.some((step) => step.guessed))) {
        const trail = [...shortenedTrail(demand.trail, hop), { ref, want, guessed, hop }];
        return to.passed({ demand: marked, probe: { owner, want, depth: demand.depth + 1, trail } });
      }
      const names = cycleSteps.map((step, i) =>
        step.hop > (cycleSteps[i - 1]?.hop ?? Infinity) + 1 ? `… → ${step.ref}` : step.ref,
      );
      const reason = `Refs need each other in a cycle: ${[...names, ref].join(' → ')}`;
      return to.cycle({
        demand: marked,
        outcome: { owner, want, status: 'cycle', failure: { culprit: ref, reason, run: null } },
      });
    },
  );

/**
 * Bounds a trail. It keeps the last steps, the last guess, and a first step that is replaced at each power of two. That
 * is Brent's algorithm, which finds a cycle of any length.
 */
function shortenedTrail(trail: Frozen<Step[]>, hop: number): Frozen<Step[]> {
  if (hop > MAX_TRAIL && Number.isInteger(Math.log2(hop))) return [];
  const guess = trail.findLast((step) => step.guessed);
  return trail.filter((step, i) => i === 0 || step === guess || i >= trail.length - MAX_TRAIL);
}

const deepenWant = transition('deepen_want', LOW_PRIORITY)
  .take('probe', probes)
  .take('want', wants, { on: { want: 'probe.want' } })
  .guard('it is not deep enough', ({ probe, want }) => want.depth < probe.depth)
  .put({ want: wants, orders: many(deepenings) }, ({ probe, want }) => ({
    want: { ...want, depth: probe.depth },
    orders: want.refs.map((ref) => ({ ...probe, ref })),
  }));

const stop = transition('stop_probe', LOW_PRIORITY)
  .take('probe', probes)
  .read('want', wants, { on: { want: 'probe.want' } })
  .guard('it is deep enough', ({ probe, want }) => want.depth >= probe.depth)
  .put({}, nothing);

const itsDemand = { on: { owner: 'order.owner', want: 'order.want' } } as const;

const deepenDemand = transition('deepen_demand', LOW_PRIORITY)
  .take('order', deepenings)
  .take('demand', demands, itsDemand)
  .put({ demand: demands }, ({ order: { depth, trail }, demand }) => ({
    demand: depth > demand.depth ? { ...demand, depth, trail, passedTo: '' } : demand,
  }));

const strays = [
  transition('drop_stray_probe')
    .take('probe', probes)
    .unless(wants, { on: { want: 'probe.want' } }),
  transition('drop_stray_deepening').take('order', deepenings).unless(demands, itsDemand),
];

export const cycleSearch = [pass, deepenWant, stop, deepenDemand, ...strays.map((each) => each.put({}, nothing))];
