/** The net, with its counts and rates. A chosen place or transition is shown with its neighbours, and the arcs that test it. */
import type { Box, Layout } from '../../../libs/draw/layout.js';
import { button, figure, html, link, show, svg } from './dom.js';
import type { Watch } from './watch.js';

const MAX_LETTERS = 28;
const MARGIN = 24;
const DRAG_PIXELS = 4;

export interface Chosen {
  readonly place: string | null;
  readonly transition: string | null;
}

export class Drawing {
  readonly element: HTMLElement;
  private readonly picture = svg('svg', { class: 'net' });
  private readonly layout: Layout;
  private view = { x: 0, y: 0, width: 0, height: 0 };

  constructor(private readonly watch: Watch) {
    this.layout = watch.outline.layout as Layout;
    const controls = [
      button('+', 'zoom', () => this.zoom(0.7)),
      button('−', 'zoom', () => this.zoom(1 / 0.7)),
      button('Fit', 'zoom', () => this.fit()),
      ...Array.from(watch.open, (name) => button(`Close ${name}`, name, () => this.toggle(name))),
    ];
    this.element = html('div', { class: 'canvas' }, this.picture, html('div', { class: 'row' }, ...controls));
    this.followPointer();
    this.fit();
  }

  refresh(chosen: Chosen): void {
    const { layout, watch } = this;
    const { places, transitions } = watch.outline;
    const near = this.neighboursOf(chosen);
    const dim = (isNear: boolean) => (isNear || near.length === 0 ? '' : ' dim');
    // With a partition down, there are at least so many.
    const atLeast = watch.marking.missing.length > 0 ? '≥ ' : '';
    const rates = transitions.map(({ name }) => watch.rate(name));
    const edges = layout.edges.map(({ place, transition, both, points: [start, ...rest] }) =>
      svg('path', {
        class: `edge${(rates[transition] as number) > 0 ? ' active' : ''}${dim(near.some((each) => each.place === place && each.transition === transition))}`,
        d: `M${start}C${rest.join(' ')}`,
        'marker-end': 'url(#head)',
        ...(both && { 'marker-start': 'url(#head)' }),
      }),
    );
    const tests = near
      .filter(({ kind }) => kind !== 'take' && kind !== 'put' && kind !== 'update')
      .map(({ place, transition }) => {
        const from = layout.places[place] as Box;
        const to = layout.transitions[transition] as Box;
        return svg('path', { class: 'edge test', d: `M${from.x},${from.y}L${to.x},${to.y}` });
      });
    const isHidden = (subnet: string | null) => layout.subnets.some(({ name }) => name === subnet);
    const subnetNodes = layout.subnets.map((box) => {
      const own = places.filter(({ subnet }) => subnet === box.name);
      const count = own.reduce((sum, { name }) => sum + (watch.marking.places[name] ?? 0), 0);
      const isNear = near.some(({ place, transition }) =>
        [places[place], transitions[transition]].some((each) => each?.subnet === box.name),
      );
      return node('subnet', box.name, `${atLeast}${figure(count)} ▸`, box, { active: count > 0 }, dim(isNear));
    });
    const placeNodes = places.flatMap(({ name, archive, capacity, external, subnet }, i) => {
      if (isHidden(subnet)) return [];
      const count = watch.marking.places[name];
      const full = Object.values(watch.marking.partitions).some(
        (each) => (each.places[name] ?? 0) >= (capacity ?? Infinity),
      );
      const looks = { archive, full, active: Boolean(count), chosen: name === chosen.place };
      const value = external ? 'imported' : `${atLeast}${figure(count)}`;
      return node('place', name, value, layout.places[i] as Box, looks, dim(near.some(({ place }) => place === i)));
    });
    const transitionNodes = transitions.flatMap(({ name, effect, subnet }, i) => {
      if (isHidden(subnet)) return [];
      const looks = { effect, active: (rates[i] as number) > 0, chosen: name === chosen.transition };
      return node(
        'transition',
        name,
        `${figure(rates[i])}/s`,
        layout.transitions[i] as Box,
        looks,
        dim(near.some(({ transition }) => transition === i)),
      );
    });
    const head = {
      id: 'head',
      viewBox: '0 0 8 8',
      refX: 7,
      refY: 4,
      markerWidth: 8,
      markerHeight: 8,
      markerUnits: 'userSpaceOnUse',
      orient: 'auto-start-reverse',
    };
    show(
      this.picture,
      svg('marker', head, svg('path', { d: 'M0,0L8,4L0,8z' })),
      svg('g', {}, ...edges, ...tests),
      ...subnetNodes,
      ...placeNodes,
      ...transitionNodes,
    );
  }

