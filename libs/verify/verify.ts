/** Runs the searches that verify a scenario or a PNML net, and merges their results into one report. */
import { quoted } from '../net/checks.js';
import { type Limits, limitsWith } from '../net/limits.js';
import type { PlaceModel } from '../net/model.js';
import type { BuiltScenario } from '../net/scenarios/build.js';
import type { Flaw } from '../net/scenarios/trace.js';
import { FIXED_RANDOM } from './net/choices.js';
import { ArchiveRead, type Capacities, NetSpace } from './net/net-space.js';
import { type VerifyOptions, withDefaults } from './search/options.js';
import { reportOf, type Verification } from './search/report.js';
import { Search } from './search/search.js';

const NET_STATES = 2_000_000;

export async function verifyScenario(
  scenario: BuiltScenario,
  options: VerifyOptions,
  limits: Limits = limitsWith(),
): Promise<Verification> {
  const began = performance.now();
  const searchOptions = withDefaults(options, NET_STATES);
  const archives = new Set<PlaceModel>();
  const searched = (capacities?: Capacities) =>
    withArchives(archives, async () => {
      const space = new NetSpace(scenario, limits, archives, capacities);
      const search = new Search(space, searchOptions);
      await search.run();
      return { ...reportOf(scenario.model.name, search, began), read: space.choices.read };
    });

  const { read, ...report } = await searched();
  const violations = [...report.violations];
  const limited = scenario.model.places.filter(({ name, capacity }) => (report.bounds.places[name] ?? 0) >= capacity);
  let { limit } = report;
  // The first search ignored capacities. They only remove steps, so further searches can add only deadlocks and endless runs.
  const isNew = ({ kind }: Flaw) =>
    ['deadlock', 'endless'].includes(kind) && !violations.some((known) => known.kind === kind);
  for (const capacities of limited.length > 0 ? (['net', 'key'] as const) : []) {
    if (violations.some(({ kind }) => kind === 'deadlock') || options.signal?.aborted) break;
    if (options.stopAtFirst && violations.length > 0) break;
    const withCapacities = await searched(capacities);
    for (const { message, ...violation } of withCapacities.violations.filter(isNew)) {
      violations.push({ ...violation, message: `With capacities counted per ${capacities}: ${message}`, capacities });
    }
    limit ??= withCapacities.limit;
  }
  if (options.signal?.aborted && limited.length > 0) limit ??= 'It was interrupted.';
  return {
    ...report,
    passed: !limit && violations.length === 0,
    complete: !limit,
    limit,
    deadlock: violations.some(({ kind }) => kind === 'deadlock'),
    violations,
    assumptions: [...assumptionsOf(scenario, archives, read, limited), ...report.assumptions],
    seconds: Math.round(performance.now() - began) / 1000,
  };
}

/** Runs `attempt`. Each time it reads an archive that the states leave out, adds that to `archives` and starts again. */
export async function withArchives<T>(archives: Set<PlaceModel>, attempt: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ArchiveRead)) throw error;
      archives.add(error.place);
    }
  }
}

function assumptionsOf(
  { model, prompt }: BuiltScenario,
  archives: ReadonlySet<PlaceModel>,
  read: ReadonlySet<string>,
  limited: readonly PlaceModel[],
): string[] {
  const about = (places: readonly PlaceModel[], text: (names: string) => string) =>
    places.length > 0 && text(quoted(places.map(({ name }) => name)));
  const open = (role: 'input' | 'output') => model.places.filter((place) => place[role] || place.external);
  return [
    about(open('input'), (names) => `No outsider puts to ${names}.`),
    about(open('output'), (names) => `No outsider takes from ${names}.`),
    about(
      model.places.filter((place) => place.archive && !archives.has(place)),
      (names) => `Nothing reads the archive ${names}, which is therefore no part of a state.`,
    ),
    about(limited, (names) => `The capacity of ${names} is counted per net, per key or not at all.`),
    prompt.length > 0 &&
      `Only schedules are explored in which the scenario's ${prompt.length} prompt transitions and places lose no time.`,
    read.has('now') && 'The net reads `now`, which stands still.',
    read.has('random') && `The net calls \`random\`, which is always ${FIXED_RANDOM}.`,
    read.has('id') && 'The net reads `id`, which is the least one that no token carries.',
  ].filter((text) => text !== false);
}
