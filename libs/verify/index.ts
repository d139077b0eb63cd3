/** `petrimesh/verify`: checks, verifies, simulates and draws a net, as the commands of those names do. */
import { drawModel, type Format } from '../draw/draw.js';
import { checkOptions } from '../net/checks.js';
import type { Net } from '../net/net.js';
import { buildScenario } from '../net/scenarios/build.js';
import type { Scenario } from '../net/scenarios/scenario.js';
import { type CompareOptions, type Comparison, combinationsOf, compareScenarios } from '../sim/study/compare.js';
import { type SimulateOptions, type Simulation, simulateScenario } from '../sim/study/simulate.js';
import { startTest, type TestNet, type TestOptions } from '../sim/test-kit.js';
import { type Checked, checkModel } from './check/check.js';
import { type Replay, replayScenario, type Trace } from './replay.js';
import type { Reducing, VerifyOptions } from './search/options.js';
import type { ReducedVerification, Verification } from './search/report.js';
import { verifyScenario } from './verify.js';

export type { Step, Violation } from '../net/scenarios/trace.js';
export { verifyPnml } from './pnml/verify-pnml.js';
export type {
  Checked,
  CompareOptions,
  Comparison,
  ReducedVerification,
  Replay,
  SimulateOptions,
  Simulation,
  TestNet,
  Verification,
  VerifyOptions,
};

type Subject<P extends object> = Scenario<P> | Net;
/** Changes to a scenario's parameters. */
type Params<P> = { set?: Partial<NoInfer<P>> };

const VERIFY = ['set', 'reduce', 'timed', 'maxStates', 'maxBytes', 'liveness', 'stopAtFirst', 'signal', 'onProgress'];
const SIMULATE = ['set', 'seed', 'for', 'partitions', 'faults', 'maxFirings', 'limits', 'signal', 'onProgress'];

export function check<P extends object>(subject: Subject<P>, options: Params<P> = {}): Checked {
  checkOptions('check()', options, ['set']);
  return checkModel(buildScenario(subject, options.set).model);
}

export function verify<P extends object>(
  subject: Subject<P>,
  options: VerifyOptions & Params<P> & { reduce: true },
): Promise<ReducedVerification>;
export function verify<P extends object>(
  subject: Subject<P>,
  options?: VerifyOptions & Params<P> & { reduce?: false },
): Promise<Verification>;
export function verify<P extends object>(
  subject: Subject<P>,
  options: VerifyOptions & Params<P> & Reducing,
): Promise<Verification | ReducedVerification>;
export async function verify<P extends object>(
  subject: Subject<P>,
  options: VerifyOptions & Params<P> & Reducing = {},
) {
  checkOptions('verify()', options, VERIFY);
  return verifyScenario(buildScenario(subject, options.set), options);
}

export async function simulate<P extends object>(
  subject: Subject<P>,
  options: SimulateOptions & Params<P> = {},
): Promise<Simulation> {
  checkOptions('simulate()', options, SIMULATE);
  return simulateScenario(buildScenario(subject, options.set), options);
}

/** Simulates every combination of the values, each over several seeds. */
export async function compare<P extends object>(
  scenario: Scenario<P>,
  values: { readonly [Name in keyof NoInfer<P>]?: readonly P[Name][] },
  options: CompareOptions & Params<P> = {},
): Promise<Comparison> {
  checkOptions('compare()', options, [...SIMULATE, 'seeds']);
  const choices = combinationsOf(values as Record<string, unknown[]>).map((params) => ({
    params,
    build: () => buildScenario(scenario, { ...options.set, ...params }),
  }));
  return compareScenarios(choices, options);
}

/** Takes the steps of one of `verify`'s violations again. */
export async function replay<P extends object>(
  subject: Subject<P>,
  violation: Trace,
  options: Params<P> = {},
): Promise<Replay> {
  checkOptions('replay()', options, ['set']);
  return replayScenario(buildScenario(subject, options.set), violation);
}

/** Starts a net in virtual time, with mocks for its effects. */
export async function testNet<P extends object>(
  subject: Subject<P>,
  options: TestOptions & Params<P> = {},
): Promise<TestNet> {
  checkOptions('testNet()', options, ['set', 'at', 'mocks', 'partitions', 'seed', 'history', 'limits']);
  return startTest(buildScenario(subject, options.set), options);
}

export async function draw<P extends object>(
  subject: Subject<P>,
  options: { format?: Format; open?: readonly string[] } & Params<P> = {},
): Promise<string> {
  checkOptions('draw()', options, ['set', 'format', 'open']);
  return drawModel(buildScenario(subject, options.set).model, options.format ?? 'svg', options.open);
}
