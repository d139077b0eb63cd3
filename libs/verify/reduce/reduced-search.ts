/** `verify --reduce` for a scenario. */
import { assumptionsOf, type Findings, type Task } from '../findings.js';
import { searchFully } from '../full-search.js';
import { counterexampleOf, endlessIn } from '../net/endless.js';
import { NetSpace } from '../net/net-space.js';
import { Turns } from '../net/turns.js';
import { findFairLoop } from '../search/loops.js';
import { reportOf } from '../search/report.js';
import { type Counterexample, Search } from '../search/search.js';
import { LimitReached, Restart, withRestarts } from '../search/space.js';
import { Irreducible, Known } from './known.js';
import { ReducedSpace } from './reduced-space.js';

const MAX_RESTARTS = 100;

export async function searchReduced(task: Task): Promise<Findings> {
  try {
    // `prompt` puts steps before others, which stubborn sets do not allow for. Without it more is proved.
    return await withRestarts(() => attempt(task, new NetSpace({ ...task.scenario, prompt: [] }, task)));
  } catch (error) {
    if (!(error instanceof Irreducible)) throw error;
    const { report, limited } = await searchFully(task);
    return { report: { ...report, reductions: [`No reduction was used, since ${error.message}.`] }, limited };
  }
}

async function attempt(task: Task, net: NetSpace): Promise<Findings> {
  const { options, scenario } = task;
  const learnt = { isAsymmetric: false };
  const { space, search } = await untilAllIsKnown(task, net, learnt);
  const turns = new Turns(net);
  const hasPromises = net.atoms.promises.length > 0;
  const leaves = (at: number) =>
    net.state.incidents.length > 0 || (net.hasEnds && net.checker.isAtRest() && turns.isSlow(space.steps[at]!));
  const [suspect] = await search.thenAnalyse(async () => {
    const loop =
      options.liveness && (net.hasEnds || hasPromises) && (await findFairLoop(search, space.fairness(turns), leaves));
    return loop ? [loop] : [];
  });
  const report = reportOf(scenario.model.name, search, false);
  // A full search must judge the promises, and a loop that a moving `now` may end.
  const loops =
    suspect && !hasPromises && !net.choices.read.has('now')
      ? await trapsBeyond(task, search, space, suspect[0]!.state)
      : [];
  if (suspect && loops.length === 0)
    throw new Irreducible('the net has a loop, and only a full search can tell whether a run can stay in it');

  const renamings = space.symmetry?.order.toLocaleString('en');
  const symmetry = learnt.isAsymmetric
    ? 'No symmetry was used, since an invariant or `done` tells like keys or tokens apart.'
    : renamings
      ? `Symmetry: one state stands for up to ${renamings} that differ only in like keys and tokens.`
      : 'No keys or tokens were found to be alike.';
  return {
    report: {
      ...{ ...report, bounds: null, deadMarkings: null, deadTransitions: null },
      violations: [...report.violations, ...loops],
      assumptions: [
        ...assumptionsOf(net, turns),
        ...(options.liveness ? [] : ['Whether every run ends was not checked.']),
      ],
      reductions: ['Stubborn sets: steps that cannot affect each other were taken in one order only.', symmetry],
    },
    limited: scenario.model.places.filter((place) => space.mayFill(place)),
  };
}

async function untilAllIsKnown({ options, archives }: Task, net: NetSpace, learnt: { isAsymmetric: boolean }) {
  const known = new Known(net);
  const { size } = archives;
  for (let restarts = 0; ; restarts++) {
    if (restarts > MAX_RESTARTS) throw new Irreducible('new tokens kept turning up');
    try {
      const pacer = new Search(net, options);
      await known.explore(() => pacer.breathe());
      const space = new ReducedSpace(net, known, learnt);
      const search = new Search(space, { ...options, liveness: true, walks: false });
      await search.run();
      for (let states = ignoring(search, space); states.length > 0; states = ignoring(search, space))
        await search.goOn(states);
      return { space, search };
    } catch (error) {
      if (error instanceof LimitReached) throw new Irreducible('a limit was met while it was prepared');
      // A further archive changes every state, so then all must begin again.
      if (!(error instanceof Restart) || archives.size > size) throw error;
    }
  }
}

/** A loop of reduced states could put the other steps off for ever. So each that has no way out gets one state with all its steps. */
function ignoring(search: Search, space: ReducedSpace): number[] {
  const isWhole = (state: number) => search.states.load(state, space) === 0 || space.isWhole;
  const bottoms = search.limit ? [] : search.graph!.components().bottoms;
  return bottoms.flatMap((bottom) => {
    if (bottom.some(isWhole)) return [];
    space.makeWhole();
    return bottom.at(-1)!;
  });
}

/** Searches every state beyond the given one, which are usually few, for a loop that no order of steps can leave. */
async function trapsBeyond(task: Task, reduced: Search, space: ReducedSpace, state: number): Promise<Counterexample[]> {
  const { net } = space;
  const { trace } = reduced.counterexample({ kind: 'endless', name: '', message: '' }, state);
  const from = net.state.atoms.map((atom) => [atom, net.state.count(atom)] as const);
  net.state.beforePacking = undefined;
  const start = () => {
    net.state.load(net.next, 0, 0);
    for (const [atom, count] of from) net.state.change(atom, count);
    return net.state.pack();
  };
  const search = new Search(net, { ...task.options, stopAtFirst: false, walks: false });
  await search.run(start);
  const endless = await search.thenAnalyse(() => endlessIn(search, net, new Turns(net)));
  if (!endless.some(({ isTrap }) => isTrap)) return [];
  return endless.map((each) => {
    const found = counterexampleOf(search, each);
    return { ...found, trace: [...trace, ...found.trace], shortest: false };
  });
}
