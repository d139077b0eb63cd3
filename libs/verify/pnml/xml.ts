/** Parses XML into a tree whose elements carry their line numbers, for error messages. */
import { decodeBuffer } from 'encoding-sniffer';
import { SaxesParser } from 'saxes';
import { PetrimeshError } from '../../net/errors.js';
import type { Work } from './work.js';

const MAX_XML_BYTES = 256 * 2 ** 20;
const MAX_DEPTH = 1000;
const CHUNK_LENGTH = 2 ** 16;
/** About what an element takes on the heap, with its attributes. */
const ELEMENT_BYTES = 400;
/** These say how a net is drawn, or mean something to one tool alone. */
const IGNORED = new Set(['graphics', 'toolspecific']);

export class Element {
  readonly children: Element[] = [];
  text = '';

  constructor(
    readonly name: string,
    readonly attributes: Readonly<Record<string, string | undefined>>,
    readonly line: number,
  ) {}

  child(name: string): Element | undefined {
    const [found, second] = this.all(name);
    return second ? second.refuse(`<${this.name}> has a second <${name}>. Remove one`) : found;
  }

  all(name: string): Element[] {
    return this.children.filter((child) => child.name === name);
  }

  /** Its only child. */
  get content(): Element {
    return this.children.length === 1 ? this.children[0]! : this.refuse(`<${this.name}> must hold one element`);
  }

  attribute(name: string): string {
    return this.attributes[name] ?? this.refuse(`<${this.name}> lacks the attribute '${name}'. Add it`);
  }

  integer(text: string, min: number): number {
    const value = /^\s*[+-]?\d+\s*$/.test(text) ? Number(text) : Number.NaN;
    if (value >= min && value < 2 ** 31) return value;
    return this.refuse(`'${text.trim().slice(0, 40)}' must be a whole number from ${min} to ${2 ** 31 - 1}`);
  }

  /** Refuses any child with another name. An unknown element may change what the net means, so it is never ignored. */
  allow(...names: string[]): this {
    this.children.find((child) => !names.includes(child.name))?.unsupported();
    return this;
  }

  unsupported(): never {
    return this.refuse(`<${this.name}> is not supported here. Only place/transition nets and symmetric nets are`);
  }

  refuse(problem: string): never {
    return refuseAt(this.line, problem);
  }
}

/** Returns the root, and an estimate of the tree's memory. */
export function* parseXml(source: string | Uint8Array): Work<{ root: Element; bytes: number }> {
  if (source.length > MAX_XML_BYTES) refuseAt(1, `the file is larger than the limit of ${MAX_XML_BYTES} bytes`);
  const text = typeof source === 'string' ? source : decodeBuffer(Buffer.from(source), { defaultEncoding: 'utf-8' });
  const parser = new SaxesParser();
  const path = [new Element('', {}, 1)];
  let line = 1;
  let bytes = 0;
  let ignoredDepth = 0;
  parser.on('error', ({ message }) =>
    refuseAt(parser.line, `the XML is broken (${message.replace(/^\d+:\d+: |\.$/g, '')})`),
  );
  parser.on('doctype', (doctype) => {
    const [before, ...entities] = doctype.split('<!ENTITY');
    if (entities.length === 0) return;
    const linesAfter = doctype.slice(before!.length).split('\n').length - 1;
    refuseAt(parser.line - linesAfter, 'it declares an entity, and entities are never expanded. Remove the DOCTYPE');
  });
  parser.on('opentagstart', () => {
    // The parser has read one character beyond the name.
    line = parser.column === 0 ? parser.line - 1 : parser.line;
  });
  parser.on('opentag', ({ name, attributes }) => {
    const element = new Element(name.slice(name.indexOf(':') + 1), attributes, line);
    if (ignoredDepth > 0 || IGNORED.has(element.name)) ignoredDepth++;
    else {
      path.at(-1)!.children.push(element);
      bytes += ELEMENT_BYTES;
    }
    if (path.push(element) > MAX_DEPTH) element.refuse(`elements are nested deeper than the limit of ${MAX_DEPTH}`);
  });
  parser.on('closetag', () => {
    path.pop();
    if (ignoredDepth > 0) ignoredDepth--;
  });
  for (const event of ['text', 'cdata'] as const) {
    parser.on(event, (content) => {
      if (path.at(-1)!.name === 'text') path.at(-1)!.text += content;
    });
  }
  // The XML declaration is removed: the text is decoded already, and the parser would refuse one after a blank line.
  const body = text.replace(/^\ufeff?(\s*)<\?xml[^>\n]*\?>/, '$1');
  for (let at = 0; at < body.length; at += CHUNK_LENGTH) {
    if (at > 0) yield bytes;
    parser.write(body.slice(at, at + CHUNK_LENGTH));
  }
  parser.close();
  return { root: path[0]!.content, bytes };
}

function refuseAt(line: number, problem: string): never {
  throw new PetrimeshError('input', `Line ${line}: ${problem}.`);
}
