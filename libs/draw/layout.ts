/** Lays a net out for the dashboard's live drawing. Graphviz is given only numbered nodes, so no name needs escaping. */

interface Member {
  readonly name: string;
  readonly subnet?: string | null;
}

interface Graph {
  readonly places: readonly Member[];
  readonly transitions: readonly (Member & {
    readonly arcs: readonly { readonly kind: string; readonly place: string }[];
  })[];
}

/** In pixels. `x` and `y` are its centre. */
export interface Box {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** The subnets that are closed. Their places and transitions have the same box. */
  readonly subnets: readonly (Box & { readonly name: string })[];
  /** In the graph's order. */
  readonly places: readonly Box[];
  readonly transitions: readonly Box[];
  /** The arcs that move tokens. `points` are a Bézier spline's, and `both` means that the token is taken and put back. */
  readonly edges: readonly {
    readonly place: number;
    readonly transition: number;
    readonly both: boolean;
    readonly points: readonly (readonly number[])[];
  }[];
}

const PIXELS_PER_INCH = 72;
const LETTER_PIXELS = 7.4;
const MAX_LETTERS = 28;

export async function layOut({ places, transitions }: Graph, open: readonly string[] = []): Promise<Layout> {
  const closed = [...new Set([...places, ...transitions].flatMap(({ subnet }) => subnet ?? []))].filter(
    (name) => !open.includes(name),
  );
  const idsOf = (members: readonly Member[], letter: string) =>
    members.map(({ subnet }, i) =>
      closed.includes(subnet as string) ? `s${closed.indexOf(subnet as string)}` : `${letter}${i}`,
    );
  const [placeIds, transitionIds] = [idsOf(places, 'p'), idsOf(transitions, 't')];
  const node = (id: string, name: string, padding: number) => {
    const width = Math.max(9, Math.min(MAX_LETTERS, name.length)) * LETTER_PIXELS + padding;
    return `${id} [width=${width / PIXELS_PER_INCH}]`;
  };
  const joins = transitions.flatMap(({ arcs }, transition) =>
    places.flatMap(({ name }, place) => {
      const has = (...kinds: string[]) => arcs.some((arc) => arc.place === name && kinds.includes(arc.kind));
      // A transition that takes nothing is positioned by the places that it reads.
      const takes = has('take', 'update') || (has('read') && !arcs.some(({ kind }) => kind === 'take'));
      const both = (has('take') && has('put')) || has('update');
      // A resource goes below the transition, so that the picture follows the work and not what it borrows.
      const above = takes && (!both || arcs[0]?.place === name);
      const ends = [placeIds[place], transitionIds[transition]];
      if (!(takes || has('put')) || ends[0] === ends[1]) return [];
      return { place, transition, ends: above ? ends : ends.reverse(), both, drawn: has('take', 'put', 'update') };
    }),
  );
  const dot = [
    'strict digraph { graph [nodesep=0.18, ranksep=0.32]; node [shape=box, label="", fixedsize=true, height=0.56]; edge [arrowhead=none]',
    ...places.flatMap(({ name }, i) => (placeIds[i] === `p${i}` ? node(`p${i}`, name, 26) : [])),
    ...transitions.flatMap(({ name }, i) => (transitionIds[i] === `t${i}` ? node(`t${i}`, name, 14) : [])),
    ...closed.map((name, i) => node(`s${i}`, name, 26)),
    ...joins.map(({ ends }) => ends.join(' -> ')),
    '}',
  ];
  const graphviz = await (await import('@viz-js/viz')).instance();
  const rows = graphviz
    .renderString(dot.join('\n'), { format: 'plain' })
    .split('\n')
    .map((line) => line.split(' '));
  const pixels = (inches: string | undefined) => Math.round(Number(inches) * PIXELS_PER_INCH * 10) / 10;
  const [width = 0, height = 0] = (rows[0] as string[]).slice(2).map(pixels);
  const rowsByName = new Map(rows.map((row) => [row[0] === 'edge' ? `${row[1]} ${row[2]}` : row[1], row]));
  const boxOf = (id: string): Box => {
    const [x = 0, y = 0, width = 0, tall = 0] = (rowsByName.get(id) as string[]).slice(2, 6).map(pixels);
    return { x, y: height - y, width, height: tall };
  };
  return {
    width,
    height,
    subnets: closed.map((name, i) => ({ name, ...boxOf(`s${i}`) })),
    places: placeIds.map(boxOf),
    transitions: transitionIds.map(boxOf),
    edges: joins
      .filter(({ drawn }) => drawn)
      .map(({ place, transition, ends, both }) => {
        const row = rowsByName.get(ends.join(' ')) as string[];
        const points = Array.from({ length: Number(row[3]) }, (_, i) => [
          pixels(row[4 + 2 * i]),
          height - pixels(row[5 + 2 * i]),
        ]);
        return { place, transition, both, points };
      }),
  };
}
