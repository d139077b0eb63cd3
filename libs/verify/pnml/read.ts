/** Reads PNML: a symmetric net, or a place/transition net, which is treated as a symmetric net with one colour. */
import { type Pattern, patternsOf } from './patterns.js';
import { Declarations, DOT, type Sort } from './sorts.js';
import { type Bag, type BagTerm, type Conjunct, Terms } from './terms.js';
import { finish, type Work } from './work.js';
import { type Element, parseXml } from './xml.js';

export interface PnmlPlace {
  readonly index: number;
  readonly name: string;
  readonly sort: Sort;
  readonly initial: Bag;
}

export interface PnmlTransition {
  readonly element: Element;
  readonly name: string;
  readonly terms: Terms;
  readonly guard: readonly Conjunct[];
  /** Some of the tokens that its input arcs need. Each names a variable. */
  readonly patterns: { readonly place: PnmlPlace; readonly digits: Pattern }[];
  readonly arcs: { readonly place: PnmlPlace; readonly takes: boolean; readonly bag: BagTerm }[];
}

export interface PnmlNet {
  readonly name: string;
  readonly places: readonly PnmlPlace[];
  readonly transitions: readonly PnmlTransition[];
  /** An estimate of its memory. */
  readonly bytes: number;
}

/** Unfolding makes a plan for each pattern of a transition, with a stage for each, so their number is bounded. */
const MAX_PATTERNS = 24;
const NODES_BETWEEN_YIELDS = 1000;
const NODES = ['place', 'transition', 'referencePlace', 'referenceTransition'];
/** Some tools write these labels as attributes. Ignoring one would change the net's meaning, so they are refused. */
const LABELS = /^(weight|inscription|(initial)?marking|tokens|capacity|priority)$/i;
const NET_TYPES = /\/(ptnet|ptNetb|pnmlcoremodel|symmetricnet|highlevelnet|pt-hlpng)\/?$|^P\/T net$/i;

export function readPnml(source: string | Uint8Array): PnmlNet {
  return finish(reading(source));
}

export function* reading(source: string | Uint8Array): Work<PnmlNet> {
  const { root, bytes } = yield* parseXml(source);
  if (root.name !== 'pnml') root.refuse(`the document is <${root.name}>, and must be <pnml>`);
  const net = root.child('net') ?? root.refuse('<pnml> holds no <net>');
  if (!NET_TYPES.test(net.attribute('type'))) {
    net.refuse(`the net type '${net.attribute('type')}' is not supported. Only ptnet and symmetricnet are`);
  }
  const contents = contentsOf(net);
  const named = (name: string) => contents.filter((element) => element.name === name);
  const declarations = new Declarations(named('declaration').flatMap((each) => structureOf(each).children));
  let work = 0;
  const isDue = (more: number) => {
    work += more;
    if (work < NODES_BETWEEN_YIELDS) return false;
    work = 0;
    return true;
  };
  const nodes = new Map<string, Element>();
  for (const node of contents.filter(({ name }) => NODES.includes(name))) {
    if (nodes.has(node.attribute('id'))) node.refuse(`the id '${node.attribute('id')}' is used twice`);
    nodes.set(node.attribute('id'), node);
    if (isDue(1)) yield bytes;
  }
  for (const element of contents) {
    const label = Object.keys(element.attributes).find((name) => LABELS.test(name));
    if (label) element.refuse(`the attribute '${label}' is not PNML. Use <initialMarking> and <inscription> elements`);
    if (isDue(1)) yield bytes;
  }
  const places = new Map<Element, PnmlPlace>();
  for (const [node, name] of withNames(named('place'))) {
    const place = placeOf(node, name, places.size, declarations);
    places.set(node, place);
    if (isDue(1 + place.initial.size)) yield bytes;
  }
  const transitions = new Map<Element, PnmlTransition>();
  for (const [node, name] of withNames(named('transition'))) {
    transitions.set(node, transitionOf(node, name, declarations));
    if (isDue(1)) yield bytes;
  }
  for (const arc of named('arc')) {
    const from = endOf(arc, 'source', nodes);
    const to = endOf(arc, 'target', nodes);
    const place = places.get(from) ?? places.get(to);
    const transition = transitions.get(from) ?? transitions.get(to);
    if (!place || !transition) return arc.refuse('an arc must join a place and a transition');
    checkOrdinary(arc.allow('name', 'inscription', 'hlinscription', 'type', 'arctype'));
    const bag = bagOf(arc, 'inscription', 'hlinscription', place.sort, transition.terms);
    if (!bag && place.sort !== DOT) arc.refuse('an arc of a coloured place needs an <hlinscription>');
    transition.arcs.push({ place, takes: places.has(from), bag: bag ?? (() => new Map([[0, 1]])) });
    if (places.has(from)) addPatterns(transition, place, arc);
    if (isDue(1)) yield bytes;
  }
  const name = net.attributes.id ?? 'net';
  return { name, places: [...places.values()], transitions: [...transitions.values()], bytes };
}