  /** Zooms to what is chosen and its neighbours, if the whole net does not fit in the window. */
  zoomTo(chosen: Chosen): void {
    const { layout } = this;
    const boxes = this.neighboursOf(chosen).flatMap(
      ({ place, transition }) => [layout.places[place], layout.transitions[transition]] as Box[],
    );
    if (boxes.length === 0) return;
    const left = Math.min(...boxes.map(({ x, width }) => x - width / 2));
    const right = Math.max(...boxes.map(({ x, width }) => x + width / 2));
    const top = Math.min(...boxes.map(({ y }) => y)) - MARGIN;
    const bottom = Math.max(...boxes.map(({ y }) => y)) + MARGIN;
    if (layout.width > innerWidth || layout.height > innerHeight) this.frame(left, top, right - left, bottom - top);
  }

  private neighboursOf(chosen: Chosen) {
    const { places, transitions } = this.watch.outline;
    return transitions.flatMap(({ name, arcs }, transition) =>
      arcs
        .filter(({ place }) => name === chosen.transition || place === chosen.place)
        .map(({ kind, place }) => ({ kind, transition, place: places.findIndex((each) => each.name === place) })),
    );
  }

  /** The page builds its view anew for the new outline. */
  private async toggle(subnet: string): Promise<void> {
    const { open } = this.watch;
    if (!open.delete(subnet)) open.add(subnet);
    await this.watch.readOutline();
    dispatchEvent(new HashChangeEvent('hashchange'));
  }

  private fit(): void {
    this.frame(0, 0, this.layout.width, this.layout.height);
  }

  /** A small net is not blown up to fill the page. */
  private frame(x: number, y: number, width: number, height: number): void {
    const wide = Math.max(width + 2 * MARGIN, innerWidth / 2);
    const tall = Math.max(height + 2 * MARGIN, innerHeight / 1.5);
    this.setView({ x: x - (wide - width) / 2, y: y - (tall - height) / 2, width: wide, height: tall });
  }

  private setView(view: Drawing['view']): void {
    this.view = view;
    this.picture.setAttribute('viewBox', `${view.x} ${view.y} ${view.width} ${view.height}`);
  }

  private zoom(
    factor: number,
    about = { x: this.view.x + this.view.width / 2, y: this.view.y + this.view.height / 2 },
  ): void {
    const { x, y, width, height } = this.view;
    this.setView({
      x: about.x - (about.x - x) * factor,
      y: about.y - (about.y - y) * factor,
      width: width * factor,
      height: height * factor,
    });
  }

  private followPointer(): void {
    const { picture } = this;
    const pointOf = ({ clientX, clientY }: MouseEvent) =>
      new DOMPoint(clientX, clientY).matrixTransform(picture.getScreenCTM()?.inverse());
    let grip = new DOMPoint();
    let dragged = 0;
    picture.addEventListener('wheel', (event) => {
      event.preventDefault();
      this.zoom(1.0015 ** event.deltaY, pointOf(event));
    });
    picture.addEventListener('pointerdown', (event) => {
      grip = pointOf(event);
      dragged = 0;
    });
    picture.addEventListener('pointermove', (event) => {
      if (event.buttons === 0) return;
      const { x, y } = pointOf(event);
      dragged += Math.hypot(event.movementX, event.movementY);
      this.setView({ ...this.view, x: this.view.x + grip.x - x, y: this.view.y + grip.y - y });
    });
    picture.addEventListener('click', ({ target }) => {
      const { kind, name = '' } = (target as Element).closest<SVGElement>('.node')?.dataset ?? {};
      if (dragged >= DRAG_PIXELS) return;
      if (kind === 'subnet') void this.toggle(name);
      else location.hash = link('', kind ? { [kind]: name } : {}).hash;
    });
  }
}

function node(
  kind: string,
  name: string,
  value: string,
  { x, y, width, height }: Box,
  looks: Record<string, boolean>,
  dim: string,
) {
  const classes = Object.keys(looks).filter((setView) => looks[setView]);
  return svg(
    'g',
    { class: `node ${kind} ${classes.join(' ')}${dim}`, 'data-kind': kind, 'data-name': name },
    svg('title', {}, name),
    svg('rect', { x: x - width / 2, y: y - height / 2, width, height, rx: kind === 'place' ? height / 2 : 2 }),
    svg('text', { x, y: y - 3 }, name.length > MAX_LETTERS ? `${name.slice(0, MAX_LETTERS - 1)}…` : name),
    svg('text', { x, y: y + 13, class: 'value' }, value),
  );
}
