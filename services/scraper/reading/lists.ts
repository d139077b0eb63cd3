/** Seed and proxy lists: one address a line or a column of a CSV, as people save them. */
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { parse as parseCsv } from 'csv-parse/sync';
import { decodeBuffer } from 'encoding-sniffer';
import { PetrimeshError } from 'petrimesh';
import { normalise } from './normalise.js';

const DELIMITERS = [',', ';', '\t', '|'];
const MAX_TITLE_LINES = 20;

export interface List {
  readonly entries: string[];
  /** One for each line that was left out. They never quote the line, which may hold a password. */
  readonly complaints: readonly string[];
}

export function readSeeds(file: string): List {
  return readList(
    file,
    /^(url|link|address|website)s?$/i,
    'a URL such as https://example.com/, with no password',
    parseSeed,
  );
}

export function readProxies(file: string): List {
  return readList(file, /^(url|proxy|address)$/i, 'a proxy such as http://user:password@host:3128', (text) => {
    const url = parseAddress(text, 'http');
    return url?.pathname === '/' && !url.search && !url.hash ? url.href : undefined;
  });
}

/** Without a scheme it is HTTPS; or HTTP, for an address or a name with a port. */
export function parseSeed(text: string): string | undefined {
  const plain = parseAddress(text, 'http');
  const url = plain && (plain.port || isIP(plain.hostname)) ? plain : parseAddress(text, 'https');
  return url && !url.username && !url.password ? normalise(url.href) : undefined;
}

function parseAddress(text: string, scheme: string): URL | undefined {
  const hasScheme = /^[a-z][a-z\d+.-]*:\/\//i.test(text);
  const url = /\s/.test(text) ? null : URL.parse(hasScheme ? text : `${scheme}://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || !/^([\w.-]+|\[.+\])$/.test(url.hostname)) return undefined;
  // A bare word or number is more likely a column's heading, or a count, than a host.
  return hasScheme || /[a-z]\.[a-z\d]|\.[a-z]|\d+\.\d+\.\d+\.\d+|:\d+(\/|$)|^localhost|\.\P{ASCII}/iu.test(text)
    ? url
    : undefined;
}

function readList(file: string, columns: RegExp, expected: string, parse: (text: string) => string | undefined): List {
  const entries = new Set<string>();
  const complaints: string[] = [];
  for (const [number, line] of linesOf(file, columns)) {
    // Spreadsheets quote a cell, and end a row with separators for its empty ones.
    const text = line
      .replace(/(^|\s)#.*/, '')
      .replace(/^[\s\u200b]+|[\s\u200b,;]+$/g, '')
      .replace(/^"(.*)"$/, '$1');
    const entry = text && parse(text);
    if (entry) entries.add(entry);
    else if (text) complaints.push(`${file}, line ${number} is left out: expected ${expected}.`);
  }
  if (entries.size > 0) return { entries: [...entries], complaints };
  throw new PetrimeshError('input', `${file} has no usable line. Write one a line: ${expected}.`);
}

/** With their numbers: the lines, or the cells of the column whose heading is one of those. */
function linesOf(file: string, heading: RegExp): [number: number, text: string][] {
  const lines = readText(file).split(/\r\n|\r|\n/);
  const columnIn = (line: string, delimiter: string) =>
    line.split(delimiter).findIndex((cell) => heading.test(cell.replaceAll('"', '').trim()));
  // A spreadsheet may have a title above its headings.
  const head = lines
    .slice(0, MAX_TITLE_LINES)
    .findIndex((line) => !/^\s*#/.test(line) && DELIMITERS.some((each) => columnIn(line, each) >= 0));
  if (head < 0) return lines.map((line, i) => [i + 1, line]);
  const line = lines[head] as string;
  const delimiter = DELIMITERS.find((each) => line.includes(each) && columnIn(line, each) >= 0);
  if (!delimiter) return lines.map((text, i) => [i + 1, i > head ? text : '']);
  try {
    const options = {
      delimiter,
      info: true,
      relax_column_count: true,
      relax_quotes: true,
      comment: '#',
      comment_no_infix: true,
    };
    const [first, ...rows] = parseCsv(lines.slice(head).join('\n'), options) as unknown as {
      record: string[];
      info: { lines: number };
    }[];
    const column = first?.record.findIndex((cell) => heading.test(cell.trim())) ?? 0;
    return rows.map(({ record, info }) => [
      head + info.lines,
      record[column]?.trim() || (record.join('').trim() && '?'),
    ]);
  } catch {
    throw new PetrimeshError('input', `${file} has a quotation mark that is never closed. Correct it.`);
  }
}

function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    // A byte order mark decides, if there is one.
    return decodeBuffer(bytes, { maxBytes: 3, defaultEncoding: isUtf8(bytes) ? 'utf-8' : 'windows-1252' });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new PetrimeshError(
      'input',
      // A proxy's URL may have been given in place of the file.
      `Cannot read ${file.replace(/[^/]*@/, '…@')} (${code === 'ENOENT' ? 'no such file' : code}). Check the path.`,
    );
  }
}
