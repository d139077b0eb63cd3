/** Markdown by Turndown, and a page's main text by Readability. */
import { createRequire } from 'node:module';
import { Script } from 'node:vm';
import { type AnyNode, type Document, Element, isTag, isText, Text } from 'domhandler';
import { findOne, getOuterHTML } from 'domutils';
import { preformatted, textOf, UNSEEN } from './text.js';

/** Both libraries take more than linear time on some markup, so each page has these limits. */
const MAX_ELEMENTS = 100_000;
const MAX_MS = 5000;
const URL_ATTRIBUTES = ['href', 'src'];

/** The parts that are used of libraries whose own types need the browser's. */
interface Turndown {
  use(plugin: unknown): void;
  escape(text: string): string;
  turndown(html: string): string;
}
interface Libraries {
  readonly turndown: Turndown;
  articleOf(html: string): { title?: string | null; content?: string | null } | null;
}

let libraries: Libraries | undefined;

/** They are large and most crawls need none. `require` loads them on first use and lets `select` stay synchronous. */
function load(): Libraries {
  const require = createRequire(import.meta.url);
  const { Readability } = require('@mozilla/readability');
  const { parseHTML } = require('linkedom');
  const TurndownService = require('turndown');
  const turndown: Turndown = new TurndownService({ headingStyle: 'atx', codeBlockStyle: 'fenced' });
  turndown.use(require('@joplin/turndown-plugin-gfm').gfm);
  // Turndown leaves these as they are, and a renderer would take them for tags and entities.
  const escapeMarks = turndown.escape.bind(turndown);
  turndown.escape = (text) => escapeMarks(text).replace(/<(?=\S|$)|&(?=#?\w+;)/g, '\\$&');
  // The classes name the language of a block of code.
  return { turndown, articleOf: (html) => new Readability(parseHTML(html).document, { keepClasses: true }).parse() };
}

/** For one page, whose conversions share the limits. */
export class Markdown {
  private elements = 0;
  private spentMs = 0;

  constructor(private readonly absolute: (href: string) => string | undefined) {}

  of(element: Element): string {
    return this.inTime(({ turndown }) => turndown.turndown(getOuterHTML(this.copy(element))));
  }

  /** Without menus, sidebars and footers, and under the page's title. */
  mainText({ children }: Document): string {
    return this.inTime(({ turndown, articleOf }) => {
      const found = findOne(({ name }) => name === 'title', children);
      const title = getOuterHTML(new Text(found ? textOf(found) : ''));
      const body = getOuterHTML(children.flatMap((node) => this.copy(node)));
      const article = articleOf(`<html><head><title>${title}</title></head><body>${body}</body></html>`);
      const heading = article?.title ? `# ${turndown.escape(article.title)}\n\n` : '';
      return (heading + turndown.turndown(article?.content ?? '')).trim();
    });
  }

  /** What a reader sees of a node, with absolute URLs. The libraries get this, whose depth is bounded, and not the page. */
  private copy(node: AnyNode): AnyNode[] {
    if (isText(node)) return [new Text(node.data)];
    if (!isTag(node) || UNSEEN.has(node.name) || node.name === 'title') return [];
    if (++this.elements > MAX_ELEMENTS)
      throw new Error(`Markdown is made of at most ${MAX_ELEMENTS} elements a page; select a smaller part`);
    if (node.name === 'pre') return [codeBlockOf(node)];
    const children = node.children.flatMap((child) => this.copy(child));
    if (/^(html|head|body)$/.test(node.name)) return children;
    const attributes = { ...node.attribs };
    for (const name of URL_ATTRIBUTES) {
      const href = attributes[name];
      if (href !== undefined) attributes[name] = this.absolute(href) ?? '';
    }
    return [new Element(node.name, attributes, children)];
  }

  /** No timer can interrupt synchronous code, but a script's timeout can. */
  private inTime(convert: (libraries: Libraries) => string): string {
    libraries ??= load();
    const loaded = libraries;
    const started = performance.now();
    const tooSlow = () => new Error(`Markdown may take ${MAX_MS / 1000} s a page; select a smaller part`);
    if (this.spentMs >= MAX_MS) throw tooSlow();
    try {
      const timeout = Math.ceil(MAX_MS - this.spentMs);
      return new Script('run()').runInNewContext({ run: () => convert(loaded) }, { timeout });
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? tooSlow() : error;
    } finally {
      this.spentMs += performance.now() - started;
    }
  }
}

/** Turndown fences only a `pre` that begins with a `code`, and takes the language from the class of that. */
function codeBlockOf(pre: Element): Element {
  const classes = findOne(({ name }) => name === 'code', pre.children)?.attribs.class ?? pre.attribs.class ?? '';
  return new Element('pre', {}, [new Element('code', { class: classes }, [new Text(preformatted(pre))])]);
}
