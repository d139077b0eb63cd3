/** The page that an extractor is given. */
import { selectAll } from 'css-select';
import { type AnyNode, type Document, DomHandler, type Element, isTag } from 'domhandler';
import { findOne } from 'domutils';
import type { Frozen } from 'petrimesh';
import type { Answer } from '../../net/colours.js';
import { decode, parseMarkup, queryEncoder } from '../markup.js';
import { normalise } from '../normalise.js';
import { Markdown } from './markdown.js';
import { type Selector, selectorOf } from './selector.js';
import { textOf, textWithPre } from './text.js';

/** A selector gives an element's text, or with `@name` an attribute. It may end in `::url`, `::pre` or `::markdown`. */
export interface HtmlPage {
  readonly url: string;
  readonly html: string;
  select(selector: string): string | null;
  selectAll(selector: string): string[];
}

/** One element of a page, within which its selectors are read. */
export interface HtmlItem extends Pick<HtmlPage, 'select' | 'selectAll'> {
  /** One for each element that matches a CSS selector. */
  items(selector: string): HtmlItem[];
}

/** What an extractor is given. It is apart from `HtmlPage` so that programs which make one of those still compile. */
export interface ExtractorPage<Data = unknown> extends HtmlPage, HtmlItem {
  /** What was given to the `follow` that led here. */
  readonly data: Data | undefined;
  /** Asks for a page, whose `data` will be a JSON copy of this. False, and nothing is asked for, if it is no web URL. */
  follow(url: string | null, data?: unknown): boolean;
}

export function pageAt(
  url: string,
  { body, contentType }: Frozen<Answer>,
  data: unknown,
  request: (url: string, data: unknown) => void,
): ExtractorPage {
  const html = decode(body, contentType);
  const encodeQuery = queryEncoder(body, contentType);
  // An extractor that reads only `html` does not pay for a tree.
  const root = once(() => {
    const handler = new DomHandler();
    parseMarkup(html, handler);
    return handler.root;
  });
  const base = once(() => {
    const href = findOne(({ name, attribs }) => name === 'base' && 'href' in attribs, root().children)?.attribs.href;
    return (href && normalise(href, url)) || url;
  });
  const absolute = (href: string) => URL.parse(encodeQuery(href), base())?.href;
  const markdown = new Markdown(absolute);

  function read(node: Element | Document, { attribute, form }: Selector): string | undefined {
    if (form === 'markdown') return isTag(node) ? markdown.of(node) : markdown.mainText(node);
    if (form === 'pre') return textWithPre(node);
    const value = attribute === undefined ? textOf(node) : isTag(node) ? node.attribs[attribute] : undefined;
    return form === 'url' && value !== undefined ? absolute(value) : value;
  }

  /** Without an element, the whole page. */
  function itemOf(element?: Element): HtmlItem {
    const find = (query: string) => selectAll<AnyNode, Element>(query, element ?? root().children);
    function* valuesOf(text: string): Generator<string, undefined> {
      const selector = selectorOf(text);
      for (const node of selector.query === '' ? [element ?? root()] : find(selector.query)) {
        const value = read(node, selector);
        if (value !== undefined) yield value;
      }
    }
    return {
      select: (selector) => valuesOf(selector).next().value ?? null,
      selectAll: (selector) => [...valuesOf(selector)],
      items: (selector) => find(selector).map((each) => itemOf(each)),
    };
  }

  function follow(href: string | null, carried?: unknown): boolean {
    const target = href == null ? undefined : normalise(encodeQuery(String(href)), base());
    if (target !== undefined) request(target, carried);
    return target !== undefined;
  }

  return { url, html, data, follow, ...itemOf() };
}

function once<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
