/** A net's places, transitions and arcs, and where to draw them. */
import { typesOf } from '../../libs/admin/client/keys.js';
import { type Layout, layOut } from '../../libs/draw/layout.js';
import { nameInId } from '../../libs/net/compile/compile.js';
import type { Deployment } from '../../libs/runtime/backend.js';

export type Outline = Awaited<ReturnType<typeof outlineOf>>;

/** By net. Graphviz is slow, and a net's structure seldom changes. */
const layouts = new Map<string, { readonly of: string; readonly layout: Promise<Layout> }>();

export async function outlineOf(
  { table, places, transitions = [] }: Deployment,
  withLayout: boolean,
  open: readonly string[] = [],
) {
  const nameOf = (id: string) => places.find((place) => place.id === id)?.name ?? nameInId(id);
  const outline = {
    name: table.net,
    places: places.map((place) => {
      const {
        name,
        key,
        capacity,
        archive,
        input,
        output,
        external,
        disk = false,
        subnet = null,
        colour,
        schema,
      } = place;
      return {
        ...{ name, key, capacity, archive, input, output, external, disk, subnet },
        fields: colour?.fields ?? null,
        keyTypes: typesOf([place]) as ('string' | 'number' | 'boolean')[] | null,
        schema: schema ? (JSON.parse(schema) as Record<string, unknown>) : null,
      };
    }),
    transitions: transitions.map(({ name, key, effect, subnet = null, arcs }) => ({
      ...{ name, keyed: key !== null, effect, subnet },
      arcs: arcs.map(([kind, place]) => ({ kind, place: nameOf(place) })),
    })),
  };
  const of = JSON.stringify([outline, open]);
  if (withLayout && layouts.get(table.net)?.of !== of) layouts.set(table.net, { of, layout: layOut(outline, open) });
  return { ...outline, layout: withLayout ? await layouts.get(table.net)?.layout : undefined };
}
