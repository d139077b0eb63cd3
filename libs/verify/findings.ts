import { quoted } from '../net/checks.js';
import type { PlaceModel } from '../net/model.js';
import type { BuiltScenario } from '../net/scenarios/build.js';
import { FIXED_RANDOM } from './net/choices.js';
import { MAX_PERMUTED } from './net/list-orders.js';
import type { NetSpace, SpaceOptions } from './net/net-space.js';
import { SLOW, type Turns } from './net/turns.js';
import type { ReducedVerification, Verification } from './search/report.js';
import type { SearchOptions } from './search/search.js';
import { MAX_ADDED } from './time/timed-space.js';

/** What to search. */
export interface Task extends SpaceOptions {
  readonly scenario: BuiltScenario;
  readonly options: SearchOptions;
}

/** What one kind of search has found, with one way of counting capacities. */
export interface Findings {
  readonly report: Verification | ReducedVerification;
  /** The places that may reach their capacity. */
  readonly limited: readonly PlaceModel[];
}

export function assumptionsOf({ scenario, options, choices, matcher }: NetSpace, turns?: Turns): string[] {
  const { model, prompt } = scenario;
  const { read, impureMocks } = choices;
  const about = (places: readonly PlaceModel[], text: (names: string) => string) =>
    places.length > 0 && text(quoted(places.map(({ name }) => name)));
  const open = (role: 'input' | 'output') => model.places.filter((place) => place[role] || place.external);
  return [
    about(open('input'), (names) => `No outsider puts to ${names}.`),
    about(open('output'), (names) => `No outsider takes from ${names}.`),
    about(
      model.places.filter((place) => place.archive && !options.archives.has(place)),
      (names) => `Nothing reads the archive ${names}, which is therefore no part of a state.`,
    ),
    prompt.length > 0 &&
      `Only schedules are explored in which the scenario's ${prompt.length} prompt transitions and places lose no time.`,
    options.isTimed === true &&
      'Steps take no time, and each effect takes as long as its mock says, or fails sooner, or times out.',
    read.has('now') && !options.isTimed && 'The net reads `now`, which stands still.',
    read.has('now') &&
      options.isTimed === true &&
      `The net reads \`now\`, so a run has at most ${MAX_ADDED} failures or slow moments beyond those of its mocks.`,
    read.has('random') && `The net calls \`random\`, which is always ${FIXED_RANDOM}.`,
    read.has('id') && 'The net reads `id`, which is the least one that no token carries.',
    ...Array.from(impureMocks, (what) => `${what}, and was asked only once for each binding.`),
    matcher.hasLongList && `Lists of more than ${MAX_PERMUTED} tokens were tried in only a few of their orders.`,
    turns?.hasSlowTimers === true &&
      `A background timer of over ${SLOW.times} times any other wait does not fire again and again while other work waits.`,
  ].filter((text) => text !== false);
}
