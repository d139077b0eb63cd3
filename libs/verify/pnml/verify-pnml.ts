import { PetrimeshError } from '../../net/errors.js';
import { type Reducing, type VerifyOptions, withDefaults } from '../search/options.js';
import { type ReducedVerification, reportOf, secondsSince, type Verification } from '../search/report.js';
import { Search, type SearchOptions } from '../search/search.js';
import { LimitReached } from '../search/space.js';
import { DeadlockSearch } from './deadlock-search.js';
import { PnmlSpace } from './pnml-space.js';
import { type PnmlNet, reading } from './read.js';
import { reducedReport, unsearchedReport, withClaims } from './reports.js';
import { Unfolding } from './unfold.js';
import { supervise } from './work.js';

const PNML_STATES = 10_000_000;
/** The limit on states bounds the bindings too, but never below this: a net may have more bindings than states. */
const MIN_BINDINGS = 100_000;

export function verifyPnml(
  source: string | Uint8Array,
  options: VerifyOptions & { reduce: true },
): Promise<ReducedVerification>;
export function verifyPnml(
  source: string | Uint8Array,
  options?: VerifyOptions & { reduce?: false },
): Promise<Verification>;
export function verifyPnml(
  source: string | Uint8Array,
  options: VerifyOptions & Reducing,
): Promise<Verification | ReducedVerification>;
export async function verifyPnml(
  source: string | Uint8Array,
  options: VerifyOptions & Reducing = {},
): Promise<Verification | ReducedVerification> {
  const began = performance.now();
  const searchOptions = withDefaults(options, PNML_STATES);
  if (options.timed) {
    throw new PetrimeshError(
      'input',
      'A PNML net has no delays or durations, so its search cannot be timed. Leave --timed out.',
    );
  }
  let name = 'net';
  let transitions: string[] = [];
  let search: DeadlockSearch | undefined;
  try {
    const net = await supervise(reading(source), searchOptions, () => ({ phase: 'unfolding', states: 0, waiting: 0 }));
    name = net.name;
    transitions = net.transitions.map((transition) => transition.name);
    const space = await spaceOf(net, searchOptions);
    if (!options.reduce) {
      const full = new Search(space, searchOptions);
      await full.run();
      return withClaims({ ...reportOf(name, full), seconds: secondsSince(began) });
    }
    search = new DeadlockSearch(space, searchOptions.maxStates);
    await run(search, searchOptions);
    return reducedReport(name, search, undefined, began);
  } catch (error) {
    if (!(error instanceof LimitReached)) throw error;
    const limit = search ? error.message : `The net was not unfolded. ${error.message}`;
    return options.reduce
      ? reducedReport(name, search, limit, began)
      : unsearchedReport(name, transitions, limit, began);
  }
}

async function spaceOf(net: PnmlNet, options: SearchOptions): Promise<PnmlSpace> {
  const unfolding = new Unfolding(net, Math.max(options.maxStates, MIN_BINDINGS));
  await supervise(unfolding.run(), options, () => ({ phase: 'unfolding', states: unfolding.steps.length, waiting: 0 }));
  return new PnmlSpace(net, unfolding);
}

function run(search: DeadlockSearch, options: SearchOptions): Promise<void> {
  return supervise(search.run(), options, () => ({
    phase: 'search',
    states: search.result.states.size,
    waiting: search.result.waiting,
  }));
}
