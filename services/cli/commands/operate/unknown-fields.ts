/** Finds the fields of tokens that their colour does not have, and so would drop without a word. */
import { isRecord } from '../../../../libs/net/checks.js';

const MAX_FIELDS = 10;
const MAX_DEPTH = 64;

interface Schema {
  readonly $ref?: string;
  readonly type?: unknown;
  readonly const?: unknown;
  readonly anyOf?: readonly Schema[];
  readonly oneOf?: readonly Schema[];
  readonly allOf?: readonly Schema[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema | boolean;
  readonly items?: Schema | Schema[];
  readonly definitions?: Readonly<Record<string, Schema>>;
}

/** By path, such as `lines[].qty`: the index of the first token that has it. `root` is the colour's JSON Schema. */
export function unknownFields(tokens: readonly unknown[], root: Schema): Map<string, number> {
  const found = new Map<string, number>();
  const variantsOf = (schema: Schema, depth = 0): Schema[] => {
    if (depth > MAX_DEPTH) return [{}];
    const { $ref } = schema;
    const parts = $ref
      ? [$ref === '#' ? root : (root.definitions?.[$ref.replace('#/definitions/', '')] ?? {})]
      : (schema.anyOf ?? schema.oneOf ?? schema.allOf);
    return parts?.flatMap((part) => variantsOf(part, depth + 1)) ?? [schema];
  };
  const visit = (value: unknown, schemas: readonly Schema[], path: string, token: number, depth: number): void => {
    if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return;
    const variants = schemas.flatMap((schema) => variantsOf(schema)).filter((variant) => mayBe(value, variant));
    if (variants.length === 0) return;
    for (const [name, inner] of Object.entries(value)) {
      const at = Array.isArray(value) ? `${path}[]` : `${path}${path && '.'}${name}`;
      const known = variants.flatMap((variant) => (Array.isArray(value) ? itemOf : fieldOf)(variant, name) ?? []);
      if (known.length > 0) visit(inner, known, at, token, depth + 1);
      else if (!found.has(at) && found.size < MAX_FIELDS) found.set(at, token);
    }
  };
  for (const [i, token] of tokens.entries()) visit(token, [root], '', i, 0);
  return found;
}

/** By its type, and by the fixed values that mark a variant of a union. */
function mayBe(value: object, { type, properties = {} }: Schema): boolean {
  if (type !== undefined && ![type].flat().includes(Array.isArray(value) ? 'array' : 'object')) return false;
  if (!isRecord(value)) return true;
  return Object.entries(properties).every(
    ([name, field]) => !('const' in field) || value[name] === undefined || value[name] === field.const,
  );
}

function itemOf({ items = {} }: Schema, index: string): Schema {
  return Array.isArray(items) ? (items[Number(index)] ?? {}) : items;
}

function fieldOf({ properties = {}, additionalProperties: other = true }: Schema, name: string): Schema | undefined {
  if (Object.hasOwn(properties, name)) return properties[name];
  return other === true ? {} : other || undefined;
}
