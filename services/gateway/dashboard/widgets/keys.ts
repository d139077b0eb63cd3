/** Keys as an operator types them. The gateway reads the text by the colour, and never trims it. */
import type { Scalar } from '../../../../libs/net/place.js';
import { link } from '../address.js';
import { button, type Child, html, warning } from '../dom.js';
import type { Place } from '../watch.js';

/** JSON Schema's names for types. Null if any may do. */
export type Types = readonly string[] | null;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** What the gateway reads the text as, or undefined if no value of these types is written so. */
export function readAs(text: string, types: Types): Scalar | undefined {
  const allows = (type: string) => !types || types.includes(type) || (type === 'number' && types.includes('integer'));
  const value = parsed(text);
  if (['string', 'number', 'boolean'].includes(typeof value) && allows(typeof value)) return value as Scalar;
  return allows('string') ? text : undefined;
}

/** The text that is read as this very key, whatever types the colour allows. */
export function textOf(key: unknown): string {
  const isPlain = typeof key === 'string' && key !== '' && key === key.trim() && parsed(key) === undefined;
  return isPlain ? key : JSON.stringify(key);
}

export function keyLink(key: unknown, net?: string): HTMLElement {
  const view = { tab: 'Search', q: textOf(key), ...(net !== undefined && { net }) };
  return link(html('code', {}, JSON.stringify(key)), view, { title: 'Search for it' });
}

export function keyTypesOf(places: readonly Place[]): Types {
  // A part takes keys of any type, so it would leave the type open.
  const keyed = places.filter(({ key, subnet }) => key !== null && subnet === null);
  if (keyed.length === 0 || keyed.some(({ keyTypes }) => !keyTypes)) return null;
  return [...new Set(keyed.flatMap(({ keyTypes }) => keyTypes ?? []))];
}

/** Why no token can have this key, if none can. */
export function misfit(text: string, types: Types): string | undefined {
  if (readAs(text, types) !== undefined) return undefined;
  return `No token can have the key ${JSON.stringify(text)}: keys here are of type ${types?.join(' or ')}.`;
}

/** Spaces around a key are nearly always a slip in copying, but a key may have them. */
export function spaceQuestion(text: string, use: (text: string) => unknown, ...more: Child[]): Child {
  const trimmed = text.trim();
  if (trimmed === text) return undefined;
  return warning(
    `${JSON.stringify(text)} begins or ends with a space, so it is not the same as ${JSON.stringify(trimmed)}. `,
    trimmed !== '' && button('Remove the spaces', text, () => use(trimmed)),
    ...more,
  );
}

/**
 * For a key that an action will use. If there is doubt of it, this asks in `where` and returns false. The answer
 * changes the input, and `again` is then called.
 */
export function settleKey(input: HTMLInputElement, types: Types, where: HTMLElement, again: () => void): boolean {
  const text = input.value;
  const use = (settled: string) => {
    input.value = settled;
    input.focus();
    where.replaceChildren();
    again();
  };
  const problem = text === '' ? undefined : misfit(text, types);
  const keep = button('Keep them', text, () => use(JSON.stringify(text)));
  const question = problem ? warning(problem) : spaceQuestion(text, use, ' ', keep);
  where.replaceChildren(question || '');
  return !question;
}
