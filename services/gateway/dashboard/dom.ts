/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
/// <reference lib="dom.asynciterable" />
/** Elements are only ever made here, from nodes and strings, so no user's text can become markup. */

export type Child = Node | string | false | null | undefined;
type Attributes = Readonly<Record<string, string | number | boolean>>;

function filled<E extends Element>(element: E, attributes: Attributes, children: readonly Child[]): E {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children.filter((child): child is Node | string => Boolean(child)));
  return element;
}

export function html<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return filled(document.createElement(tag), attributes, children);
}

export function svg<Tag extends keyof SVGElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Leaves alone what has not changed, so that a refresh takes away no selection, focus or half-made click. */
export function show(parent: Element, ...children: Child[]): void {
  const fresh = [...filled(document.createElement('div'), {}, children).childNodes];
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
  for (const [i, node] of fresh.entries()) {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) continue;
    // Event handlers cannot be compared. A button's `data-for` names its target, so that a button for another target is
    // replaced.
    else if (old instanceof Element && old.cloneNode().isEqualNode(node.cloneNode())) show(old, ...node.childNodes);
    else old.replaceWith(node);
  }
}

export function button(label: string, subject: string, act: () => unknown): HTMLButtonElement {
  const element = html('button', { type: 'button', 'data-for': `${label} ${subject}` }, label);
  element.addEventListener('click', act);
  return element;
}

export function link(label: Child, place: Record<string, string>, attributes: Attributes = {}): HTMLAnchorElement {
  const net = new URLSearchParams(location.hash.slice(1)).get('net') ?? '';
  return html('a', { href: `#${new URLSearchParams({ net, ...place })}`, ...attributes }, label);
}

/** A heading that begins with a space marks a column of figures. */
export function table(headings: readonly string[], rows: readonly (readonly Child[])[], none = 'None.'): HTMLElement {
  if (rows.length === 0) return html('p', { class: 'faint' }, none);
  const row = (tag: 'th' | 'td', cells: readonly Child[]) =>
    html('tr', {}, ...cells.map((cell, i) => html(tag, headings[i]?.startsWith(' ') ? { class: 'figure' } : {}, cell)));
  return html('table', {}, row('th', headings), ...rows.map((cells) => row('td', cells)));
}

const SHORT = 160;
const LONG = 20_000;

export function code(value: unknown, foldable = false): HTMLElement {
  const text = JSON.stringify(value) ?? '';
  const cut = (whole: string, most: number) => (whole.length > most ? `${whole.slice(0, most)}…` : whole);
  if (text.length <= SHORT || !foldable) return html('code', {}, cut(text, 2 * SHORT));
  return html(
    'details',
    {},
    html('summary', {}, html('code', {}, cut(text, SHORT))),
    html('pre', {}, cut(JSON.stringify(value, null, 2), LONG)),
  );
}

export function figure(number: number | undefined): string {
  return number === undefined || Number.isNaN(number)
    ? '–'
    : number.toLocaleString('en', { maximumFractionDigits: number < 10 ? 1 : 0 });
}

export function span(ms: number): string {
  const units = [
    [86_400_000, 'd'],
    [3_600_000, 'h'],
    [60_000, 'min'],
    [1000, 's'],
  ] as const;
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, 'ms'];
  return `${figure(ms / size)} ${unit}`;
}
