/** Panning and zooming an SVG picture, by mouse, touch and keyboard. */
import type { Box } from '../../../../libs/draw/layout.js';

const MARGIN = 24;
const DRAG_PIXELS = 4;
export const ZOOM_STEP = 0.7;
const PAN_SHARE = 0.1;
/** A small net is not blown up to fill the page. */
const MAX_SCALE = 1.25;

const ARROWS: Readonly<Record<string, readonly [x: number, y: number]>> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export class Viewport {
  private view = { x: 0, y: 0, width: 0, height: 0 };
  /** By pointer that is down: where on the screen it was last. */
  private readonly pointers = new Map<number, PointerEvent>();
  private dragged = 0;

  constructor(private readonly picture: SVGSVGElement) {
    picture.addEventListener('wheel', (event) => {
      event.preventDefault();
      this.zoom(1.0015 ** event.deltaY, this.pointOf(event));
    });
    picture.addEventListener('pointerdown', (event) => {
      if (event.isPrimary) {
        this.pointers.clear();
        this.dragged = 0;
      }
      this.pointers.set(event.pointerId, event);
    });
    picture.addEventListener('pointermove', (event) => this.drag(event));
    for (const end of ['pointerup', 'pointercancel'] as const)
      picture.addEventListener(end, ({ pointerId }) => this.pointers.delete(pointerId));
    picture.addEventListener('keydown', (event) => this.press(event));
  }

  /** Whether the click that has just ended was a drag. */
  get wasDragged(): boolean {
    return this.dragged >= DRAG_PIXELS;
  }

  /** The picture must be in the page, since this measures it. */
  frame(boxes: readonly Box[]): void {
    const left = Math.min(...boxes.map(({ x, width }) => x - width / 2));
    const right = Math.max(...boxes.map(({ x, width }) => x + width / 2));
    const top = Math.min(...boxes.map(({ y, height }) => y - height / 2));
    const bottom = Math.max(...boxes.map(({ y, height }) => y + height / 2));
    const width = Math.max(right - left + 2 * MARGIN, this.picture.clientWidth / MAX_SCALE);
    const height = Math.max(bottom - top + 2 * MARGIN, this.picture.clientHeight / MAX_SCALE);
    this.setView({ x: (left + right - width) / 2, y: (top + bottom - height) / 2, width, height });
  }

  /** Pans to an element that is out of sight. */
  reveal(element: Element): void {
    const outer = this.picture.getBoundingClientRect();
    const inner = element.getBoundingClientRect();
    if (
      inner.left >= outer.left &&
      inner.right <= outer.right &&
      inner.top >= outer.top &&
      inner.bottom <= outer.bottom
    )
      return;
    const { x, y } = this.pointOf({ clientX: inner.x + inner.width / 2, clientY: inner.y + inner.height / 2 });
    this.setView({ ...this.view, x: x - this.view.width / 2, y: y - this.view.height / 2 });
  }

  zoom(factor: number, about = { x: this.view.x + this.view.width / 2, y: this.view.y + this.view.height / 2 }): void {
    const { x, y, width, height } = this.view;
    this.setView({
      x: about.x - (about.x - x) * factor,
      y: about.y - (about.y - y) * factor,
      width: width * factor,
      height: height * factor,
    });
  }

  private pan(x: number, y: number): void {
    this.setView({ ...this.view, x: this.view.x + x, y: this.view.y + y });
  }

  private setView(view: Viewport['view']): void {
    this.view = view;
    this.picture.setAttribute('viewBox', `${view.x} ${view.y} ${view.width} ${view.height}`);
  }

  private pointOf({ clientX, clientY }: { clientX: number; clientY: number }): DOMPoint {
    return new DOMPoint(clientX, clientY).matrixTransform(this.picture.getScreenCTM()?.inverse());
  }

  private drag(now: PointerEvent): void {
    const before = this.pointers.get(now.pointerId);
    if (!before || now.buttons === 0) return;
    const other = [...this.pointers.values()].find((each) => each !== before);
    const apart = (a: PointerEvent, b: PointerEvent) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.pointers.set(now.pointerId, now);
    this.dragged += apart(before, now);
    if (other) this.zoom((apart(before, other) || 1) / (apart(now, other) || 1), this.pointOf(other));
    else this.pan(this.pointOf(before).x - this.pointOf(now).x, this.pointOf(before).y - this.pointOf(now).y);
  }

  private press(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    if (arrow) this.pan(arrow[0] * this.view.width * PAN_SHARE, arrow[1] * this.view.height * PAN_SHARE);
    else if (event.key === '+') this.zoom(ZOOM_STEP);
    else if (event.key === '-') this.zoom(1 / ZOOM_STEP);
    else return;
    event.preventDefault();
  }
}
