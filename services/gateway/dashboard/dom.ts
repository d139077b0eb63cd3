/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
/// <reference lib="dom.asynciterable" />
/** Elements are only ever made here, from nodes and strings, so no user's text can become markup. */

export type Child = Node | string | false | null | undefined;
/** An attribute that is undefined is left out. */
export type Attributes = Readonly<Record<string, string | number | boolean | undefined>>;

function filled<E extends Element>(element: E, attributes: Attributes, children: readonly Child[]): E {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, String(value));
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

export const byId = (id: string) => document.getElementById(id) as HTMLElement;

/** Event handlers cannot be compared, so an element that has one says what it acts on. */
const subjects = new WeakMap<Node, string>();

export function about<E extends Element>(subject: string, element: E): E {
  subjects.set(element, subject);
  return element;
}

/**
 * Changes only what differs, so that a refresh takes away no selection, focus or half-made click. An element about
 * another subject is replaced, never reused: a click must not reach a target that the operator has not seen.
 */
export function show(parent: Element, ...children: Child[]): void {
  const fresh = [...filled(document.createElement('div'), {}, children).childNodes];
  const wanted = new Set(fresh.map((node) => subjects.get(node)));
  // Taking out the rows that have gone keeps the state of those below them.
  for (const old of [...parent.childNodes]) if (subjects.has(old) && !wanted.has(subjects.get(old))) old.remove();
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
  for (const [i, node] of fresh.entries()) {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || subjects.get(old) !== subjects.get(node)) old.replaceWith(node);
    else if (old instanceof Element) patch(old, node as Element);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  }
}

function patch(old: Element, fresh: Element): void {
  // The operator has opened or closed it, and its subject fixes its content.
  if (old instanceof HTMLDetailsElement && subjects.has(old)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  show(old, ...fresh.childNodes);
}

export function button(
  label: string,
  subject: string,
  act: (event: MouseEvent) => unknown,
  attributes: Attributes = {},
) {
  const element = html('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', act);
  return about(subject, element);
}

export function form(submit: () => unknown, ...children: Child[]): HTMLFormElement {
  const element = html('form', {}, ...children);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

export function textInput(label: string, value: string | null = null, placeholder = label): HTMLInputElement {
  const typing = { autocomplete: 'off', autocapitalize: 'off', spellcheck: false };
  return html('input', { 'aria-label': label, placeholder, value: value ?? '', ...typing });
}

export type Choice = readonly [value: string, text: string];

export function select(label: string, choices: readonly Choice[], chosen: string | null = null): HTMLSelectElement {
  const option = ([value, text]: Choice) =>
    html('option', { value, selected: value === chosen ? '' : undefined }, text);
  return html('select', { 'aria-label': label }, ...choices.map(option));
}

export const choicesOf = (named: readonly { readonly name: string }[]) => named.map(({ name }): Choice => [name, name]);

export const faint = (...children: Child[]) => html('p', { class: 'faint' }, ...children);
export const warning = (...children: Child[]) => html('p', { class: 'warning' }, ...children);
export const failure = (error: unknown) => html('p', { class: 'down' }, (error as Error).message);

const MOST_COLUMNS_ON_A_PHONE = 3;

/** A heading that begins with a space marks a column of figures. `ids` name the rows, if they may come and go. */
export function table(
  headings: readonly string[],
  rows: readonly (readonly Child[])[],
  none: string,
  ids: readonly string[] = [],
): HTMLElement {
  if (rows.length === 0) return faint(none);
  const look = (i: number) => ({ class: headings[i]?.startsWith(' ') ? 'figure' : undefined });
  const rowOf = (cells: readonly Child[], at: number) => {
    const row = html('tr', {}, ...cells.map((cell, i) => html('td', { ...look(i), 'data-label': headings[i] }, cell)));
    const id = ids[at];
    return id === undefined ? row : about(id, row);
  };
  return html(
    'table',
    { class: headings.length > MOST_COLUMNS_ON_A_PHONE ? 'stacks' : undefined },
    html('thead', {}, html('tr', {}, ...headings.map((heading, i) => html('th', look(i), heading)))),
    html('tbody', {}, ...rows.map(rowOf)),
  );
}
