/** Figures and tables for people. */

import { toJson } from '../../libs/net/tokens/json.js';
import { printable } from './logger.js';

const MAX_BRIEF = 200;

export function figure(number: number | undefined): string {
  return number?.toLocaleString('en') ?? '-';
}

/** A table with the `words` columns to the left and the `figures` ones to the right. Empty if it has no rows. */
export function columns(
  words: readonly string[],
  figures: readonly string[],
  rows: readonly (readonly string[])[],
): string {
  if (rows.length === 0) return '';
  const all = [[...words, ...figures], ...rows].map((row) => row.map(printable));
  const widths = (all[0] as string[]).map((_, i) => all.reduce((most, row) => Math.max(most, row[i]?.length ?? 0), 0));
  const cell = (text: string, i: number) => text[i < words.length ? 'padEnd' : 'padStart'](widths[i] as number);
  return all.map((row) => row.map(cell).join('  ').trimEnd()).join('\n');
}

export function countTable(heading: string, byName: Readonly<Record<string, number>>): string {
  return columns(
    [heading],
    [''],
    Object.entries(byName).map(([name, count]) => [`  ${name}`, figure(count)]),
  );
}

/** A token in one line. */
export function brief(value: unknown): string {
  const text = toJson(value);
  return text.length > MAX_BRIEF ? `${text.slice(0, MAX_BRIEF)}…` : text;
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Empty if it has no items. */
export function list(heading: string, items: readonly string[]): string {
  return items.length > 0 ? [heading, ...items.map((item) => `  ${printable(item)}`)].join('\n') : '';
}

/** Joins the parts that are not empty, with blank lines between. */
export function sections(...parts: readonly (string | null)[]): string {
  return parts.filter(Boolean).join('\n\n');
}
