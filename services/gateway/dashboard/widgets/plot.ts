/** A small line of values over time. */
import { svg } from '../dom.js';
import { figure, span } from '../format.js';
import type { Series } from '../watch.js';

const WIDTH = 340;
const HEIGHT = 92;
const TOP = 14;
const BOTTOM = 14;

/** The line breaks where a value is unknown. */
export function plot(series: Series): SVGElement {
  const first = series[0]?.[0] ?? 0;
  const last = series.at(-1)?.[0] ?? 0;
  const most = Math.max(1, ...series.map(([, value]) => value || 0));
  const floor = HEIGHT - BOTTOM;
  const steps = series.map(([time, value], i) => {
    const point = `${(((time - first) / Math.max(1, last - first)) * WIDTH).toFixed(1)},${(floor - (value / most) * (floor - TOP)).toFixed(1)}`;
    return Number.isNaN(value) ? '' : Number.isNaN(series[i - 1]?.[1] ?? Number.NaN) ? `M${point}h0` : `L${point}`;
  });
  return svg(
    'svg',
    { class: 'plot', viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: 'img', 'aria-label': 'Over time' },
    ...[TOP, floor].map((y) => svg('line', { x1: 0, x2: WIDTH, y1: y, y2: y })),
    svg('text', { x: 0, y: TOP - 4 }, figure(most)),
    svg('text', { x: 0, y: HEIGHT - 2 }, `${span(last - first)} ago`),
    svg('text', { x: WIDTH, y: HEIGHT - 2, 'text-anchor': 'end' }, 'now'),
    svg('path', { d: steps.join('') }),
  );
}
