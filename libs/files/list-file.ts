/** A list or a table in a text file of any size, read in blocks of whole rows. */
import { isUtf8 } from 'node:buffer';
import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { decodeBuffer, getEncoding } from 'encoding-sniffer';
import { BY_BOM } from './text.js';

const CHUNK = 2 ** 18;
const MAX_HELD_BYTES = 64 * 2 ** 20;
const MAX_ROW_LENGTH = 4 * 2 ** 20;
const LINE_END = /\r\n|\r|\n/;
const CSV = { relax_column_count: true, relax_quotes: true, comment: '#', comment_no_infix: true };

/** How many characters and lines have been read. */
export interface Position {
  readonly offset: number;
  readonly line: number;
}
export const START: Position = { offset: 0, line: 0 };

export interface Row {
  readonly line: number;
  /** Without a delimiter, the whole line is the one cell. */
  readonly cells: readonly string[];
}

export interface Shape {
  /** How many lines come before the first row. */
  readonly skip: number;
  readonly delimiter?: string | undefined;
}

export class ListFile {
  /** The text of a small file, or of a pipe, which cannot be read twice. */
  private readonly held: string | undefined;

  constructor(private readonly path: string) {
    if (statSync(path).size > MAX_HELD_BYTES) return;
    const bytes = readFileSync(path);
    this.held = decodeBuffer(bytes, { ...BY_BOM, defaultEncoding: isUtf8(bytes) ? 'utf-8' : 'windows-1252' });
  }

  firstLines(count: number): string[] {
    const [text = ''] = this.chunks();
    return text.split(LINE_END, count);
  }

  /** Blocks before `from` are given with no rows, so that the caller can do other work meanwhile. */
  *blocks({ skip, delimiter }: Shape, from = START): Generator<{ rows: Row[]; end: Position }> {
    let end = from;
    let unread = from.offset;
    let pending = '';
    const take = (length: number) => {
      const lines = pending.slice(0, length).split(LINE_END);
      if (lines.at(-1) === '') lines.pop();
      const skipped = Math.max(0, skip - end.line);
      const rows = rowsOf(lines.slice(skipped), end.line + skipped, delimiter);
      if (!rows) return [];
      pending = pending.slice(length);
      end = { offset: end.offset + length, line: end.line + lines.length };
      return rows;
    };
    for (const chunk of this.chunks()) {
      pending += chunk.slice(unread);
      unread = Math.max(0, unread - chunk.length);
      // A CR at the very end may be the first half of a CR LF.
      const rows = take(Math.max(pending.lastIndexOf('\n'), pending.slice(0, -1).lastIndexOf('\r')) + 1);
      if (pending.length > MAX_ROW_LENGTH)
        throw new Error(`after line ${end.line}, a line never ends or a quotation mark is never closed`);
      yield { rows, end };
    }
    const rows = take(pending.length);
    if (pending) throw new Error('it has a quotation mark that is never closed');
    yield { rows, end };
  }

  private *chunks(): Generator<string> {
    if (this.held !== undefined) {
      for (let at = 0; at < this.held.length; at += CHUNK) yield this.held.slice(at, at + CHUNK);
      return;
    }
    const file = openSync(this.path, 'r');
    try {
      const buffer = Buffer.alloc(CHUNK);
      const next = () => buffer.subarray(0, readSync(file, buffer));
      let bytes = next();
      const decoder = new TextDecoder(getEncoding(bytes, BY_BOM));
      for (; bytes.length > 0; bytes = next()) yield decoder.decode(bytes, { stream: true });
      yield decoder.decode();
    } finally {
      closeSync(file);
    }
  }
}

/** The rows of a file's first lines, with their cells trimmed. The last is left out if the lines end within it. */
export function sampleRows(lines: readonly string[], delimiter: string): Row[] {
  const rows = rowsOf(lines, 0, delimiter, true) ?? [];
  return rows.map(({ line, cells }) => ({ line, cells: cells.map((cell) => cell.trim()) }));
}

/** Returns nothing if the lines end within a quoted cell. */
function rowsOf(
  lines: readonly string[],
  before: number,
  delimiter: string | undefined,
  lenient = false,
): Row[] | undefined {
  // Lines without quotes need no parser, which is many times slower.
  if (!delimiter || !lines.some((text) => text.includes('"'))) {
    const split = (text: string) => (!delimiter ? [text] : text.startsWith('#') ? [] : text.split(delimiter));
    return lines.map((text, i) => ({ line: before + i + 1, cells: split(text) }));
  }
  const rows: Row[] = [];
  try {
    parse(lines.join('\n'), {
      ...CSV,
      delimiter,
      skip_records_with_error: lenient,
      on_record: (cells: string[], info) => void rows.push({ line: before + info.lines, cells }),
    });
    return rows;
  } catch {
    return undefined;
  }
}
