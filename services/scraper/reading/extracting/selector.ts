/** A selector is CSS, then perhaps `@attribute`, then perhaps the form of its value, such as `::url`. */
import { compile } from 'css-select';

const FORMS = ['text', 'url', 'pre', 'markdown'] as const;

export interface Selector {
  /** Empty for the item or page itself. */
  readonly query: string;
  readonly attribute: string | undefined;
  readonly form: (typeof FORMS)[number];
}

export function selectorOf(text: string): Selector {
  const [, rest = text, ending = 'text'] = /^(.*)::([\w-]+)\s*$/s.exec(text) ?? [];
  const form = FORMS.find((each) => each === ending);
  if (form === undefined) throw new Error(`::${ending} is unknown; use one of ::${FORMS.join(', ::')}`);
  const [, query = rest, attribute] = /^(.*)@([\w:-]+)\s*$/s.exec(rest) ?? [];
  if (attribute !== undefined && (form === 'pre' || form === 'markdown'))
    throw new Error(`::${form} is for an element; leave out @${attribute}`);
  return { query: query.trim(), attribute: attribute?.toLowerCase(), form };
}

export function checkSelector(text: string): void {
  if (/^\s*\.?\//.test(text)) throw new Error('it is XPath; write it as CSS');
  if (text.includes('::attr(')) throw new Error('an attribute is written as in a@href');
  compile(selectorOf(text).query);
}
