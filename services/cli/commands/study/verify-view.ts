/** A verification as text. */
import type { ReducedVerification, Verification } from '../../../../libs/verify/search/report.js';
import type { Counterexample } from '../../../../libs/verify/search/search.js';
import { printable } from '../../../command/logger.js';
import { counted, countTable, figure, list, sections } from '../../../command/text.js';
import { describeMarking, describeSteps } from './trace-view.js';

const MAX_NAMES = 30;

type Report = Verification | ReducedVerification;

export function describeVerification(report: Report, scenario: string | undefined): string {
  const { net, limit, states, edges, violations, bounds, seconds, walkedSteps } = report;
  const verdict = violations.length > 0 ? `Failed${limit ? ', and incomplete' : ''}` : limit ? 'Incomplete' : 'Passed';
  const size = `${counted(states, 'state')} and ${counted(edges, 'edge')}`;
  const places = Object.entries(bounds?.places ?? {});
  const largest = places.length > MAX_NAMES ? places.sort(([, a], [, b]) => b - a).slice(0, MAX_NAMES) : places;
  const walks = walkedSteps > 0 ? ` Random walks took ${figure(walkedSteps)} steps beyond it.` : '';
  return sections(
    `${verdict}: net '${printable(net)}'${scenario ? `, scenario '${scenario}',` : ''} has ${limit ? 'at least ' : ''}${size}${'reductions' in report ? ' after reduction' : ''} (${seconds.toFixed(1)} s).`,
    limit && `${limit}${walks}`,
    ...violations.map(describeViolation),
    list('Proved', report.proved),
    list('Not proved', report.notProved),
    list('Reductions', 'reductions' in report ? report.reductions : []),
    list('Behaviour', behaviourOf(report)),
    countTable(
      `Most tokens${limit ? ' seen' : ''}${largest.length < places.length ? ', in the fullest places' : ''}`,
      Object.fromEntries(largest),
    ),
    list('Taken for granted', report.assumptions),
  );
}

function describeViolation({ message, trace, shortest, marking, loop }: Counterexample): string {
  const way = shortest ? 'A shortest trace' : 'A trace, which may not be the shortest';
  return [
    printable(message),
    trace.length > 0 ? `  ${way}:` : '  It is so from the start.',
    ...describeSteps(trace),
    ...describeMarking(marking),
    ...(loop ? ['  From there these steps repeat:', ...describeSteps(loop, trace.length + 1)] : []),
  ].join('\n');
}

function behaviourOf(report: Report): string[] {
  const {
    complete,
    deadMarkings,
    deadlock,
    deadTransitions,
    live,
    liveTransitions,
    homeMarkings,
    doomedStates,
    cyclic,
  } = report;
  if (deadMarkings === null || deadTransitions === null || report.states === 0) return [];
  const names = (all: readonly string[]) =>
    `${all.slice(0, MAX_NAMES).join(', ')}${all.length > MAX_NAMES ? ', …' : ''}`;
  // A subnet's transitions have a dot in their names, and many are needed only in rare cases.
  const ownFirst = deadTransitions.toSorted((a, b) => Number(a.includes('.')) - Number(b.includes('.')));
  const allEnds = deadMarkings > 0 && !deadlock && !report.violations.some(({ kind }) => kind === 'incident');
  return [
    `${counted(deadMarkings, 'dead marking')}${complete ? '' : ' so far'}${allEnds ? ', accepted by `done`' : ''}.`,
    deadTransitions.length > 0 && `${complete ? 'Dead, and never firing' : 'Not seen to fire'}: ${names(ownFirst)}.`,
    deadTransitions.length === 0 && 'Every transition can fire.',
    live && 'Every transition is live: it can always fire again.',
    liveTransitions &&
      !live &&
      (liveTransitions.length > 0
        ? `Live, and always able to fire again: ${names(liveTransitions)}.`
        : 'No transition is live: each can stop for good.'),
    homeMarkings !== null && `${counted(homeMarkings, 'home marking')}, which can be reached from every state.`,
    doomedStates && `From ${counted(doomedStates, 'state')} no proper end can be reached.`,
    cyclic !== null && (cyclic ? 'Some steps can repeat.' : 'No state repeats, so every run ends.'),
  ].filter((line) => typeof line === 'string');
}
