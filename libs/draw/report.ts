/** A simulation as one HTML page, with no script and nothing loaded from elsewhere. */
import type { Model } from '../net/model.js';
import type { Comparison } from '../sim/study/compare.js';
import type { Simulation } from '../sim/study/simulate.js';
import { drawModel } from './draw.js';
import { escaped } from './markup.js';
import { barPlot, COLOURS, linePlot } from './plot.js';
import {
  amount,
  comparisonHeadline,
  comparisonTable,
  headline,
  labelOf,
  lapse,
  type Table,
  tablesOf,
  troublesOf,
  verdictOf,
} from './tables.js';

const STYLE = `
  body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 1160px; margin: 2em auto; padding: 0 1em }
  h2 { margin-top: 1.6em; font-size: 1.15em }
  .table { overflow-x: auto; margin: 1em 0 }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums }
  th, td { padding: .2em .8em; text-align: right; white-space: pre; border-bottom: 1px solid #e4e4e4 }
  th:first-child, td:first-child { text-align: left; padding-left: 0 }
  .plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: 1em 1.5em }
  figure { margin: 0 } figcaption { font-weight: 600; overflow-wrap: anywhere }
  figure text { font-size: 11px; fill: #444 } .grid { stroke: #e4e4e4 }
  .wrong { border-left: 4px solid #c22; padding: .3em .8em; background: #fdf0f0 }
  .net svg { max-width: 100%; height: auto }`;

export function simulationPage(model: Model, run: Simulation): Promise<string> {
  const violations = run.violations.map(({ message, atSeconds }) => `At ${lapse(atSeconds * 1000)}: ${message}`);
  const busy = Object.entries(run.utilisation).map(([name, value]) => ({
    name,
    value,
    text: `${Math.round(value * 100)}%`,
  }));
  const waits = Object.entries(run.waiting).map(([name, { p90 }]) => ({ name, value: p90, text: lapse(p90) }));
  return page(model, [
    `<p>${escaped(headline(run))}</p><p><b>${escaped(verdictOf(run))}</b></p>`,
    ...[...violations, ...(run.limit ? [run.limit] : [])].map(errorBox),
    ...tablesOf(run).map(table),
    plots('Where the time goes', [barPlot('Busy', busy, 1), barPlot('Wait, 90th percentile', waits)]),
    ...overTime([{ name: run.net, run }], ''),
  ]);
}

export function comparisonPage(model: Model, comparison: Comparison): Promise<string> {
  const { variants, seeds } = comparison;
  const bars = (
    title: string,
    of: (variant: (typeof variants)[number]) => { mean: number; margin: number | null } | undefined,
    as: (value: number) => string,
  ) =>
    barPlot(
      title,
      variants.map((variant) => ({
        name: labelOf(variant),
        value: of(variant)?.mean ?? 0,
        margin: of(variant)?.margin,
        text: as(of(variant)?.mean ?? 0),
      })),
    );
  const rates = model.transitions.map(({ name }) =>
    bars(`${name} per second`, ({ throughput }) => throughput[name], amount),
  );
  const legend = variants.map(
    (variant, i) => `<span style="color: ${COLOURS[i % COLOURS.length]}">━ ${escaped(labelOf(variant))}</span>`,
  );
  return page(model, [
    `<p>${escaped(comparisonHeadline(comparison))}</p>`,
    ...troublesOf(comparison).map(errorBox),
    table(comparisonTable(comparison)),
    plots('Side by side', [
      bars(
        'Virtual time',
        ({ virtualSeconds }) => virtualSeconds,
        (seconds) => lapse(seconds * 1000),
      ),
      ...rates,
    ]),
    ...overTime(
      variants.map((variant) => ({ name: labelOf(variant), run: variant.runs[0] as Simulation })),
      `<p>With seed ${seeds[0]}: ${legend.join(' &nbsp; ')}</p>`,
    ),
  ]);
}

function overTime(runs: readonly { readonly name: string; readonly run: Simulation }[], legend: string): string[] {
  const each = (part: 'tokens' | 'throughput') =>
    Object.keys(runs[0]?.run.series[part] ?? {}).map((title) =>
      linePlot(
        title,
        runs.map(({ name, run: { series } }) => ({ name, seconds: series.seconds, values: series[part][title] ?? [] })),
      ),
    );
  return [plots('Firings per second', each('throughput'), legend), plots('Tokens', each('tokens'), legend)];
}

async function page(model: Model, parts: readonly string[]): Promise<string> {
  const title = `Simulation of ${escaped(model.name)}`;
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title><style>${STYLE}</style>
<h1>${title}</h1>
${parts.join('\n')}
<h2>The net</h2><div class="net">${await drawModel(model, 'svg')}</div>
</html>
`;
}

function plots(heading: string, figures: readonly string[], legend = ''): string {
  return `<h2>${heading}</h2>${legend}<div class="plots">${figures.join('\n')}</div>`;
}

function table({ head, rows }: Table): string {
  const row = (cells: readonly string[], tag: string) =>
    `<tr>${cells.map((cell) => `<${tag}>${escaped(cell)}</${tag}>`).join('')}</tr>`;
  return rows.length > 0
    ? `<div class="table"><table>${row(head, 'th')}${rows.map((cells) => row(cells, 'td')).join('')}</table></div>`
    : '';
}

function errorBox(text: string): string {
  return `<p class="wrong">${escaped(text)}</p>`;
}
