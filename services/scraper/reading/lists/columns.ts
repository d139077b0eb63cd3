/** Finds, from a file's first lines, whether it is a table and which of its columns hold the seeds or the proxies. */
import { type Shape, sampleRows } from '../../../../libs/files/list-file.js';
import { cleaned, parseProxy, parseSeed, proxyOf } from './addresses.js';

const DELIMITERS = [',', ';', '\t', '|'];
/** A spreadsheet may have a title above its headings. */
const MAX_TITLE_LINES = 20;
const SEED_HEADING = /^(url|link|address|website)s?$/i;
const LIKELY_SEED_HEADING = /url|link|site|page|domain|host|web/i;
const PROXY_HEADINGS = {
  host: /^(url|proxy|address|(proxy[ _-]?)?(host([ _-]?name)?|server|url|address|ip([ _-]?address)?))$/i,
  port: /^(proxy[ _-]?)?port([ _-]?number)?$/i,
  user: /^(proxy[ _-]?)?(user([ _-]?name)?|login)$/i,
  password: /^(proxy[ _-]?)?(pass(word|wd)?|pwd)$/i,
  scheme: /^(proxy[ _-]?)?(scheme|protocol|type)$/i,
};

export interface Layout extends Shape {
  /** The entry of a row as text. It is empty for a row that holds nothing. */
  textOf(cells: readonly string[]): string;
}

export function seedLayout(lines: readonly string[], name: string): Layout {
  const headed = findHeadings(lines, SEED_HEADING);
  if (!headed) return unnamedTable(lines, /\.[ct]sv$/i.test(name)) ?? layoutOf({ skip: 0 }, 0);
  const { skip, delimiter, headings } = headed;
  const named = headings.findIndex((heading) => SEED_HEADING.test(heading));
  if (!delimiter) return layoutOf(headed, 0);
  const rows = sampleRows(lines.slice(skip), delimiter).map(({ cells }) => cells);
  const cells = rows.flatMap((row) => row[named] || []);
  // A column called "Address" may hold streets.
  const fits = cells.length === 0 || cells.some(isSeed);
  return layoutOf(headed, fits ? named : (seedColumn(rows, headings) ?? named));
}

export function proxyLayout(lines: readonly string[]): Layout {
  const headed = findHeadings(lines, PROXY_HEADINGS.host);
  if (!headed?.delimiter) return layoutOf(headed ?? { skip: 0 }, 0);
  const columnOf = (pattern: RegExp) => headed.headings.findIndex((heading) => pattern.test(heading));
  const textOf = (cells: readonly string[]) => {
    const cell = (part: keyof typeof PROXY_HEADINGS) => cells[columnOf(PROXY_HEADINGS[part])]?.trim();
    const host = cleaned(cell('host') ?? '');
    if (!host) return isBlank(cells) ? '' : '?';
    // A column called "Type" may hold such words as "residential". In vendors' lists, HTTPS means that an HTTP proxy
    // can tunnel, and not that it is reached by TLS.
    const scheme = /^socks\w*$/i.exec(cell('scheme') ?? '')?.[0];
    // pandas writes whole numbers as 3128.0.
    const port = cell('port')?.replace(/\.0+$/, '');
    const parts = { host, scheme, port, user: cell('user'), password: cell('password') };
    const isWhole = !scheme && !port && !parts.user && !parts.password;
    return isWhole ? host : (proxyOf(parts) ?? parseProxy(host.includes(':') ? host : '') ?? '?');
  };
  return { ...headed, textOf };
}

function layoutOf({ skip, delimiter }: Shape, column: number): Layout {
  const textOf = (cells: readonly string[]) =>
    delimiter && !cells[column]?.trim() && !isBlank(cells) ? '?' : cleaned(cells[column] ?? '');
  return { skip, delimiter, textOf };
}

function findHeadings(lines: readonly string[], wanted: RegExp): (Shape & { headings: string[] }) | undefined {
  for (const [i, line] of lines.slice(0, MAX_TITLE_LINES).entries()) {
    if (isComment(line)) continue;
    const headingsBy = (delimiter: string) =>
      (sampleRows([line], delimiter)[0]?.cells ?? line.split(delimiter)).map((cell) => cell.trim().replaceAll('"', ''));
    const fitting = DELIMITERS.filter((each) => headingsBy(each).some((heading) => wanted.test(heading)));
    const delimiter = fitting.find((each) => line.includes(each));
    if (fitting[0]) return { skip: i + 1, delimiter, headings: headingsBy(delimiter ?? fitting[0]) };
  }
  return undefined;
}

/**
 * A table whose headings are unknown or missing. A URL may itself hold a comma, so lines count as rows only under
 * headings, or if they make no sense as URLs.
 */
function unnamedTable(lines: readonly string[], isCsv: boolean): Layout | undefined {
  const bare = lines.map((line) => (isComment(line) || (/\s#/.test(line) && isSeed(line)) ? cleaned(line) : line));
  let inDoubt = false;
  for (const delimiter of DELIMITERS) {
    const all = sampleRows(bare, delimiter).flatMap(({ line, cells }) =>
      isBlank(cells) ? [] : { cells, whole: isSeed(bare[line - 1] ?? ''), number: line },
    );
    const first = all.findIndex(({ cells }) => cells.some(isSeed));
    const rows = first < 0 ? [] : all.slice(first);
    const wide = rows.filter(({ cells }) => cells.filter(Boolean).length > 1);
    if (wide.length === 0) continue;
    const above = all.slice(0, first).find(({ cells }) => cells.length === wide[0]?.cells.length && cells[1]);
    const isHeaded = above && rows.filter(({ cells }) => cells.length > 1).length > rows.length / 2;
    const allWide = isCsv && wide.length === rows.length;
    const senseless = wide.filter(({ whole }) => !whole).length;
    inDoubt ||= allWide;
    if (!isHeaded && senseless <= (allWide ? 0 : rows.length / 2)) continue;
    const cells = rows.map((row) => row.cells);
    return layoutOf({ skip: above?.number ?? 0, delimiter }, seedColumn(cells, above?.cells ?? []) ?? 0);
  }
  if (inDoubt) throw new Error("its lines may be URLs or rows of cells. Add headings, with 'url' above the seeds");
  return undefined;
}

/** Each test narrows the choice, unless no column passes it. */
function seedColumn(rows: readonly (readonly string[])[], headings: readonly string[]): number | undefined {
  const mostly = (column: number, test: (cell: string) => boolean) => {
    const cells = rows.flatMap((row) => row[column] || []);
    return cells.filter(test).length > cells.length / 2;
  };
  const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
  let columns = Array.from({ length: width }, (_, i) => i).filter((i) => rows.some((row) => isSeed(row[i] ?? '')));
  for (const test of [
    (i: number) => mostly(i, isSeed),
    (i: number) => SEED_HEADING.test(headings[i] ?? ''),
    (i: number) => mostly(i, (cell) => /^(https?:\/\/|www\.)/i.test(cell)),
    (i: number) => LIKELY_SEED_HEADING.test(headings[i] ?? ''),
  ])
    if (columns.some(test)) columns = columns.filter(test);
  if (columns.length <= 1) return columns[0];
  const numbers = columns.slice(0, 10).map((i) => i + 1);
  throw new Error(`the columns ${numbers.join(' and ')} hold URLs. Give the one with the seeds the heading 'url'`);
}

const isSeed = (cell: string) => parseSeed(cleaned(cell)) !== undefined;
const isComment = (line: string) => /^\s*#/.test(line);
const isBlank = (cells: readonly string[]) => cells.every((cell) => !cell.trim());
