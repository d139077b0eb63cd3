/**
 * Inputs for a token, made from its colour's JSON Schema. They give JSON as text, since parsing it here would round a
 * long number in silence, where the gateway refuses it.
 */
import { type Child, type Choice, html, select, textInput } from '../dom.js';
import { readAs } from './keys.js';

export interface Schema {
  readonly type?: string | readonly string[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly enum?: readonly unknown[];
  readonly const?: unknown;
  readonly default?: unknown;
  readonly description?: string;
  readonly format?: string;
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: number;
  readonly exclusiveMaximum?: number;
}

export interface Editor {
  readonly element: HTMLElement;
  /** Gives undefined if something is wrong, and then says what beside the input. */
  read(): string | undefined;
}

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

const SCALARS = ['string', 'number', 'integer', 'boolean', 'null'];
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

const variantsOf = (schema: Schema) => schema.anyOf ?? schema.oneOf;
const typesOf = (schema: Schema): string[] => variantsOf(schema)?.flatMap(typesOf) ?? [schema.type ?? 'any'].flat();

/** Undefined if the colour is not a record of known fields, or a union of such. */
export function fieldsEditor(schema: Schema): Editor | undefined {
  const variants = variantsOf(schema) ?? [schema];
  if (!variants.every(({ properties }) => properties)) return undefined;
  const editors = variants.map(recordEditor);
  if (editors.length === 1) return editors[0];
  const choice = select(
    'Variant',
    variants.map((variant, i) => [String(i), nameOf(variant)]),
  );
  const chosen = () => editors[Number(choice.value)] as Editor;
  const holder = html('div', {}, chosen().element);
  choice.addEventListener('change', () => holder.replaceChildren(chosen().element));
  return { element: html('div', {}, labelled('Variant', choice), holder), read: () => chosen().read() };
}

function nameOf({ properties = {} }: Schema): string {
  const marks = Object.entries(properties).filter(([, field]) => field.const !== undefined);
  return (
    marks.map(([name, field]) => `${name} = ${JSON.stringify(field.const)}`).join(', ') ||
    Object.keys(properties).join(', ')
  );
}

export function jsonEditor(): Editor {
  const area = html('textarea', { rows: 8, spellcheck: false, 'aria-label': 'Token' });
  return checkedInput('Token', area, 'JSON', jsonOf);
}

function recordEditor({ properties = {}, required = [] }: Schema): Editor {
  const fields = Object.entries(properties).map(([name, schema]) => ({
    name,
    editor: fieldEditor(name, schema, required.includes(name) && schema.default === undefined),
  }));
  return {
    element: html('div', {}, ...fields.map(({ editor }) => editor.element)),
    read() {
      const given = fields.map(({ name, editor }) => ({ name, json: editor.read() }));
      if (given.some(({ json }) => json === undefined)) return undefined;
      return `{${given.flatMap(({ name, json }) => (json ? `${JSON.stringify(name)}:${json}` : [])).join(',')}}`;
    },
  };
}

/** It reads as the empty string if the field is left out. */
function fieldEditor(name: string, schema: Schema, isRequired: boolean): Editor {
  const types = typesOf(schema);
  const editor = (control: Control, kind: string, toJson: (text: string) => string) =>
    checkedInput(name, control, hintOf(kind, schema, isRequired), (text) => {
      if (text !== '') return toJson(text);
      if (isRequired)
        throw new Error(types.includes('string') ? 'Fill this in. Write "" for an empty string.' : 'Fill this in.');
      return '';
    });
  const values =
    schema.const !== undefined
      ? [schema.const]
      : (schema.enum ?? (types.join() === 'boolean' ? [true, false] : undefined));
  if (values) {
    const choices = values.map((value): Choice => [JSON.stringify(value), String(value)]);
    const blank: Choice[] = isRequired && values.length === 1 ? [] : [['', '']];
    return editor(select(name, [...blank, ...choices]), '', (json) => json);
  }
  if (types.every((type) => SCALARS.includes(type)))
    return editor(textInput(name, null, ''), types.join(' or '), (text) => scalarOf(text, types));
  const area = html('textarea', { rows: 3, spellcheck: false, 'aria-label': name });
  return editor(area, `${types.join(' or ')}, as JSON`, jsonOf);
}

function scalarOf(text: string, types: readonly string[]): string {
  if (text === 'null' && types.includes('null')) return text;
  if (types.join() === 'string') return text === '""' ? text : JSON.stringify(text);
  if (NUMBER.test(text.trim()) && (types.includes('number') || types.includes('integer'))) return text.trim();
  const value = readAs(text, types);
  if (value === undefined) throw new Error(`This is not of type ${types.join(' or ')}.`);
  return JSON.stringify(value);
}

function jsonOf(text: string): string {
  try {
    JSON.parse(text);
    return text;
  } catch (error) {
    throw new Error(`This is not JSON: ${(error as Error).message}`);
  }
}

function hintOf(kind: string, schema: Schema, isRequired: boolean): string {
  // Zod gives every integer these bounds, which tell nobody anything.
  const bound = (words: string, limit: number | undefined) =>
    limit !== undefined && Math.abs(limit) < Number.MAX_SAFE_INTEGER && `${words} ${limit}`;
  return [
    kind,
    schema.format,
    bound('at least', schema.minimum),
    bound('more than', schema.exclusiveMinimum),
    bound('at most', schema.maximum),
    bound('less than', schema.exclusiveMaximum),
    !isRequired && (schema.default === undefined ? 'optional' : `by default ${JSON.stringify(schema.default)}`),
    schema.description,
  ]
    .filter(Boolean)
    .join(', ');
}

function checkedInput(name: string, control: Control, hint: string, toJson: (text: string) => string): Editor {
  const problem = html('span', { class: 'down', role: 'alert' });
  return {
    element: labelled(name, control, html('span', { class: 'faint' }, hint), problem),
    read() {
      try {
        const json = toJson(control.value);
        problem.textContent = '';
        control.ariaInvalid = null;
        return json;
      } catch (error) {
        problem.textContent = (error as Error).message;
        control.ariaInvalid = 'true';
        return undefined;
      }
    },
  };
}

function labelled(name: string, control: Control, ...notes: Child[]): HTMLElement {
  return html('label', { class: 'field' }, html('b', {}, name), control, ...notes);
}
