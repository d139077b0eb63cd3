/** `simulate --replay`: takes the traces of a saved verification again. */
import { decodeBuffer } from 'encoding-sniffer';
import { z } from 'zod';
import { messageOf, PetrimeshError } from '../../../../libs/net/errors.js';
import { PnmlSpace } from '../../../../libs/verify/pnml/pnml-space.js';
import { readPnml } from '../../../../libs/verify/pnml/read.js';
import { type Replay, replayIn, replayScenario } from '../../../../libs/verify/replay.js';
import { REPORT_FORMAT } from '../../../../libs/verify/search/report.js';
import { EXIT } from '../../../command/exit.js';
import { readInput } from '../../../command/files.js';
import { type LimitFlags, limitsFrom, type NetFlags } from '../../../command/flags.js';
import { isPnml, NetFile } from '../../../command/load-net.js';
import { printable } from '../../../command/logger.js';
import { sections } from '../../../command/text.js';
import { describeMarking, describeSteps } from './trace-view.js';

const Steps = z.array(
  z.object({
    is: z.enum(['fire', 'start', 'finish', 'deliver']),
    text: z.string(),
    binding: z.record(z.string(), z.string()).optional(),
  }),
);
const Saved = z.object({
  format: z.literal(REPORT_FORMAT, `this release reads format ${REPORT_FORMAT}`),
  net: z.string(),
  source: z
    .object({ scenario: z.string().optional(), net: z.string().optional(), set: z.array(z.string()) })
    .default({ set: [] }),
  violations: z.array(
    z.object({
      kind: z.enum(['deadlock', 'invariant', 'incident', 'endless']),
      name: z.string(),
      trace: Steps,
      loop: Steps.optional(),
      capacities: z.enum(['net', 'key']).optional(),
      timed: z.boolean().optional(),
    }),
  ),
});

export async function replay(file: string, report: string, flags: NetFlags & LimitFlags & { readonly json?: boolean }) {
  const { net: name, source: saved, violations } = readReport(report);
  const source = isPnml(file) ? undefined : await NetFile.open(file);
  // Flags override the report's scenario and settings, so that a user can see whether a change mends the failure.
  const { scenario, net } = (flags.scenario ?? flags.net) === undefined ? saved : flags;
  const chosen = { scenario, net, set: [...(scenario === saved.scenario ? saved.set : []), ...(flags.set ?? [])] };
  const replays: Replay[] = [];
  const setting = () => {
    try {
      const found = source?.build(source.choose(chosen, true));
      if (found && found.model.name !== name)
        throw new PetrimeshError('input', `${file} has net '${found.model.name}'. Give the file that was verified.`);
      return found;
    } catch (error) {
      throw new PetrimeshError('input', `${report} is a report on net '${printable(name)}'. ${messageOf(error)}`);
    }
  };
  for (const violation of violations) {
    const built = setting();
    replays.push(
      built
        ? await replayScenario(built, violation, limitsFrom(flags))
        : replayIn(new PnmlSpace(readPnml(readInput(file))), violation),
    );
  }
  const recurring = replays.filter(({ recurs }) => recurs).map(({ name, steps }) => ({ name, trace: steps }));
  const text = sections(...replays.map(describe)) || 'The report has no violation to replay.';
  console.log(flags.json ? JSON.stringify({ violations: recurring, replays }) : text);
  if (recurring.length > 0) process.exitCode = EXIT.failed;
}

function readReport(file: string): z.infer<typeof Saved> {
  const text = decodeBuffer(readInput(file), { defaultEncoding: 'utf-8' });
  try {
    return Saved.parse(JSON.parse(text));
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    const cause = issue ? `${issue.path.join('.')}: ${issue.message}` : 'it is not JSON';
    throw new PetrimeshError('input', `${file} is no report of verify (${cause}). Save one with verify -o FILE.`);
  }
}

function describe({ name, recurs, steps, refused, flaws, marking }: Replay): string {
  const ending = refused ? ['  This step is no longer possible:', ...describeSteps([refused], steps.length + 1)] : [];
  return [
    `'${printable(name)}' ${recurs ? 'happens again' : 'does not happen by these steps. Verify again, to see that it happens by no others'}.`,
    ...describeSteps(steps),
    ...describeMarking(marking),
    ...ending,
    ...flaws.map(({ message }) => `  ${printable(message)}`),
  ].join('\n');
}
