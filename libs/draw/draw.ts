import { PetrimeshError } from '../net/errors.js';
import type { Model } from '../net/model.js';
import { toDot } from './dot.js';
import { toMermaid } from './mermaid.js';
import { pictureOf } from './picture.js';

const FORMATS = ['svg', 'dot', 'mermaid'] as const;
export type Format = (typeof FORMATS)[number];

export async function drawModel(model: Model, format: Format, open?: readonly string[]): Promise<string> {
  if (!FORMATS.includes(format)) throw new PetrimeshError('input', `The format must be one of: ${FORMATS.join(', ')}.`);
  const picture = pictureOf(model, open);
  if (format !== 'svg') return format === 'dot' ? toDot(picture) : toMermaid(picture);
  const graphviz = await (await import('@viz-js/viz')).instance();
  const svg = graphviz.renderString(toDot(picture), { format: 'svg' });
  // Without the XML prologue, the SVG can also be embedded in an HTML page.
  return svg.slice(svg.indexOf('<svg'));
}
