/** Searches every state of a scenario, without time or with it. */
import { assumptionsOf, type Findings, type Task } from './findings.js';
import { counterexampleOf, type Endless, endlessIn } from './net/endless.js';
import { NetSpace } from './net/net-space.js';
import { Turns } from './net/turns.js';
import { type Fairness, findFairLoop } from './search/loops.js';
import { reportOf, type Verification } from './search/report.js';
import { Search } from './search/search.js';
import { withRestarts } from './search/space.js';
import { TimedSpace } from './time/timed-space.js';

/** For the timed search that is asked whether delays rule a loop out. Its states may never repeat. */
const MAX_CONFIRMING_STATES = 50_000;
const NO_FAIRNESS: Fairness = { isRare: () => false, factsOf: () => [], duesOf: () => [] };
const STANDSTILL =
  'Time never passes from here: these steps take none, and can go round for ever. Give one of them a delay, or its mock a duration.';

export async function searchFully(task: Task): Promise<Findings> {
  const { scenario, options } = task;
  const { net, search } = await withRestarts(async () => {
    const net = new NetSpace(scenario, task);
    const search = new Search(net, options);
    await search.run();
    return { net, search };
  });
  const turns = new Turns(net);
  const endless = await search.thenAnalyse(() => endlessIn(search, net, turns));

  // A prompt transition that fires in a loop hides every other step, so it must be searched as any other.
  const promptLoops = await search.thenAnalyse(async () => {
    const loop =
      scenario.prompt.length > 0 && search.graph && (await findFairLoop(search, NO_FAIRNESS, () => !net.hasPromptStep));
    return loop ? [loop] : [];
  });
  const looping = new Set<unknown>();
  for (const { state, step } of [...promptLoops, ...endless.map(({ loop }) => loop)].flat()) {
    search.states.load(state, net);
    if (net.hasPromptStep) looping.add(net.matchOf(step)?.transition);
  }
  const prompt = scenario.prompt.filter((each) => !looping.has(each));
  if (prompt.length < scenario.prompt.length) return searchFully({ ...task, scenario: { ...scenario, prompt } });

  const assumptions = assumptionsOf(net, turns);
  const mayDependOnTime = net.choices.read.has('now') || !endless.some(({ isTrap }) => isTrap);
  const timed = endless.length > 0 && mayDependOnTime ? await searchLoopsInTime(task) : undefined;
  if (timed?.limit && (options.signal?.aborted || options.maxStates < MAX_CONFIRMING_STATES))
    search.limit = `Whether delays rule the loop out is not known. ${timed.limit}`;
  if (!timed?.complete || timed.violations.some(({ kind }) => kind === 'endless'))
    return findingsOf(search, net, endless, assumptions);
  assumptions.push(
    "Only the delays and the mocks' durations, as the scenario has them, keep the net from going round for ever.",
  );
  const { report, limited } = findingsOf(search, net, [], assumptions);
  // With a `now` that moves, it may have got further.
  const further = timed.violations.filter(({ name }) => !report.violations.some((known) => known.name === name));
  return { report: { ...report, violations: [...report.violations, ...further] }, limited };
}

export async function searchInTime(task: Task): Promise<Findings> {
  const learnt = { readsNow: false };
  const { space, search } = await withRestarts(async () => {
    // A prompt step may have to wait for a delay, and could then not go first.
    const space = new TimedSpace(new NetSpace({ ...task.scenario, prompt: [] }, { ...task, isTimed: true }), learnt);
    const search = new Search(space, task.options);
    await search.run();
    return { space, search };
  });
  const endless = await search.thenAnalyse(async (): Promise<Endless[]> => {
    const found = await endlessIn(search, space.untimed, space.fairness, (at) => space.steps[at]!.step);
    if (found.length > 0 || !search.graph) return found;
    const loop = await findFairLoop(search, space.fairness, (at) => space.steps[at]!.ms !== undefined);
    return loop ? [{ flaw: { kind: 'endless', name: 'endless', message: STANDSTILL }, loop, isTrap: false }] : [];
  });
  const { report, limited } = findingsOf(search, space.untimed, endless, assumptionsOf(space.untimed));
  return { report: { ...report, violations: report.violations.map((each) => ({ ...each, timed: true })) }, limited };
}

/** The untimed search lets any delay end at any moment. This asks whether any run still goes on for ever once they count. */
async function searchLoopsInTime(task: Task): Promise<Findings['report']> {
  const { scenario, options } = task;
  const promises = scenario.promises.flatMap((each) => (each.is === 'leadsTo' ? { ...each, withinMs: undefined } : []));
  const { report } = await searchInTime({
    ...task,
    scenario: { ...scenario, promises },
    options: {
      ...options,
      maxStates: Math.min(options.maxStates, MAX_CONFIRMING_STATES),
      stopAtFirst: false,
      walks: false,
    },
  });
  return report;
}

function findingsOf(search: Search, net: NetSpace, endless: readonly Endless[], assumptions: string[]): Findings {
  const { name, places } = net.scenario.model;
  const found: Verification = reportOf(name, search);
  const hint = net.choices.read.has('random')
    ? ' That may be only because `random` never changes here. Let an effect draw, and its mock list the results.'
    : '';
  const violations = [
    ...found.violations,
    ...endless.map((each) => counterexampleOf(search, each)).map((each) => ({ ...each, message: each.message + hint })),
  ];
  return {
    report: { ...found, violations, assumptions: [...assumptions, ...found.assumptions] },
    limited: places.filter(({ name, capacity }) => (found.bounds.places[name] ?? 0) >= capacity),
  };
}
