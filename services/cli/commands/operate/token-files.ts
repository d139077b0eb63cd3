/** Tokens as people save them: a JSON list or object, JSON Lines, or CSV with a row of headings. */
import { parse } from 'csv-parse/sync';
import { textOf } from '../../../../libs/files/text.js';
import { isRecord, quoted } from '../../../../libs/net/checks.js';
import { messageOf, PetrimeshError } from '../../../../libs/net/errors.js';
import { inexactNumberIn, jsonOrText } from '../../../../libs/net/tokens/json.js';
import type { FieldShape } from '../../../../libs/net/tokens/shape.js';

export type Format = 'json' | 'csv';

interface Read {
  readonly tokens: readonly unknown[];
  /** The line number of each token, if the file has one token a line. */
  readonly lines: readonly number[];
}

const DELIMITERS = [',', ';', '\t', '|'];

/** `fields` are the colour's, if it can name them. They say what a cell of a CSV means. */
export function readTokens(name: string, bytes: Buffer, fields: readonly FieldShape[] | null, format?: Format): Read {
  try {
    const text = textOf(bytes);
    const isCsv = format
      ? format === 'csv'
      : /\.[ct]sv$/i.test(name) || !(/\.(nd)?jsonl?$/i.test(name) || /^\s*[[{]/.test(text));
    const read = isCsv ? readCsv(text, fields) : readJson(text);
    if (read.tokens.length === 0) throw new Error('it holds no token');
    return read;
  } catch (error) {
    throw new PetrimeshError('input', `Cannot read ${name}: ${messageOf(error)}. Nothing was put.`);
  }
}

function readJson(text: string): Read {
  const whole = jsonOrText(text);
  if (whole !== text) {
    checkNumbers(text, (at) => `a number in line ${lineAt(text, at)}`);
    return { tokens: [whole].flat(), lines: [] };
  }
  const lines = text
    .split(/\r\n|\r|\n/)
    .flatMap((line, i) => (line.trim() ? { line, number: i + 1, token: jsonOrText(line) } : []));
  const wrong = lines.find(({ line, token }) => token === line);
  if (wrong) {
    // A broken first line is one of JSON Lines if the last line is a whole object. Else the file is one broken value.
    const last = lines.at(-1);
    const isLines = wrong !== lines[0] || wrong === last || (isRecord(last?.token) && !/^\s*\[/.test(text));
    throw new Error(isLines ? `line ${wrong.number} is not JSON` : flawIn(text, wrong.number));
  }
  for (const { line, number } of lines) checkNumbers(line, () => `a number in line ${number}`);
  return { tokens: lines.map(({ token }) => token), lines: lines.map(({ number }) => number) };
}

/** The parser's own message is not shown, since it quotes the text, which may hold a secret. */
function flawIn(text: string, firstLine: number): string {
  try {
    JSON.parse(text);
  } catch (error) {
    const at = / JSON at position (\d+)/.exec(messageOf(error))?.[1];
    if (at) return `its JSON is broken in line ${lineAt(text, Number(at))}`;
  }
  return `it is not JSON as a whole, and neither is line ${firstLine} by itself. Look for a stray comma or a missing bracket`;
}

function lineAt(text: string, at: number): number {
  return text.slice(0, at).split(/\r\n|\r|\n/).length;
}

function checkNumbers(json: string, nameOf: (at: number) => string): void {
  const at = inexactNumberIn(json);
  if (at !== undefined) throw new Error(`${nameOf(at)} has more digits than a number can hold`);
}

function readCsv(text: string, fields: readonly FieldShape[] | null): Read {
  const [hint = '', named] = /^sep=(.)(?=[\r\n])/i.exec(text) ?? [];
  const head = /\S.*/.exec(text.slice(hint.length))?.[0] ?? '';
  const delimiter = named ?? DELIMITERS.find((each) => head.replace(/"[^"]*"/g, '').includes(each)) ?? ',';
  // Spaces belong to a cell, unless the headings show that one follows each delimiter.
  const ltrim = delimiter !== '\t' && head.includes(`${delimiter} `);
  const options = { delimiter, ltrim, info: true, relax_column_count: true, record_delimiter: ['\r\n', '\n', '\r'] };
  let all: { record: string[]; info: { lines: number } }[];
  try {
    all = parse(text.slice(hint.length), options) as never;
  } catch (error) {
    throw new Error(`a quotation mark at or before line ${(error as { lines?: number }).lines} is out of place`);
  }
  const [first, ...rows] = all.filter(({ record }) => record.some((cell) => cell.trim()));
  const columns = (first?.record ?? []).map((heading) =>
    heading.trim() ? fieldFor(heading.trim(), fields) : undefined,
  );
  const twice = columns.find((column, i) => column && columns.findIndex((other) => other?.name === column.name) < i);
  if (twice) throw new Error(`it has two columns for '${twice.name}'`);
  const tokens = rows.map(({ record, info }) => {
    if (record.some((cell, i) => cell.trim() && !columns[i]) || record.length <= columns.findLastIndex(Boolean))
      throw new Error(`the cells of line ${info.lines} do not match the headings`);
    const cellOf = (name: string) => record[columns.findIndex((column) => column?.name === name)];
    return Object.fromEntries(
      columns.flatMap((column, i) =>
        column ? [[column.name, cellFor(inVariant(column, cellOf), record[i] as string, info.lines, delimiter)]] : [],
      ),
    );
  });
  return { tokens, lines: rows.map(({ info }) => info.lines) };
}

function fieldFor(heading: string, fields: readonly FieldShape[] | null): FieldShape {
  if (!fields) return { name: heading, type: null, required: false };
  const field =
    fields.find(({ name }) => name === heading) ??
    fields.find(({ name }) => name.toLowerCase() === heading.toLowerCase());
  if (field) return field;
  throw new Error(
    `its first row must name fields of the colour, and has '${heading.slice(0, 40)}'. They are: ${quoted(fields.map(({ name }) => name))}`,
  );
}

/** In a union of objects, the row's other cells may say which variant it is, and so which type the field has. */
function inVariant(field: FieldShape, cellOf: (name: string) => string | undefined): FieldShape {
  const fitting = field.variants?.filter(({ marks }) =>
    Object.entries(marks).every(([name, value]) => cellOf(name)?.trim().toLowerCase() === String(value).toLowerCase()),
  );
  return fitting?.length ? { ...field, types: fitting.flatMap(({ types }) => types) } : field;
}

/**
 * A cell is read as JSON where that gives one of the field's types, and else stays text, so that 007 keeps its zeros.
 * An empty cell leaves out a field that may be left out.
 */
function cellFor(field: FieldShape, cell: string, line: number, delimiter: string): unknown {
  const { name, required, type, types = type === null ? undefined : [type] } = field;
  const allows = (wanted: string) => types?.includes(wanted) ?? true;
  if (cell === '' || (cell.trim() === '' && !types?.includes('string'))) {
    if (!required) return undefined;
    return allows('null') ? null : allows('string') ? cell : undefined;
  }
  const value = jsonOrText(
    types?.includes('boolean') && /^\s*(true|false)\s*$/i.test(cell) ? cell.toLowerCase() : cell,
  );
  if (types?.includes('string') && (typeof value === 'string' || value === null || !allows(typeOf(value)))) return cell;
  if (value !== cell) checkNumbers(cell, () => `'${name}' in line ${line}`);
  // Spreadsheets that put semicolons between cells put points between thousands.
  if (delimiter === ';' && /^\s*-?[1-9]\d{0,2}\.\d{3}\s*$/.test(cell))
    throw new Error(
      `the point of '${name}' in line ${line} may mark thousands. Leave it out, or add a 0 to the decimals`,
    );
  if (!types || typeof value !== 'string') return value;
  if (allows('number') && /^\s*-?\d+,\d+\s*$/.test(cell)) {
    if (!/^\s*-?[1-9]\d{0,2},\d{3}\s*$/.test(cell)) return cellFor(field, cell.replace(',', '.'), line, ',');
    throw new Error(
      `the comma of '${name}' in line ${line} may mark thousands or decimals. Leave it out, or add a 0 to the decimals`,
    );
  }
  const wanted = types.filter((each) => each !== 'null').join(' or ');
  throw new Error(
    `'${name}' in line ${line} is no ${wanted}${allows('number') ? ' such as 1234.5, with no unit and no mark between thousands' : ' in JSON'}`,
  );
}

function typeOf(value: unknown): string {
  return Array.isArray(value) ? 'array' : typeof value;
}
