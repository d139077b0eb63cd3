/** A page about some tokens, beside the drawing of the way that they have gone. */
import { type Child, html } from '../dom.js';
import { Drawing } from '../drawing/drawing.js';
import type { Path } from '../drawing/path.js';
import type { View, Watch } from '../watch.js';

export interface PathView extends View {
  /** For when the path has grown. */
  reframe(): void;
}

export function besidePath(watch: Watch, path: Path, ...content: Child[]): PathView {
  const drawing = new Drawing(watch);
  const reframe = () => {
    drawing.refresh({ path });
    drawing.zoomTo({ path });
  };
  let isFramed = false;
  return {
    element: html('div', { class: 'split story' }, html('div', { class: 'page' }, ...content), drawing.element),
    reframe,
    refresh() {
      if (isFramed) drawing.refresh({ path });
      else reframe();
      isFramed = true;
    },
  };
}
