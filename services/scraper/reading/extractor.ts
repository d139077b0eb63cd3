/** A page's data: fields picked by CSS selectors, and what the user's own module makes of it. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { compile, selectAll } from 'css-select';
import { textContent } from 'domutils';
import { DomHandler } from 'htmlparser2';
import { type Frozen, PetrimeshError } from 'petrimesh';
import { importModule } from '../../../libs/files/import.js';
import type { Answer } from '../net/colours.js';
import type { Settings } from '../settings.js';
import { isHtml } from './html.js';
import { decode, parseMarkup } from './markup.js';

/** What an extractor is given. A selector gives an element's text, or with `@name` at its end an attribute. */
export interface HtmlPage {
  readonly url: string;
  readonly html: string;
  select(selector: string): string | null;
  selectAll(selector: string): string[];
}

/** `data` is JSON. */
export interface Extracted {
  readonly data?: string | undefined;
  readonly problem?: string;
  /** Further pages that the extractor asks for. Their URLs are normalised, and `carried` is JSON. */
  readonly requests?: readonly { readonly url: string; readonly carried?: string }[];
}

const MAX_DATA_BYTES = 2 * 2 ** 20;

export function fieldOf(text: string): { name: string; list: boolean; selector: string } {
  const [, name, list, selector] = /^\s*([\p{L}\d][\p{L}\d_-]*)(\[\])?\s*=(.+)$/su.exec(text) ?? [];
  try {
    if (name === undefined || selector === undefined)
      throw new Error('write it as name=selector, or name[]=selector for all matches');
    compile(partsOf(selector)[0]);
    return { name, list: list !== undefined, selector };
  } catch (error) {
    throw new PetrimeshError('input', `The field '${text}' is wrong (${(error as Error).message}). Correct it.`);
  }
}

export class Extractor {
  private readonly fields: readonly ReturnType<typeof fieldOf>[];
  private own: ((page: HtmlPage) => unknown) | undefined;
  private schema: StandardSchemaV1 | undefined;

  constructor(private readonly settings: Settings) {
    this.fields = settings.fields.map(fieldOf);
  }

  async load(): Promise<void> {
    const { extractor: file } = this.settings;
    if (file === undefined) return;
    try {
      const { default: own, schema } = await importModule(file);
      if (typeof own !== 'function') throw new Error('its default export must be a function of a page');
      if (schema !== undefined && !(schema as StandardSchemaV1)?.['~standard'])
        throw new Error('its `schema` must be a Standard Schema');
      this.own = own as (page: HtmlPage) => unknown;
      this.schema = schema as StandardSchemaV1 | undefined;
    } catch (error) {
      throw new PetrimeshError(
        'input',
        `Cannot load the extractor ${file}: ${textOf(error).split('\n')[0]}. Correct it.`,
      );
    }
  }

  /** It never throws, so that a page's links are followed whatever becomes of its data. */
  async extract(url: string, { status, contentType, body }: Frozen<Answer>, _carried?: string): Promise<Extracted> {
    if ((this.fields.length === 0 && !this.own) || status < 200 || status >= 300 || !isHtml(contentType)) return {};
    try {
      const page = pageAt(url, decode(body, contentType));
      const picked = this.fields.map(({ name, list, selector }) => [
        name,
        list ? page.selectAll(selector) : page.select(selector),
      ]);
      const own = await this.own?.(page);
      if (own != null && (typeof own !== 'object' || Array.isArray(own)))
        throw new Error('it must return an object, or nothing');
      return own == null && picked.length === 0 ? {} : { data: jsonOf({ ...Object.fromEntries(picked), ...own }) };
    } catch (error) {
      return { problem: `The extractor failed: ${textOf(error)}` };
    }
  }

  check(data: string | undefined): Extracted {
    if (data === undefined || !this.schema) return { data };
    try {
      const result = this.schema['~standard'].validate(JSON.parse(data));
      if (result instanceof Promise) {
        result.catch(() => {});
        throw new Error('the schema is asynchronous, or throws');
      }
      if (!result.issues) return { data: jsonOf(result.value) };
      const [issue] = result.issues;
      throw new Error(
        `${issue?.path?.map((step) => String(typeof step === 'object' ? step.key : step)).join('.')}: ${issue?.message}`,
      );
    } catch (error) {
      return { problem: `The data is invalid: ${textOf(error)}` };
    }
  }
}

function pageAt(url: string, html: string): HtmlPage {
  let document: DomHandler | undefined;
  const all = (selector: string) => {
    const [query, attribute] = partsOf(selector);
    if (!document) {
      document = new DomHandler();
      parseMarkup(html, document);
    }
    return selectAll(query, document.root.children).flatMap((node) =>
      attribute === undefined
        ? textContent(node).replace(/\s+/g, ' ').trim()
        : (('attribs' in node ? node.attribs[attribute] : undefined) ?? []),
    );
  };
  return { url, html, selectAll: all, select: (selector) => all(selector)[0] ?? null };
}

function partsOf(selector: string): [query: string, attribute: string | undefined] {
  const [, query = selector, attribute] = /^(.*)@([\w:-]+)\s*$/s.exec(selector) ?? [];
  return [query, attribute?.toLowerCase()];
}

function jsonOf(data: unknown): string {
  const json = JSON.stringify(data);
  if (Buffer.byteLength(json) > MAX_DATA_BYTES) throw new Error(`the data is larger than ${MAX_DATA_BYTES} bytes`);
  return json;
}

function textOf(error: unknown): string {
  return String(error instanceof Error ? error.message : error)
    .slice(0, 1000)
    .toWellFormed();
}
