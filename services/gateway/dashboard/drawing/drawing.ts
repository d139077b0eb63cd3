/**
 * The net, with its counts and rates. A chosen place or transition is shown with its neighbours and the arcs that test
 * it. A path is lit, and the rest is dimmed.
 */
import type { Box, Layout } from '../../../../libs/draw/layout.js';
import { changed, go, hashOf } from '../address.js';
import { about, button, html, show, svg } from '../dom.js';
import { sum } from '../format.js';
import type { Watch } from '../watch.js';
import type { Path } from './path.js';
import { Viewport, ZOOM_STEP } from './viewport.js';

const MAX_LETTERS = 28;
const ARROW_HEAD = {
  id: 'head',
  viewBox: '0 0 8 8',
  refX: 7,
  refY: 4,
  markerWidth: 8,
  markerHeight: 8,
  markerUnits: 'userSpaceOnUse',
  orient: 'auto-start-reverse',
};

export interface Focus {
  readonly place?: string | null;
  readonly transition?: string | null;
  readonly path?: Path;
}

interface Node {
  readonly kind: 'place' | 'transition' | 'subnet';
  readonly name: string;
  readonly value: string;
  readonly box: Box;
  readonly looks: Readonly<Record<string, boolean>>;
}

type Looks = Node['looks'];

const classesOf = (looks: Looks) =>
  Object.keys(looks)
    .filter((look) => looks[look])
    .join(' ');

export class Drawing {
  readonly element: HTMLElement;
  private readonly picture = svg('svg', { class: 'net', role: 'group', 'aria-label': 'The net' });
  private readonly viewport = new Viewport(this.picture);
  private readonly outline: Watch['outline'];
  private readonly layout: Layout;

  constructor(private readonly watch: Watch) {
    this.outline = watch.outline;
    this.layout = watch.outline.layout as Layout;
    const close = (name: string) => go(changed({ open: watch.open.filter((each) => each !== name) }));
    const controls = [
      button('+', 'zoom', () => this.viewport.zoom(ZOOM_STEP), { 'aria-label': 'Zoom in' }),
      button('−', 'zoom', () => this.viewport.zoom(1 / ZOOM_STEP), { 'aria-label': 'Zoom out' }),
      button('Fit', 'zoom', () => this.fit()),
      ...watch.open.map((name) => button(`Close ${name}`, name, () => close(name))),
    ];
    this.element = html('div', { class: 'canvas' }, html('div', { class: 'row' }, ...controls), this.picture);
    this.picture.addEventListener('click', (event) => {
      const isByKeyboard = event.detail === 0;
      if (!isByKeyboard && this.viewport.wasDragged) event.preventDefault();
      else if (event.target === this.picture && this.picture.querySelector('.chosen')) go({});
    });
    // A node is a link, which a browser would rather drag away than let the picture pan.
    this.picture.addEventListener('dragstart', (event) => event.preventDefault());
    // On the box, since an SVG element with this listener would become a stop of the Tab key.
    this.element.addEventListener('focusin', ({ target }) => {
      if ((target as Element).matches('.node:focus-visible')) this.viewport.reveal(target as Element);
    });
  }

  refresh(focus: Focus): void {
    const { layout } = this;
    const nodes = this.nodesFor(focus);
    const hasFocus = nodes.some(({ looks }) => looks.near || looks.lit);
    const dimmed = (looks: Looks) => ({ ...looks, dim: hasFocus && !looks.near && !looks.lit });
    const edges = layout.edges.map(({ place, transition, both, points: [start, ...rest] }) => {
      const from = this.outline.places[place]?.name;
      const to = this.outline.transitions[transition]?.name;
      const looks = {
        active: !focus.path && this.watch.rate(to) > 0,
        near: from === focus.place || to === focus.transition,
        lit: focus.path?.hasArc(from, to) ?? false,
      };
      return svg('path', {
        class: `edge ${classesOf(dimmed(looks))}`,
        d: `M${start}C${rest.join(' ')}`,
        'marker-end': 'url(#head)',
        'marker-start': both ? 'url(#head)' : undefined,
      });
    });
    const tests = this.arcsNear(focus)
      .filter(({ kind }) => kind !== 'take' && kind !== 'put' && kind !== 'update')
      .map(({ place, transition }) => {
        const from = layout.places[place] as Box;
        const to = layout.transitions[transition] as Box;
        return svg('path', { class: 'edge test', d: `M${from.x},${from.y}L${to.x},${to.y}` });
      });
    show(
      this.picture,
      svg('marker', ARROW_HEAD, svg('path', { d: 'M0,0L8,4L0,8z' })),
      svg('g', {}, ...edges, ...tests),
      ...nodes.map((node) => this.elementOf({ ...node, looks: dimmed(node.looks) })),
    );
  }

