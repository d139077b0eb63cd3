/** Small plots: lines as inline SVG, and bars as HTML, in which a long label can wrap. */
import { escaped } from './markup.js';
import { amount, lapsesLike } from './tables.js';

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
  readonly colour?: string;
}

/** Okabe and Ito's palette, whose colours colour-blind readers can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#000000'];
const DASHES = ['none', '7 3', '2 2', '9 2 2 2'];
/** In degrees. Steps of it never meet an earlier hue. */
const GOLDEN_ANGLE = 137.508;
const WIDTH = 360;
const HEIGHT = 170;
const LEFT = 62;
const TOP = 10;
const RIGHT = 12;
const BOTTOM = 24;

/** Every line has a colour of its own. Beyond the palette those come close to others, so the dashes differ too. */
export function colourOf(line: number): string {
  return COLOURS[line] ?? `hsl(${Math.round(line * GOLDEN_ANGLE) % 360} 70% ${line % 2 === 0 ? 32 : 46}%)`;
}

function strokeOf(line: number): string {
  const dashes = DASHES[Math.floor(line / COLOURS.length) % DASHES.length];
  return `fill="none" stroke="${colourOf(line)}" stroke-dasharray="${dashes}"`;
}

/** Pointing at a name, or focusing it, fades the other lines of the plots that follow in the same element. */
export function legendOf(names: readonly string[]): string {
  const items = names.map(
    (name, i) =>
      `<li class="key${i}" tabindex="0"><svg viewBox="0 0 36 8" aria-hidden="true"><path ${strokeOf(i)} stroke-width="3" d="M0 4H36"/></svg> ${escaped(name)}</li>`,
  );
  return `<ul class="legend">${items.join('')}</ul>`;
}

export function legendStyle(lines: number): string {
  const faded = Array.from(
    { length: lines },
    (_, i) => `section:has(.key${i}:is(:hover, :focus)) .line:not(.line${i})`,
  );
  return `${faded.join(',\n')} { opacity: .1 }`;
}

export function linePlot(title: string, lines: readonly Line[]): string {
  const end = Math.max(...lines.map(({ seconds }) => seconds.at(-1) ?? 0)) || 1;
  const top = roundUp(Math.max(...lines.flatMap(({ values }) => values)));
  const x = (seconds: number) => (LEFT + (seconds / end) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const y = (value: number) => (HEIGHT - BOTTOM - (value / top) * (HEIGHT - TOP - BOTTOM)).toFixed(1);
  const time = lapsesLike([end * 1000]);
  const axes = [0, 0.5, 1].map(
    (share, i) =>
      `<path class="grid" d="M${x(0)} ${y(top * share)}H${x(end)}"/>` +
      `<text x="${LEFT - 6}" y="${y(top * share)}" dy="4" text-anchor="end">${amount(top * share)}</text>` +
      `<text x="${x(end * share)}" y="${HEIGHT - 6}" text-anchor="${['start', 'middle', 'end'][i]}">${time(end * share * 1000)}</text>`,
  );
  const paths = lines.map(({ name, seconds, values }, i) => {
    const steps = values.map((value, at) => `V${y(value)}H${x(seconds[at] ?? end)}`).join('');
    const d = `M${x(0)} ${y(values[0] ?? 0)}${steps}`;
    return `<path class="line line${i}" ${strokeOf(i)} stroke-width="1.5" d="${d}"><title>${escaped(name)}</title></path>`;
  });
  const parts = [...axes, ...paths].join('');
  return figure(
    title,
    `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${escaped(title)}">${parts}</svg>`,
  );
}

export function barPlot(title: string, bars: readonly Bar[], minScale = 0): string {
  const top = Math.max(minScale, ...bars.map(({ value, margin }) => value + (margin ?? 0))) || 1;
  const share = (value: number) => `${((100 * Math.max(0, value)) / top).toFixed(1)}%`;
  const rows = bars.map(({ name, value, margin, text, colour = '#56b4e9' }) => {
    const low = Math.max(0, value - (margin ?? 0));
    const interval = margin ? `<i style="left: ${share(low)}; width: ${share(value + margin - low)}"></i>` : '';
    const bar = `<span class="bar"><b style="width: ${share(value)}; background: ${colour}"></b>${interval}</span>`;
    return `<span>${escaped(name)}</span>${bar}<span>${escaped(text)}</span>`;
  });
  return figure(title, bars.length > 0 ? `<div class="bars">${rows.join('')}</div>` : '<p>None.</p>');
}

function figure(title: string, content: string): string {
  return `<figure><figcaption>${escaped(title)}</figcaption>${content}</figure>`;
}

function roundUp(value: number): number {
  if (!(value > 0)) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 5, 6, 8].find((step) => step * power >= value) ?? 10);
}
