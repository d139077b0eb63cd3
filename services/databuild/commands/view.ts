/** Wants, refs and runs for people. Refs and output come from jobs, so they are made printable. */

import { printable } from '../../command/logger.js';
import { columns, figure, list, sections } from '../../command/text.js';
import type { RefView, RunView } from '../client/refs.js';
import type { Branch } from '../client/tree.js';
import type { WantView } from '../client/wants.js';

const LAST_LINES = 20;

export type WantTree = WantView & Pick<Branch, 'waitsFor' | 'more'>;

export function nameOf(refs: readonly string[]): string {
  return refs.length <= 2 ? refs.join(' ') : `${refs[0]} … ${refs.at(-1)} (${figure(refs.length)} refs)`;
}

const statusOf = ({ status, late }: WantView) => `${status}${late ? ', late' : ''}`;

export function describeEnd(want: WantView, output = ''): string {
  const { failure, refs } = want;
  const at =
    failure &&
    (failure.upstream ? ` upstream, at ${failure.culprit}` : refs.length > 1 ? ` at ${failure.culprit}` : '');
  const cause = failure ? `${at}: ${failure.reason}${failure.run ? ` (run ${failure.run})` : ''}` : '';
  const lines = output.trim() ? output.trimEnd().split(/\r?\n/).slice(-LAST_LINES) : [];
  return [`${nameOf(refs)}: ${statusOf(want)}${cause}`, ...lines.map((line) => `  | ${line}`)]
    .map(printable)
    .join('\n');
}

export function describeWants(wants: readonly WantView[]): string {
  const rows = wants.map((want) => [want.id, statusOf(want), want.madeAt, nameOf(want.refs)]);
  return columns(['Want', 'Status', 'Made', 'Refs'], [], rows) || 'There are no wants.';
}

export function describeTree(want: WantTree): string {
  const lines = ({ waitsFor, more }: Pick<Branch, 'waitsFor' | 'more'>, indent: string): string[] => [
    ...waitsFor.flatMap((each) => [`${indent}${each.ref}: ${each.state}; ${each.why}`, ...lines(each, `${indent}  `)]),
    ...(more > 0 ? [`${indent}… ${figure(more)} shown above or left out`] : []),
  ];
  const times = Object.entries({
    'Data time': want.dataTime,
    Due: want.dueAt,
    Expires: want.expiresAt,
    Ended: want.endedAt,
  });
  const terms = times.flatMap(([name, time]) => (time ? `${name} ${time}` : [])).join(', ');
  return sections(`${describeEnd(want)}\n${terms}`, list('It waits for', lines(want, '')));
}

export function describeTaints({ refs, ignored }: { refs: string[]; ignored: string[] }, dryRun = false): string {
  const tainted = list(dryRun ? 'It would taint:' : 'Tainted:', refs) || 'Nothing was tainted.';
  return sections(tainted, list('Neither live nor building:', ignored));
}

export function describeRef({ ref, state, why, runs }: RefView): string {
  const detailOf = ({ reason, missed }: RunView) => reason ?? nameOf(missed);
  const rows = runs.map((run) => [run.id, run.startedAt, run.outcome, String(run.exitStatus ?? '-'), detailOf(run)]);
  return sections(
    printable(`${ref}: ${state}; ${why}`),
    columns(['Run', 'Started', 'Outcome', 'Exit', 'Reason, or what it missed'], [], rows),
  );
}
