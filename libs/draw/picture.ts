/** A net as labelled nodes and arrows, independent of the output format. */

import { conditionsOf, sidePutsOf } from '../net/arcs.js';
import { notFound } from '../net/checks.js';
import type { ArcModel, Model, PlaceModel, TransitionModel } from '../net/model.js';

export interface Node {
  /** Generated, so that no user's text is ever used as an identifier. */
  readonly id: string;
  readonly is: 'place' | 'pool' | 'archive' | 'transition' | 'effect' | 'subnet';
  readonly net: string;
  readonly name: string;
  readonly notes: readonly string[];
  readonly subnet?: string | undefined;
}

export interface Arrow {
  readonly from: string;
  readonly to: string;
  readonly is: ArcModel['kind'] | 'put';
  readonly words: readonly string[];
  readonly crosses: boolean;
}

export interface Picture {
  readonly name: string;
  readonly nodes: readonly Node[];
  readonly arrows: readonly Arrow[];
}

export const LEGEND = 'Dashed orange arcs cross partitions. Any other put does if it names another key.';

/** Each subnet is one box, unless it is among those to `open`. */
export function pictureOf(model: Model, open: readonly string[] = []): Picture {
  const registers = new Set(model.places.map(({ defaults }) => defaults?.register));
  const places = model.places.filter((place) => !registers.has(place));
  const nodes = [...places.map((place) => placeNode(model, place)), ...model.transitions.map(transitionNode)];
  const known = [...new Set(nodes.flatMap(({ subnet }) => subnet ?? []))];
  for (const name of open) if (!known.includes(name)) throw notFound('subnet', name, known);
  const arrows = model.transitions.flatMap((each) => [...inputs(each), ...outputs(each), ...sideOutputs(each, open)]);
  return { name: model.name, ...withBoxes(nodes, arrows, open) };
}

function withBoxes(nodes: readonly Node[], arrows: readonly Arrow[], open: readonly string[]): Omit<Picture, 'name'> {
  const boxes = new Map<string, Node>();
  const shownAs = new Map(
    nodes.map((node) => {
      const { id, net, subnet } = node;
      if (subnet === undefined || open.includes(subnet)) return [id, node];
      const box = boxes.get(`${net}\n${subnet}`) ?? {
        id: `s${boxes.size}`,
        is: 'subnet',
        net,
        name: subnet,
        notes: ['subnet'],
      };
      boxes.set(`${net}\n${subnet}`, box);
      return [id, box];
    }),
  );
  const outer = arrows.flatMap((arrow) => {
    const [from, to] = [arrow.from, arrow.to].map((id) => shownAs.get(id)) as [Node, Node];
    const words = from.is === 'subnet' || to.is === 'subnet' ? arrow.words.slice(0, 1) : arrow.words;
    return from === to ? [] : { ...arrow, from: from.id, to: to.id, words };
  });
  const distinct = new Map(
    outer.map((arrow, i) => [/s/.test(arrow.from + arrow.to) ? [arrow.from, arrow.to, arrow.is].join() : i, arrow]),
  );
  return { nodes: [...new Set(shownAs.values())], arrows: [...distinct.values()] };
}

/** What it puts for its parts goes without saying while those are closed. */
function sideOutputs(transition: TransitionModel, open: readonly string[]): Arrow[] {
  return sidePutsOf(transition)
    .filter((place) => place === transition.tickets?.place || open.includes(place.subnet as string))
    .map((place) => ({ from: `t${transition.index}`, to: `p${place.index}`, is: 'put', words: [''], crosses: false }));
}

