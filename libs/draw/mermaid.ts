import { escaped } from './markup.js';
import { type Arrow, LEGEND, type Node, type Picture } from './picture.js';

const SHAPES: Record<Node['is'], [string, string]> = {
  place: ['([', '])'],
  pool: ['([', '])'],
  archive: ['[(', ')]'],
  transition: ['[', ']'],
  effect: ['[[', ']]'],
  subnet: ['{{', '}}'],
};
/** For each kind: the link within a partition, and the one across partitions. */
const LINKS: Record<Arrow['is'], [string, string]> = {
  take: ['-->', '-.->'],
  put: ['-->', '-.->'],
  read: ['---', '-.-'],
  update: ['<-->', '<-.->'],
  unless: ['--o', '-.-o'],
  cancelledBy: ['--x', '-.-x'],
};

export function toMermaid({ nodes, arrows }: Picture): string {
  const nets = [...new Set(nodes.map(({ net }) => net))];
  const groups = nets.flatMap((net, i) => {
    const own = nodes
      .filter((node) => node.net === net)
      .map(({ id, is, name, notes }) => `${id}${SHAPES[is][0]}${label([name, ...notes])}${SHAPES[is][1]}`);
    return nets.length === 1 ? own : [`subgraph n${i} [${label([net])}]`, ...own, 'end'];
  });
  const crossing = arrows.flatMap(({ crosses }, i) => (crosses ? i : []));
  const lines = [
    `%% ${LEGEND}`,
    ...groups,
    ...arrows.map(({ from, to, is, words, crosses }) => `${from} ${LINKS[is][crosses ? 1 : 0]}|${label(words)}| ${to}`),
    ...(crossing.length > 0 ? [`linkStyle ${crossing} stroke:#c75b00`] : []),
  ];
  return `flowchart TD\n${lines.map((line) => `  ${line}\n`).join('')}`;
}

/** Mermaid finds formulas and icons even through entities, so a zero-width space breaks up what starts one. */
function label(lines: readonly string[]): string {
  const broken = (line: string) => line.replace(/\$(?=\$)|:(?=fa-)/g, '$&\u200b');
  return `"${lines.map((line) => escaped(broken(line), '#')).join('<br/>')}"`;
}
