/** A simulation as text. */
import {
  comparisonHeadline,
  comparisonTable,
  headline,
  lapse,
  type Table,
  tablesOf,
  troublesOf,
  verdictOf,
} from '../../../../libs/draw/tables.js';
import type { Comparison } from '../../../../libs/sim/study/compare.js';
import type { Simulation } from '../../../../libs/sim/study/simulate.js';
import { printable } from '../../../command/logger.js';
import { columns, list, sections } from '../../../command/text.js';
import { describeSteps } from './trace-view.js';

export function describeSimulation(run: Simulation): string {
  const violations = run.violations.map(({ message, atSeconds, trace }) =>
    [
      `At ${lapse(atSeconds * 1000)}: ${printable(message)}`,
      ...(trace.length > 0 ? ['  The last steps were:'] : []),
      ...describeSteps(trace),
    ].join('\n'),
  );
  return sections(headline(run), run.limit, ...violations, ...tablesOf(run).map(asText), printable(verdictOf(run)));
}

export function describeComparison(comparison: Comparison): string {
  return sections(
    comparisonHeadline(comparison),
    list('Failures', troublesOf(comparison)),
    asText(comparisonTable(comparison)),
  );
}

function asText({ head, rows }: Table): string {
  return columns(head.slice(0, 1), head.slice(1), rows);
}
