/** Small plots as inline SVG. */
import { escaped } from './markup.js';
import { amount, lapse } from './tables.js';

export interface Line {
  readonly name: string;
  /** `values[i]` holds from the previous time until `seconds[i]`. */
  readonly seconds: readonly number[];
  readonly values: readonly number[];
}

export interface Bar {
  readonly name: string;
  readonly value: number;
  readonly margin?: number | null;
  readonly text: string;
}

/** Okabe and Ito's palette, whose colours colour-blind readers can tell apart. */
export const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#000000'];
const WIDTH = 360;
const HEIGHT = 170;
const LEFT = 62;
const TOP = 10;
const RIGHT = 12;
const BOTTOM = 24;
const BAR_HEIGHT = 24;
const BAR_LEFT = 140;
const BAR_WIDTH = 130;

export function linePlot(title: string, lines: readonly Line[]): string {
  const end = Math.max(...lines.map(({ seconds }) => seconds.at(-1) ?? 0)) || 1;
  const top = roundUp(Math.max(...lines.flatMap(({ values }) => values)));
  const x = (seconds: number) => (LEFT + (seconds / end) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value: number) => (HEIGHT - BOTTOM - (value / top) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const axes = [0, 0.5, 1].map(
    (share, i) =>
      `<path class="grid" d="M${x(0)} ${y(top * share)}H${x(end)}"/>` +
      `<text x="${LEFT - 6}" y="${y(top * share)}" dy="4" text-anchor="end">${amount(top * share)}</text>` +
      `<text x="${x(end * share)}" y="${HEIGHT - 6}" text-anchor="${['start', 'middle', 'end'][i]}">${lapse(end * share * 1000)}</text>`,
  );
  const paths = lines.map(({ name, seconds, values }, i) => {
    const steps = values.map((value, at) => `V${y(value)}H${x(seconds[at] ?? end)}`).join('');
    const d = `M${x(0)} ${y(values[0] ?? 0)}${steps}`;
    return `<path fill="none" stroke="${COLOURS[i % COLOURS.length]}" stroke-width="1.5" d="${d}"><title>${escaped(name)}</title></path>`;
  });
  return figure(title, HEIGHT, [...axes, ...paths]);
}

export function barPlot(title: string, bars: readonly Bar[], minScale = 0): string {
  const top = Math.max(minScale, ...bars.map(({ value, margin }) => value + (margin ?? 0))) || 1;
  const x = (value: number) => BAR_LEFT + (Math.max(0, value) / top) * BAR_WIDTH;
  const rows = bars.map(({ name, value, margin, text }, i) => {
    const y = i * BAR_HEIGHT + 12;
    const label = name.length > 22 ? `${name.slice(0, 21)}…` : name;
    return (
      `<text x="${BAR_LEFT - 6}" y="${y + 4}" text-anchor="end"><title>${escaped(name)}</title>${escaped(label)}</text>` +
      `<rect x="${BAR_LEFT}" y="${y - 8}" width="${x(value) - BAR_LEFT}" height="16" fill="#56b4e9"/>` +
      (margin ? `<path stroke="#000" d="M${x(value - margin)} ${y - 4}v8m0 -4H${x(value + margin)}m0 -4v8"/>` : '') +
      `<text x="${x(value + (margin ?? 0)) + 6}" y="${y + 4}">${escaped(text)}</text>`
    );
  });
  return figure(title, bars.length * BAR_HEIGHT, rows);
}

function figure(title: string, height: number, parts: readonly string[]): string {
  const svg = `<svg viewBox="0 0 ${WIDTH} ${height}" role="img" aria-label="${escaped(title)}">${parts.join('')}</svg>`;
  return `<figure><figcaption>${escaped(title)}</figcaption>${svg}</figure>`;
}

function roundUp(value: number): number {
  if (!(value > 0)) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}
