/** Traces and markings as text. */
import type { Step } from '../../../../libs/net/scenarios/trace.js';
import { printable } from '../../../command/logger.js';

const WIDTH = 116;
const MAX_TOKENS = 6;
/** Of a longer trace, the middle is left out. The JSON has it all. */
const MAX_STEPS = 60;

export function describeSteps(steps: readonly Step[], from = 1): string[] {
  const linesOf = (step: Step, i: number) => {
    const { is, text, transition, binding = {}, outcome, puts = [], incident } = step;
    const isStart = (other: Step) =>
      other.is === 'start' && other.transition === transition && sameBinding(other, step);
    const start = is === 'finish' ? steps.slice(0, i).findLastIndex(isStart) : -1;
    const head = `${String(from + i).padStart(4)}. ${text}${start >= 0 ? `, as started in ${from + start}` : ''}`;
    const lines = [
      ...(start >= 0 ? [] : Object.entries(binding).map(([arc, tokens]) => `${arc} = ${tokens}`)),
      ...shortened(puts).map((put) => `→ ${put}`),
    ].map((line) => clipped(`        ${line}`));
    return [
      clipped(`${head}${outcome ? `: outcome '${outcome}'` : ''}`),
      ...lines,
      ...(incident ? [`        ! ${printable(incident)}`] : []),
    ];
  };
  const skipped = Math.max(0, steps.length - MAX_STEPS);
  return steps.flatMap((step, i) => {
    if (i < MAX_STEPS / 2 || i >= MAX_STEPS / 2 + skipped) return linesOf(step, i);
    return i === MAX_STEPS / 2 ? `      … ${skipped} more steps …` : [];
  });
}

export function describeMarking(marking: Readonly<Record<string, readonly string[]>>): string[] {
  const places = Object.entries(marking);
  if (places.length === 0) return ['  Then every place is empty.'];
  const width = Math.max(...places.map(([name]) => name.length));
  const lines = places.flatMap(([name, tokens]) =>
    shortened(tokens).map((token, i) => `${(i === 0 ? name : '').padEnd(width)}  ${token}`),
  );
  return ['  Then the marking is', ...lines.map((line) => clipped(`      ${line}`))];
}

function sameBinding(a: Step, b: Step): boolean {
  return JSON.stringify(a.binding) === JSON.stringify(b.binding);
}

function shortened(tokens: readonly string[]): readonly string[] {
  return tokens.length > MAX_TOKENS + 1
    ? [...tokens.slice(0, MAX_TOKENS), `and ${tokens.length - MAX_TOKENS} more`]
    : tokens;
}

/** The end is kept, since it says where a token is. */
function clipped(line: string): string {
  return printable(line.length > WIDTH ? `${line.slice(0, WIDTH - 33)} … ${line.slice(-30)}` : line).toWellFormed();
}
