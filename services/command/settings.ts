/** Turns `--set name=value` into a net's settings or a scenario's parameters. A value is JSON, or else a string. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isRecord, quoted } from '../../libs/net/checks.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import { issuePath } from '../../libs/net/tokens/colour.js';
import { jsonOrText } from '../../libs/net/tokens/json.js';

type Assignments = readonly (readonly [name: string, text: string])[];

/** As spreadsheets and Python write them. They are text, unless the schema refuses that. */
const OTHER_BOOLEANS = new Map(Object.entries({ TRUE: true, True: true, FALSE: false, False: false }));

export function settingsFrom(schema: StandardSchemaV1, set: Assignments): unknown {
  const texts = new Map(set);
  const values = new Map(set.map(([name, text]) => [name, jsonOrText(text)]));
  const validate = () => {
    const result = schema['~standard'].validate(Object.fromEntries(values));
    if (result instanceof Promise) throw new PetrimeshError('input', 'Its settings need a synchronous schema.');
    return result;
  };
  const first = validate();
  // `--set code=7` parses as a number, but may be meant as text. So a value that the schema refuses is tried again as
  // text.
  for (const [name] of first.issues?.map(issuePath) ?? []) {
    const text = texts.get(name as string);
    if (text !== undefined) values.set(name as string, OTHER_BOOLEANS.get(text) ?? text);
  }
  const result = first.issues ? validate() : first;
  if (result.issues) {
    const failing = new Set(result.issues.map((issue) => issuePath(issue)[0]));
    const issue = first.issues?.find((each) => failing.has(issuePath(each)[0])) ?? result.issues[0];
    const path = issuePath(issue);
    const subject = path.length > 0 ? `The setting '${path.join('.')}' is` : 'The settings are';
    const hint = /^-?\d+,\d+$/.test(texts.get(path[0] as string) ?? '')
      ? ', and a number as 1234.5, with no comma'
      : '';
    throw new PetrimeshError(
      'input',
      `${subject} wrong (${issue?.message}). Give it with --set ${path[0] ?? 'name'}=value${hint}.`,
    );
  }
  const { value } = result;
  const unknown = isRecord(value) ? [...texts.keys()].filter((name) => !Object.hasOwn(value, name)) : [];
  if (unknown.length > 0)
    throw new PetrimeshError('input', `The net has no setting ${quoted(unknown)}. Check its schema.`);
  return value;
}

export function paramsFrom(defaults: object, set: Assignments): object {
  const params = new Map<string, unknown>(Object.entries(defaults));
  for (const [name, text] of set) {
    if (!params.has(name)) {
      throw new PetrimeshError(
        'input',
        `The scenario has no parameter '${name}'. Use one of: ${quoted(params.keys())}.`,
      );
    }
    const usual = params.get(name);
    const value = typeof usual === 'string' ? text : jsonOrText(text);
    if (usual != null && typeof value !== typeof usual) {
      throw new PetrimeshError(
        'input',
        `The parameter '${name}' must be a ${typeof usual}, such as ${JSON.stringify(usual)}.`,
      );
    }
    params.set(name, value);
  }
  return Object.fromEntries(params);
}