function addPatterns({ patterns, terms }: PnmlTransition, place: PnmlPlace, arc: Element): void {
  const inscription = arc.child('hlinscription');
  for (const digits of inscription ? patternsOf(structureOf(inscription), place.sort, terms) : []) {
    const bindsVariable = digits.some(({ variable }) => variable !== undefined);
    if (bindsVariable && patterns.length < MAX_PATTERNS) patterns.push({ place, digits });
  }
}

function contentsOf(page: Element): Element[] {
  page.allow('name', 'page', 'declaration', 'arc', ...NODES);
  return page.children.flatMap((child) => (child.name === 'page' ? contentsOf(child) : child));
}

/** Pairs each node with its name. PNML's names are optional and may repeat; if any do repeat, all nodes go by their ids. */
function withNames(nodes: readonly Element[]): [Element, string][] {
  const names = nodes.map((node) => node.child('name')?.child('text')?.text.trim() || node.attribute('id'));
  const unique = new Set(names).size === names.length;
  return nodes.map((node, i) => [node, unique ? names[i]! : node.attribute('id')]);
}

function placeOf(node: Element, name: string, index: number, declarations: Declarations): PnmlPlace {
  const type = node.allow('name', 'type', 'initialMarking', 'hlinitialMarking').child('type');
  const sort = type ? declarations.sortOf(structureOf(type)) : DOT;
  const terms = new Terms(declarations);
  const marking = bagOf(node, 'initialMarking', 'hlinitialMarking', sort, terms);
  if (terms.variables.length > 0) node.refuse('an initial marking cannot hold a variable');
  return { index, name, sort, initial: marking?.([]) ?? new Map() };
}

function transitionOf(element: Element, name: string, declarations: Declarations): PnmlTransition {
  const condition = element.allow('name', 'condition').child('condition');
  const terms = new Terms(declarations);
  const guard = condition ? terms.conjuncts(structureOf(condition)) : [];
  return { element, name, terms, guard, patterns: [], arcs: [] };
}

function endOf(arc: Element, end: 'source' | 'target', nodes: ReadonlyMap<string, Element>): Element {
  let id = arc.attribute(end);
  let user = arc;
  for (let hops = 0; hops <= nodes.size; hops++) {
    const node = nodes.get(id) ?? user.refuse(`there is no place or transition '${id}'`);
    if (!node.name.startsWith('reference')) return node;
    id = node.attribute('ref');
    user = node;
  }
  return user.refuse('the references go round in a circle');
}

/** Tools mark inhibitor and reset arcs in three ways. */
function checkOrdinary(arc: Element): void {
  const label = arc.child('type') ?? arc.child('arctype');
  const type = arc.attributes.type ?? label?.attributes.value ?? label?.child('text')?.text.trim() ?? 'normal';
  if (type !== 'normal') (label ?? arc).refuse(`an arc of type '${type}' is not supported. Only ordinary arcs are`);
}

function bagOf(node: Element, plain: string, coloured: string, sort: Sort, terms: Terms): BagTerm | undefined {
  const number = node.child(plain);
  const term = node.child(coloured);
  if (term) return terms.bag(structureOf(term), sort);
  if (!number) return undefined;
  if (sort !== DOT) number.refuse(`a coloured place needs <${coloured}>, not <${plain}>`);
  const text = number.child('text') ?? number.refuse(`<${plain}> lacks its <text>`);
  const count = text.integer(text.text, 0);
  return () => new Map(count > 0 ? [[0, count]] : []);
}

function structureOf(label: Element): Element {
  const structure = label.child('structure');
  return structure?.content ?? label.refuse(`<${label.name}> has no <structure>, and its text alone cannot be read`);
}
