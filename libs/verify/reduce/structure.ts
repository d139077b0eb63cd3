/**
 * Draws all that decides how the known atoms behave as a graph, and nothing of their values. So an automorphism of it maps
 * runs to runs: it exchanges keys or tokens that the net's code treats alike, whatever they are called.
 */
import type { Atom, Share, TokenAtom } from '../net/atoms.js';
import { Choice } from '../net/choices.js';
import type { Multiset } from '../net/multiset.js';
import { cancellationOf, channelOf } from './dependence.js';
import type { Counter, Event, Events } from './events.js';
import type { Known } from './known.js';
import { LabelledGraph } from './labelled-graph.js';

/** Node `i` is `events.atoms[i]`, and the events follow in order. */
export function graphOf(events: Events, known: Known, initial: Multiset): LabelledGraph {
  const graph = new LabelledGraph();
  const atFirst = new Map(Array.from(initial.ids.subarray(0, initial.size), (id, i) => [id, initial.counts[i]!]));
  for (const atom of events.atoms)
    graph.node(atom, `${kindOf(atom)} ${atFirst.get(atom.id) ?? 0} ${known.copies[atom.id]}`);
  for (const event of events.all) graph.node(event, roleOf(event));

  // All that is unknown is alike: to reach any of it restarts the search.
  const nodeOf = (atom: Atom) => (events.isKnown(atom) ? graph.node(atom, '') : graph.node('unknown', 'unknown'));
  const thing = (name: string) => graph.node(name, name.split(' ')[0]!);
  const counters = new Set<Counter>();
  const counterOf = (counter: Counter) => counters.add(counter) && graph.node(counter, 'counter');
  const isAlwaysAbsorbed = ({ identity }: TokenAtom) => {
    const counter = identity === undefined ? undefined : events.identities.get(identity);
    return counter?.lowerers.length === 0 && counter.valueIn({ count: ({ id }) => atFirst.get(id) ?? 0 }) > 0;
  };
  const linkPuts = (from: number, label: string, tokens: readonly TokenAtom[], replaced: readonly Atom[] = []) => {
    const freed = replaced.flatMap(({ holds }) => holds.map(({ identity }) => identity));
    for (const [i, token] of tokens.entries()) {
      const { identity } = token;
      const isSecond = identity !== undefined && tokens.findIndex((each) => each.identity === identity) < i;
      if (isSecond || (isAlwaysAbsorbed(token) && !freed.includes(identity))) continue;
      graph.link(from, label, nodeOf(token));
      if (identity !== undefined) graph.link(from, label, thing(`identity ${identity}`));
    }
  };
  const shareOf = (share: Share) => {
    const name = `share ${share.channel} ${share.tokens.map(({ id }) => id)}`;
    const size = graph.colours.length;
    const node = graph.node(name, `share ${share.tested}`);
    if (node < size) return node;
    graph.link(node, 'on', thing(channelOf(share)));
    linkPuts(node, 'lands', share.tokens);
    return node;
  };

  for (const [node, atom] of events.atoms.entries()) {
    if (atom.is === 'transit')
      for (const [i, share] of atom.shares.entries()) graph.link(node, `share ${i}`, shareOf(share));
    if (atom.is === 'owed') graph.link(node, 'is', thing(`owed ${atom.id}`));
    if (atom.is === 'firing' || atom.is === 'incident')
      for (const token of atom.holds) graph.link(node, 'holds', nodeOf(token));
    if (atom.is !== 'token') continue;
    if (atom.identity !== undefined) graph.link(node, 'is', thing(`identity ${atom.identity}`));
    for (const owed of events.owedFor(atom)) graph.link(node, `owes ${owed.promise.name}`, thing(`owed ${owed.id}`));
  }
  for (const [firing, seen] of events.cancellers) {
    const { progress, ticket } = firing;
    // Its versions that differ only in what has cancelled them share this node.
    graph.link(nodeOf(firing), 'is', thing(`${cancellationOf(firing)} ${JSON.stringify(progress)} ${ticket?.id}`));
    for (const [i, counter] of seen.entries()) graph.link(nodeOf(firing), `cancelled by ${i}`, counterOf(counter));
  }
  for (const [place, ofKeys] of events.fillings)
    for (const counter of ofKeys) graph.link(thing(`capacity:${place.index}`), 'of a key', counterOf(counter));
  for (const event of events.all) {
    const node = graph.node(event, '');
    for (const role of ['needs', 'removes', 'adds'] as const)
      for (const atom of event[role]) graph.link(node, role, nodeOf(atom));
    linkPuts(node, 'lands', event.lands, event.removes);
    for (const share of event.shares) graph.link(node, 'sends', shareOf(share));
    for (const { id } of event.settles) graph.link(node, 'settles', thing(`owed ${id}`));
    for (const [counter, limit] of event.tests) graph.link(node, `below ${limit}`, counterOf(counter));
  }
  for (const counter of counters)
    for (const [atom, weight] of counter.weights) graph.link(graph.node(counter, ''), `weighs ${weight}`, nodeOf(atom));
  return graph;
}

function kindOf(atom: Atom): string {
  if (atom.is === 'token') return `token ${atom.place.index} ${atom.delayMs}`;
  if (atom.is === 'owed') return `owed ${atom.promise.name}`;
  if (atom.is === 'incident') return `incident ${atom.match.transition.index} ${atom.isImpure}`;
  if (atom.is !== 'firing') return atom.is;
  const { match, cancelled, ticket } = atom;
  return `firing ${match.transition.index} ${cancelled.map((arc) => match.transition.cancels.indexOf(arc))} ${Boolean(ticket)}`;
}

function roleOf({ move }: Event): string {
  if (!(move instanceof Choice)) return 'arrival';
  const { match, ending } = move;
  if (ending) return `ending ${match.transition.index} ${ending.isAdded}`;
  // Which arc has which delayed token decides whether the net is at rest.
  const delays = match.tokens.map((bound) => Math.max(0, ...[bound].flat().map(({ delayMs }) => delayMs)));
  return `start ${match.transition.index} ${delays}`;
}
