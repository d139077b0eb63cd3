/** Seed and proxy lists: one address a line, as people save them. */
import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { decodeBuffer } from 'encoding-sniffer';
import { PetrimeshError } from 'petrimesh';
import { normalise } from './urls.js';

export interface List {
  readonly entries: readonly string[];
  /** One for each line that was left out. They never quote the line, which may hold a password. */
  readonly complaints: readonly string[];
}

export function readSeeds(file: string): List {
  return readList(file, 'a URL such as https://example.com/, with no password', parseSeed);
}

export function readProxies(file: string): List {
  return readList(file, 'a proxy such as http://user:password@host:3128', (text) => {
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

function readList(file: string, expected: string, parse: (text: string) => string | undefined): List {
  const entries = new Set<string>();
  const complaints: string[] = [];
  for (const [i, line] of readText(file)
    .split(/\r\n|\r|\n/)
    .entries()) {
    // Spreadsheets quote a cell, and end a row with separators for its empty ones.
    const text = line
      .replace(/(^|\s)#.*/, '')
      .replace(/^[\s\u200b]+|[\s\u200b,;]+$/g, '')
      .replace(/^"(.*)"$/, '$1');
    const entry = text && parse(text);
    if (entry) entries.add(entry);
    else if (text) complaints.push(`${file}, line ${i + 1} is left out: expected ${expected}.`);
  }
  if (entries.size > 0) return { entries: [...entries], complaints };
  throw new PetrimeshError('input', `${file} has no usable line. Write one a line: ${expected}.`);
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
      `Cannot read ${file} (${code === 'ENOENT' ? 'no such file' : code}). Check the path.`,
    );
  }
}
