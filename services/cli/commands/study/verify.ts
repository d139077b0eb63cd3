import { isPetrimeshError, PetrimeshError } from '../../../../libs/net/errors.js';
import { verifyPnml } from '../../../../libs/verify/pnml/verify-pnml.js';
import type { Reducing, VerifyOptions } from '../../../../libs/verify/search/options.js';
import { verifyScenario } from '../../../../libs/verify/verify.js';
import { EXIT, exitStatusOf, stopSignal } from '../../../command/exit.js';
import { outputTo, readInput } from '../../../command/files.js';
import { type LimitFlags, limitsFrom, type NetFlags } from '../../../command/flags.js';
import { errorInFile, isPnml, NetFile } from '../../../command/load-net.js';
import { Progress } from '../../../command/progress.js';
import { counted, figure } from '../../../command/text.js';
import { describeVerification } from './verify-view.js';

interface VerifyFlags extends NetFlags, LimitFlags {
  readonly maxStates?: number;
  readonly maxMemory?: number;
  readonly liveness: boolean;
  readonly first?: boolean;
  readonly reduce?: boolean;
  readonly timed?: boolean;
  readonly out?: string;
  readonly json?: boolean;
}

export async function verify(file: string, given: VerifyFlags): Promise<void> {
  const save = given.out === undefined ? undefined : outputTo(given.out, file);
  const source = isPnml(file) ? undefined : await NetFile.open(file);
  const flags = source?.choose(given, true) ?? given;
  const { scenario, net, set = [] } = flags;
  if (!source && (scenario ?? net ?? set[0]) !== undefined) {
    throw new PetrimeshError(
      'input',
      'A PNML net has no scenarios or settings. Leave --scenario, --net and --set out.',
    );
  }
  const setting = source?.build(flags);
  const pnml = source ? undefined : readInput(file);
  const progress = new Progress();
  const options: VerifyOptions & Reducing = {
    ...{ maxStates: flags.maxStates, maxBytes: flags.maxMemory, liveness: flags.liveness, stopAtFirst: flags.first },
    ...{ reduce: flags.reduce, timed: flags.timed },
    signal: stopSignal(),
    onProgress({ phase, states, waiting, violations, bytes }) {
      if (phase === 'unfolding') return progress.show(`Unfolding: ${counted(states, 'binding')}`, []);
      const found = violations > 0 ? `, ${counted(violations, 'failure')} found` : '';
      const doing = phase === 'search' ? `${figure(waiting)} to look at` : 'walking at random';
      progress.show(`${figure(states)} states, ${doing}, ${figure(Math.round(bytes / 2 ** 20))} MiB${found}`, []);
    },
  };
  const report = await (setting
    ? verifyScenario(setting, options, limitsFrom(flags))
    : verifyPnml(pnml as Buffer, options)
  )
    .catch((error) => Promise.reject(isPetrimeshError(error) ? errorInFile(file, error) : error))
    .finally(() => progress.clear());

  const json = JSON.stringify({ ...report, source: { scenario, net, set } });
  save?.(`${json}\n`);
  console.log(flags.json ? json : describeVerification(report, scenario));
  if (report.violations.length > 0 && !flags.json) {
    const replay = `petrimesh simulate ${file} --replay ${flags.out ?? 'FILE'}`;
    console.error(`\nTo replay${save ? '' : ', save the report with -o FILE. Then'}: ${replay}`);
  }
  if (!report.passed) process.exitCode = options.signal?.aborted ? exitStatusOf(options.signal.reason) : EXIT.failed;
}