  fit(): void {
    const { width, height } = this.layout;
    this.viewport.frame([{ x: width / 2, y: height / 2, width, height }]);
  }

  /** Zooms to what is in focus, if the whole net is too large to read. */
  zoomTo(focus: Focus): void {
    const boxes = this.nodesFor(focus).flatMap(({ box, looks }) => (looks.near || looks.lit ? box : []));
    const isLarge = this.layout.width > this.picture.clientWidth || this.layout.height > this.picture.clientHeight;
    if (isLarge && boxes.length > 0) this.viewport.frame(boxes);
    else if (!this.picture.hasAttribute('viewBox')) this.fit();
  }

  /** From top to bottom, which is the order in which the Tab key visits them. */
  private nodesFor(focus: Focus): Node[] {
    const { watch, layout, outline } = this;
    const { path } = focus;
    const near = this.arcsNear(focus);
    const places = outline.places.map(({ name, archive, capacity, external, subnet }, i) => {
      const count = watch.marking.places[name];
      const here = path?.here.has(name) ?? false;
      const full = Object.values(watch.marking.partitions).some(
        ({ places }) => (places[name] ?? 0) >= (capacity ?? Infinity),
      );
      const looks = {
        archive,
        full,
        here,
        active: !path && Boolean(count),
        chosen: name === focus.place,
        near: near.some(({ place }) => place === i),
        lit: path?.places.has(name) ?? false,
      };
      const total = external ? 'imported' : `${watch.figure(count)}`;
      // Beside a path, the whole net's figures would pass for the path's own.
      const value = path ? (here ? 'here now' : '') : total;
      return { kind: 'place' as const, name, value, box: layout.places[i] as Box, looks, subnet };
    });
    const transitions = outline.transitions.map(({ name, keyed, effect, subnet }, i) => {
      const pauses =
        watch.pauses?.filter(({ transition, key }) => (transition ?? name) === name && (keyed || key === null)) ?? [];
      const isStopped = pauses.some(({ key }) => key === null);
      const rate = watch.rate(name);
      const looks = {
        effect,
        paused: pauses.length > 0,
        active: !path && rate > 0,
        chosen: name === focus.transition,
        near: near.some(({ transition }) => transition === i),
        lit: path?.transitions.has(name) ?? false,
      };
      const value = isStopped ? 'paused' : looks.paused ? 'key paused' : path ? '' : `${watch.figure(rate)}/s`;
      return { kind: 'transition' as const, name, value, box: layout.transitions[i] as Box, looks, subnet };
    });
    const members = [...places, ...transitions];
    const subnets = layout.subnets.map((box): Node => {
      const own = members.filter(({ subnet }) => subnet === box.name);
      const any = (look: string) => own.some(({ looks }) => (looks as Looks)[look]);
      const count = sum(own.map(({ kind, name }) => (kind === 'place' && watch.marking.places[name]) || 0));
      const looks = {
        active: !path && count > 0,
        near: any('near'),
        lit: any('lit'),
        here: any('here'),
        paused: any('paused'),
      };
      const value = path ? (looks.here ? 'here now' : '') : `${watch.figure(count)}`;
      return { kind: 'subnet', name: box.name, value: `${value} ▸`, box, looks };
    });
    const drawn = members.filter(({ subnet }) => !layout.subnets.some(({ name }) => name === subnet));
    return [...subnets, ...drawn].sort((a, b) => a.box.y - b.box.y || a.box.x - b.box.x);
  }

  private arcsNear(focus: Focus) {
    const { places, transitions } = this.outline;
    return transitions.flatMap(({ name, arcs }, transition) =>
      arcs
        .filter(({ place }) => name === focus.transition || place === focus.place)
        .map(({ kind, place }) => ({ kind, transition, place: places.findIndex((each) => each.name === place) })),
    );
  }

  private elementOf({ kind, name, value, box: { x, y, width, height }, looks }: Node): SVGElement {
    const href = hashOf(kind === 'subnet' ? changed({ open: [...this.watch.open, name] }) : { [kind]: name });
    const label = name.length > MAX_LETTERS ? `${name.slice(0, MAX_LETTERS - 1)}…` : name;
    const element = svg(
      'a',
      { href, class: `node ${kind} ${classesOf(looks)}`, 'data-name': name, 'aria-label': `${kind} ${name}: ${value}` },
      svg('title', {}, name),
      svg('rect', { x: x - width / 2, y: y - height / 2, width, height, rx: kind === 'place' ? height / 2 : 2 }),
      svg('text', { x, y: value === '' ? y + 4 : y - 3 }, label),
      svg('text', { x, y: y + 13, class: 'value' }, value),
    );
    return about(`${kind} ${name}`, element);
  }
}
