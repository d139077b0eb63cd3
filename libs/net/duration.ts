import { PetrimeshError } from './errors.js';

/** Milliseconds, or text such as '250ms', '30s', '5m', '2h', '1d'. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;

const UNITS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export function milliseconds(duration: Duration): number {
  const ms = signedMilliseconds(duration);
  return ms >= 0 ? ms : notDuration(duration);
}

export function signedMilliseconds(duration: Duration): number {
  const ms = typeof duration === 'string' ? parse(duration) : duration;
  return Number.isFinite(ms) ? ms : notDuration(duration);
}

function parse(text: string): number {
  const [, amount, unit = ''] = /^(-?\d*\.?\d+(?:e[+-]?\d+)?)(ms|s|m|h|d)$/.exec(text) ?? [];
  return Number(amount) * (UNITS[unit] ?? Number.NaN);
}

function notDuration(duration: Duration): never {
  const shown = typeof duration === 'string' ? `'${duration}'` : String(duration);
  throw new PetrimeshError(
    'input',
    `${shown} is not a duration. Give milliseconds (0 or more), or text such as '250ms', '30s', '5m', '2h' or '1d'.`,
  );
}

/** Parses a duration that a person has typed. Only 0 may lack a unit, since tools disagree on what a bare number means. */
export function typedMilliseconds(text: string): number | undefined {
  const ms = text === '0' ? 0 : parse(text);
  return Number.isFinite(ms) && ms >= 0 ? ms : undefined;
}
