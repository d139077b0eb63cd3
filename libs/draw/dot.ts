import { escaped } from './markup.js';
import { type Arrow, LEGEND, type Node, type Picture } from './picture.js';

const SHAPES: Record<Node['is'], string> = {
  place: 'shape=ellipse, fillcolor="#ffffff"',
  pool: 'shape=ellipse, fillcolor="#fff4dc"',
  archive: 'shape=cylinder, fillcolor="#eeeeee"',
  transition: 'shape=box, fillcolor="#e3ecf7"',
  effect: 'shape=box, fillcolor="#c5d9f1", penwidth=2',
  subnet: 'shape=box3d, fillcolor="#e6f2e0"',
};
const HEADS: Record<Arrow['is'], string> = {
  take: 'normal',
  put: 'normal',
  read: 'none',
  update: 'diamond',
  unless: 'odot',
  cancelledBy: 'tee',
};
const CROSSING = ', style=dashed, color="#c75b00", fontcolor="#a04900", penwidth=1.5';

export function toDot({ name, nodes, arrows }: Picture): string {
  const nets = [...new Set(nodes.map(({ net }) => net))];
  const groups = nets.flatMap((net, i) => {
    const own = nodes.filter((node) => node.net === net).map(nodeOf);
    return nets.length === 1
      ? own
      : [`subgraph cluster${i} {`, `label=<<b>${label(net)}</b>>; labelloc=t; color="#bbbbbb"`, ...own, '}'];
  });
  const lines = [
    `graph [fontname="Helvetica", fontsize=11, nodesep=0.4, ranksep=0.45, pad=0.2, label=<<br/><b>${label(name)}</b><br/>${LEGEND}>]`,
    'node [fontname="Helvetica", fontsize=12, style=filled, color="#444444"]',
    'edge [fontname="Helvetica", fontsize=9, color="#555555", arrowsize=0.8]',
    ...groups,
    ...arrows.map(({ from, to, is, words, crosses }) => {
      const text = words.map((line) => ` ${label(line)} `).join('<br/>');
      return `${from} -> ${to} [label=<${text}>, arrowhead=${HEADS[is]}${crosses ? CROSSING : ''}]`;
    }),
  ];
  return `digraph net {\n${lines.map((line) => `  ${line}\n`).join('')}}\n`;
}

function nodeOf({ id, is, name, notes }: Node): string {
  const small = `<font point-size="9">${notes.map(label).join('<br/>')}</font>`;
  return `${id} [label=<<b>${label(name)}</b><br/>${small}>, ${SHAPES[is]}]`;
}

/** Graphviz expands `\N` and the like even in HTML labels, and after decoding entities, so backslashes are doubled first. */
function label(text: string): string {
  return escaped(text.replaceAll('\\', '\\\\'));
}
