/** Seed and proxy lists: one address a line or a column of a CSV, as people save them. */
import { PetrimeshError } from 'petrimesh';
import { getDomain } from 'tldts';
import { ListFile, type Position } from '../../../libs/files/list-file.js';
import { parseProxy, parseSeed } from './lists/addresses.js';
import { type Layout, proxyLayout, seedLayout } from './lists/columns.js';
import { siteOf } from './scope.js';

const SAMPLE_LINES = 200;
const MAX_COMPLAINTS = 20;
/** A URL that is sure to be a seed, and whose host needs no parser: it is in lower case, with no port and no punycode. */
const PLAIN_SEED = /^https?:\/\/((?:(?!xn--)[a-z\d-]{1,63}\.){1,8}[a-z]{2,63})(?:\/[!-~]{0,2000})?$/;

export class AddressList {
  private readonly file: ListFile;
  private readonly layout: Layout;
  private readonly named: string[] = [];
  private leftOut = 0;

  constructor(
    private readonly path: string,
    private readonly expected: string,
    layoutOf: (lines: readonly string[], name: string) => Layout,
  ) {
    try {
      this.file = new ListFile(path);
      this.layout = layoutOf(this.file.firstLines(SAMPLE_LINES), path);
    } catch (error) {
      throw this.refusal(error);
    }
  }

  /** About the lines left out so far. They never quote a line, which may hold a password. */
  get complaints(): string[] {
    const more = this.leftOut - this.named.length;
    return more > 0 ? [...this.named, `${this.path}: ${more} more lines are left out.`] : this.named;
  }

  /** What `parse` makes of each line, a block at a time. Read from its start, a file with no usable line is refused. */
  *read(parse: (text: string) => string | undefined, from?: Position): Generator<{ entries: string[]; end: Position }> {
    let usable = Boolean(from?.offset);
    try {
      for (const { rows, end } of this.file.blocks(this.layout, from)) {
        const entries: string[] = [];
        for (const { line, cells } of rows) {
          const text = this.layout.textOf(cells);
          const entry = text && parse(text);
          if (entry) entries.push(entry);
          else if (text) this.complain(line, text);
        }
        usable ||= entries.length > 0;
        yield { entries, end };
      }
    } catch (error) {
      throw this.refusal(error);
    }
    if (usable) return;
    throw new PetrimeshError(
      'input',
      `${this.path} has no usable line. Write one a line, or in a CSV's column 'url': ${this.expected}.`,
    );
  }

  private complain(line: number, text: string): void {
    if (this.leftOut++ >= MAX_COMPLAINTS) return;
    const cause = text.includes('\ufffd') ? 'it is not UTF-8. Save the file as UTF-8' : `expected ${this.expected}`;
    this.named.push(`${this.path}, line ${line} is left out: ${cause}.`);
  }

  private refusal(error: unknown): PetrimeshError {
    const { code, message } = error as NodeJS.ErrnoException;
    // A proxy's URL, or its line with colons, may have been given in place of the file.
    const name = code
      ? this.path.replace(/(:\/\/|^(?=[^/]*:(?!\/\/))).*@|[^/]*@/, '$1…@').replace(/(:\d+):.*/, '$1:…')
      : this.path;
    if (!code) return new PetrimeshError('input', `Cannot read ${name}: ${message}.`);
    return new PetrimeshError(
      'input',
      `Cannot read ${name} (${code === 'ENOENT' ? 'no such file' : code}). Check the path.`,
    );
  }
}

export function openSeeds(file: string): AddressList {
  return new AddressList(file, 'a URL such as https://example.com/, with no password', seedLayout);
}

/** The site of a line that is a seed. For most lines it is several times quicker than parsing the seed. */
export function siteOfSeed(text: string): string | undefined {
  const host = PLAIN_SEED.exec(text)?.[1];
  if (host) return getDomain(host, { allowPrivateDomains: true }) ?? host;
  const seed = parseSeed(text);
  return seed && siteOf(seed);
}

export function readProxies(file: string): { entries: string[]; complaints: readonly string[] } {
  const list = new AddressList(
    file,
    'a proxy such as http://user:password@host:3128, with / ? # in a password written as %2F %3F %23',
    proxyLayout,
  );
  const entries = new Set([...list.read(parseProxy)].flatMap((block) => block.entries));
  return { entries: [...entries], complaints: list.complaints };
}
