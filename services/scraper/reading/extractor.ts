/** A page's data: fields picked by CSS selectors, and what the user's own module makes of it. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { compile } from 'css-select';
import { type Frozen, PetrimeshError } from 'petrimesh';
import { importModule } from '../../../libs/files/import.js';
import type { Answer } from '../net/colours.js';
import type { Settings } from '../settings.js';
import { type ExtractorPage, type HtmlItem, pageAt } from './extracting/page.js';
import { type FurtherRequest, Requests } from './extracting/requests.js';
import { checkSelector } from './extracting/selector.js';
import { isHtml } from './html.js';
import { parameterDropper } from './parameters.js';

/** `data` is JSON. */
export interface Extracted {
  readonly data?: string | undefined;
  readonly problem?: string;
  /** Further pages that the extractor asks for. Their URLs are normalised, and `carried` is JSON. */
  readonly requests?: readonly FurtherRequest[];
}

const MAX_DATA_BYTES = 2 * 2 ** 20;
const TOO_LARGE = `the data is larger than ${MAX_DATA_BYTES} bytes`;

export function fieldOf(text: string): { name: string; list: boolean; selector: string } {
  const [, name, list, selector] = /^\s*([\p{L}\d][\p{L}\d_-]*)(\[\])?\s*=(.+)$/su.exec(text) ?? [];
  try {
    if (name === undefined || selector === undefined)
      throw new Error('write it as name=selector, or name[]=selector for all matches');
    checkSelector(selector);
    return { name, list: list !== undefined, selector };
  } catch (error) {
    throw new PetrimeshError('input', `The field '${text}' is wrong (${(error as Error).message}). Correct it.`);
  }
}

export class Extractor {
  private readonly fields: readonly ReturnType<typeof fieldOf>[];
  private own: ((page: ExtractorPage) => unknown) | undefined;
  private readonly dropParameters: (url: string) => string;
  private schema: StandardSchemaV1 | undefined;

  constructor(private readonly settings: Settings) {
    this.fields = settings.fields.map(fieldOf);
    this.dropParameters = parameterDropper(settings);
    if (settings.item !== undefined) checkItem(settings.item, this.fields.length);
  }

  async load(): Promise<void> {
    const { extractor: file } = this.settings;
    if (file === undefined) return;
    try {
      const { default: own, schema } = await importModule(file);
      if (typeof own !== 'function') throw new Error('its default export must be a function of a page');
      if (schema !== undefined && !(schema as StandardSchemaV1)?.['~standard'])
        throw new Error('its `schema` must be a Standard Schema');
      this.own = own as (page: ExtractorPage) => unknown;
      this.schema = schema as StandardSchemaV1 | undefined;
    } catch (error) {
      throw new PetrimeshError(
        'input',
        `Cannot load the extractor ${file}: ${textOf(error).split('\n')[0]}. Correct it.`,
      );
    }
  }

  /** It never throws, so that a page's links are followed whatever becomes of its data. */
  async extract(url: string, answer: Frozen<Answer>, carried?: string): Promise<Extracted> {
    const { status, contentType } = answer;
    if ((this.fields.length === 0 && !this.own) || status < 200 || status >= 300 || !isHtml(contentType)) return {};
    const asked = new Requests();
    const withRequests = (result: Extracted) => {
      const requests = asked.list();
      return requests.length === 0 ? result : { ...result, requests };
    };
    try {
      // A request loses the same parameters as a link, or the page would be fetched once for each.
      const page = pageAt(url, answer, carried && JSON.parse(carried), (target, data) =>
        asked.add(this.dropParameters(target), data),
      );
      const { item } = this.settings;
      const picked = item === undefined ? this.pick(page) : { items: this.pickEach(page.items(item)) };
      const own = await this.own?.(page);
      if (own != null && (typeof own !== 'object' || Array.isArray(own)))
        throw new Error('it must return an object, or nothing');
      return withRequests(own == null && this.fields.length === 0 ? {} : { data: jsonOf({ ...picked, ...own }) });
    } catch (error) {
      return withRequests({ problem: `The extractor failed: ${textOf(error)}` });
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

  private pick(item: HtmlItem): object {
    return Object.fromEntries(
      this.fields.map(({ name, list, selector }) => [name, list ? item.selectAll(selector) : item.select(selector)]),
    );
  }

  /** Items within items repeat their text, so the size is checked before all of it is in memory. */
  private pickEach(items: readonly HtmlItem[]): object[] {
    let length = 0;
    return items.map((item) => {
      const picked = this.pick(item);
      length += JSON.stringify(picked).length;
      if (length > MAX_DATA_BYTES) throw new Error(TOO_LARGE);
      return picked;
    });
  }
}

function checkItem(selector: string, fields: number): void {
  if (fields === 0) throw new PetrimeshError('input', '--item has nothing to read. Give at least one --field.');
  try {
    if (selector.trim() === '') throw new Error('it is empty');
    compile(selector);
  } catch (error) {
    throw new PetrimeshError('input', `--item '${selector}' is wrong (${textOf(error)}). Give a CSS selector.`);
  }
}

function jsonOf(data: unknown): string {
  const json = JSON.stringify(data);
  if (Buffer.byteLength(json) > MAX_DATA_BYTES) throw new Error(TOO_LARGE);
  return json;
}

function textOf(error: unknown): string {
  return String(error instanceof Error ? error.message : error)
    .slice(0, 1000)
    .toWellFormed();
}