function placeNode({ initial }: Model, place: PlaceModel): Node {
  const { key, order, identity, capacity, archive } = place;
  const tokens = initial.reduce((sum, each) => sum + (each.place === place ? each.values.length : 0), 0);
  const roles = (['input', 'output', 'archive', 'background', 'disk'] as const).filter((role) => place[role]);
  const notes = [
    [key === undefined ? 'pool' : `key: ${key}`, ...roles, ...(place.external ? ['imported'] : [])].join(' · '),
    order && `order: ${order.by} ${order.descending ? '↓' : '↑'}`,
    identity && `unique${identity.length > 0 ? `: ${identity.join(', ')}` : ''}`,
    capacity < Infinity && `capacity ${capacity}`,
    place.defaults && 'has a default',
    tokens > 0 && `● ${tokens}`,
  ];
  const is = archive ? 'archive' : key === undefined ? 'pool' : 'place';
  return { id: `p${place.index}`, is, net: place.net, name: place.ownName, subnet: place.subnet, notes: texts(notes) };
}

function transitionNode({ index, net, ownName, key, arcs, steps, effect, definition }: TransitionModel): Node {
  const notes = [
    key ? `key: ${arcs[key.slot]?.as}.${key.field}` : 'at the home key',
    ...steps.map((step) => step.kind === 'guard' && `[${step.name}]`),
    definition.priority !== 0 &&
      (definition.priority < Number.MAX_SAFE_INTEGER ? `priority ${definition.priority}` : 'goes first'),
    effect && `effect${effect.concurrency ? `, ${effect.concurrency} at once` : ''}`,
    effect?.retry && `${effect.retry.attempts} tries`,
  ];
  return {
    id: `t${index}`,
    is: effect ? 'effect' : 'transition',
    net,
    name: ownName,
    subnet: definition.subnet,
    notes: texts(notes),
  };
}

function inputs(transition: TransitionModel): Arrow[] {
  return [...transition.steps, ...transition.cancels].flatMap((arc) => {
    if (arc.kind === 'guard') return [];
    const { kind, as, count, early, place, remote } = arc;
    const size =
      count &&
      ` × ${'keys' in count || count.kind === 'computed' ? 'n' : `${count.kind === 'batch' ? 'up to ' : ''}${count.size}`}`;
    const when = early ? ', early' : arc.waitedMs === undefined ? '' : `, after ${arc.waitedMs / 1000} s`;
    const name = arc.use ? 'use' : `${kind === 'take' ? '' : kind} ${as}${size ?? ''}${when}`.trim();
    return {
      from: `p${place.index}`,
      to: `t${transition.index}`,
      is: kind,
      words: [name, ...conditionsOf(transition, arc)],
      crosses: remote,
    };
  });
}

/** One arrow for each place, with the outcomes that use it unless all do. */
function outputs(transition: TransitionModel): Arrow[] {
  const { outcomes, index } = transition;
  const places = new Set(outcomes.flatMap(({ arcs }) => arcs.map(({ place }) => place)));
  return Array.from(places, (place) => {
    const used = outcomes.flatMap(({ name, arcs }) => {
      const names = arcs
        .filter((arc) => arc.place === place)
        .map(({ as, many, count }) => (many ? `${as} × ${count ?? 'n'}` : as));
      return names.length > 0 ? { name, arcs: names.join(', ') } : [];
    });
    const words = [...new Set(used.map(({ arcs }) => arcs))].map((arcs) => {
      const names = used.filter((each) => each.arcs === arcs).map(({ name }) => name);
      return names.length === outcomes.length ? arcs : `${names.join(' | ')}: ${arcs}`;
    });
    return { from: `t${index}`, to: `p${place.index}`, is: 'put', words, crosses: putCrosses(transition, place) };
  });
}

/** Whether the arcs alone say that the put is for another key. */
function putCrosses({ net, key, arcs }: TransitionModel, place: PlaceModel): boolean {
  if (place.net !== net) return true;
  if (place.archive || (place.lent && place.key === undefined)) return false;
  const taken = arcs.filter((arc) => arc.place === place);
  return taken.length > 0 ? taken.some(({ remote }) => remote) : place.key !== key?.field;
}

function texts(notes: readonly unknown[]): string[] {
  return notes.filter((note) => typeof note === 'string');
}
