/** Numbers and times as text. */

export function figure(number: number | undefined): string {
  if (number === undefined || Number.isNaN(number)) return '–';
  return number.toLocaleString('en', { maximumFractionDigits: number < 10 ? 1 : 0 });
}

export const counted = (count: number, noun: string) => `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;

export const sum = (numbers: readonly number[]) => numbers.reduce((total, number) => total + number, 0);

type Units = readonly (readonly [size: number, name: string])[];

function scaled(amount: number, units: Units, smallest: string): string {
  const [size, unit] = units.find(([size]) => amount >= size) ?? [1, smallest];
  return `${figure(amount / size)} ${unit}`;
}

const TIMES: Units = [
  [86_400_000, 'd'],
  [3_600_000, 'h'],
  [60_000, 'min'],
  [1000, 's'],
];
const SIZES: Units = [
  [2 ** 30, 'GiB'],
  [2 ** 20, 'MiB'],
  [2 ** 10, 'KiB'],
];

export const span = (ms: number) => scaled(Math.max(0, ms), TIMES, 'ms');
export const size = (bytes: number) => scaled(bytes, SIZES, 'B');

const MOMENT = new Intl.DateTimeFormat('en', {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  fractionalSecondDigits: 3,
  hourCycle: 'h23',
  timeZoneName: 'short',
});

/** With its time zone, since an address may be shared with someone elsewhere. */
export const moment = (at: number | string) => MOMENT.format(new Date(at));
