/** A simulation as one HTML page, with no script and nothing loaded from elsewhere. */
import type { Model } from '../net/model.js';
import type { Comparison, Variant } from '../sim/study/compare.js';
import type { Simulation } from '../sim/study/simulate.js';
import { bestOf } from './best.js';
import { drawModel } from './draw.js';
import { escaped } from './markup.js';
import { barPlot, colourOf, legendOf, legendStyle, linePlot } from './plot.js';
import {
  amount,
  comparisonHeadline,
  comparisonTable,
  headline,
  labelOf,
  lapse,
  lapsesLike,
  type Mark,
  type Table,
  tablesOf,
  troublesOf,
  verdictOf,
  virtualTimesOf,
} from './tables.js';

const STYLE = `
  body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff; max-width: 1600px; margin: 2em auto; padding: 0 1em }
  h2 { margin-top: 1.6em; font-size: 1.15em }
  .table { overflow-x: auto; margin: 1em 0 }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums }
  th, td { padding: .2em .8em; text-align: right; white-space: pre; border-bottom: 1px solid #e4e4e4 }
  th:first-child, td:first-child { text-align: left; padding-left: 0 }
  .plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(320px, 100%), 1fr)); gap: 1em 1.5em }
  figure { margin: 0 } figcaption { font-weight: 600; overflow-wrap: anywhere }
  figure text { font-size: 11px; fill: #444 } .grid { stroke: #e4e4e4 }
  th { white-space: pre-wrap; vertical-align: bottom }
  @media (min-width: 800px) { th:first-child, td:first-child { position: sticky; left: 0; background: #fff } }
  .marked { background: #e3f4e8; font-weight: 600 } .marked small { display: block; font-weight: 400 }
  .best { border-left: 4px solid #17753f; padding: .3em .8em; background: #e3f4e8 }
  .bars { display: grid; grid-template-columns: fit-content(50%) 1fr auto; gap: .3em .6em; align-items: center; font-size: 12px }
  .bars > :nth-child(3n + 1), .legend, p { overflow-wrap: anywhere }
  .bar { position: relative; height: 16px } .bar b { display: block; height: 100%; opacity: .75 }
  .bar i { position: absolute; top: 4px; height: 8px; box-sizing: border-box; border: solid #000; border-width: 0 1px;
    background: linear-gradient(#000, #000) center / 100% 1px no-repeat }
  .legend { display: flex; flex-wrap: wrap; gap: .2em 1.4em; padding: 0; list-style: none } .legend svg { width: 36px }
  .wrong { border-left: 4px solid #c22; padding: .3em .8em; background: #fdf0f0 }
  .net svg { max-width: 100%; height: auto }`;

export function simulationPage(model: Model, run: Simulation): Promise<string> {
  const violations = run.violations.map(({ message, atSeconds }) => `At ${lapse(atSeconds * 1000)}: ${message}`);
  const busy = Object.entries(run.utilisation).map(([name, value]) => ({
    name,
    value,
    text: `${Math.round(value * 100)}%`,
  }));
  const waitTime = lapsesLike(Object.values(run.waiting).map(({ p90 }) => p90));
  const waits = Object.entries(run.waiting).map(([name, { p90 }]) => ({ name, value: p90, text: waitTime(p90) }));
  return page(model, [
    `<p>${escaped(headline(run))}</p><p><b>${escaped(verdictOf(run))}</b></p>`,
    ...[...violations, ...(run.limit ? [run.limit] : [])].map(errorBox),
    ...tablesOf(run, true).map(table),
    plots('Where the time goes', [barPlot('Busy', busy, 1), barPlot('Wait, 90th percentile', waits)]),
    ...overTime([{ name: run.net, run }], ''),
  ]);
}

export function comparisonPage(model: Model, comparison: Comparison): Promise<string> {
  const { variants, seeds } = comparison;
  const best = variants.length > 1 ? bestOf(comparison) : undefined;
  const nameOf = (variant: Variant) => `${labelOf(variant)}${variant === best?.variant ? ' ★\u00a0best' : ''}`;
  const bars = (
    title: string,
    of: (variant: Variant) => { mean: number; margin: number | null } | undefined,
    as: (value: number) => string,
  ) =>
    barPlot(
      title,
      variants.map((variant, i) => ({
        name: nameOf(variant),
        colour: colourOf(i),
        value: of(variant)?.mean ?? 0,
        margin: of(variant)?.margin,
        text: as(of(variant)?.mean ?? 0),
      })),
    );
  const rates = model.transitions.map(({ name }) =>
    bars(`${name} per second`, ({ throughput }) => throughput[name], amount),
  );
  const legend = `<p>With seed ${seeds[0]}. Point at a name to pick out its line.</p>${legendOf(variants.map(nameOf))}`;
  return page(
    model,
    [
      `<p>${escaped(comparisonHeadline(comparison))}</p>`,
      best ? `<p class="${best.variant ? 'best' : ''}">${escaped(best.text)}</p>` : '',
      ...troublesOf(comparison).map(errorBox),
      table({ ...comparisonTable(comparison), head: ['', ...variants.map(nameOf)] }),
      plots('Side by side', [
        bars('Virtual time', ({ virtualSeconds }) => virtualSeconds, virtualTimesOf(variants)),
        ...rates,
      ]),
      ...overTime(
        variants.map((variant) => ({ name: labelOf(variant), run: variant.runs[0] as Simulation })),
        legend,
      ),
    ],
    legendStyle(variants.length),
  );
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

async function page(model: Model, parts: readonly string[], style = ''): Promise<string> {
  const title = `Simulation of ${escaped(model.name)}`;
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title><style>${STYLE}
${style}</style>
<h1>${title}</h1>
${parts.join('\n')}
<h2>The net</h2><div class="net">${await drawModel(model, 'svg')}</div>
</html>
`;
}

function plots(heading: string, figures: readonly string[], legend = ''): string {
  return `<section><h2>${heading}</h2>${legend}<div class="plots">${figures.join('\n')}</div></section>`;
}

function table({ head, rows, marks = [] }: Table): string {
  if (rows.length === 0) return '';
  const cell = (text: string, mark: Mark | undefined, column: number) =>
    mark?.columns.includes(column)
      ? `<td class="marked">${escaped(text)}<small>${mark.word}</small></td>`
      : `<td>${escaped(text)}</td>`;
  const body = rows.map((cells, i) => `<tr>${cells.map((text, column) => cell(text, marks[i], column)).join('')}</tr>`);
  const top = head.map((text) => `<th>${escaped(text)}</th>`);
  return `<div class="table"><table><tr>${top.join('')}</tr>${body.join('')}</table></div>`;
}

function errorBox(text: string): string {
  return `<p class="wrong">${escaped(text)}</p>`;
}
