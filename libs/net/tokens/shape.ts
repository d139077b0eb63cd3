/** A colour's fields and their types, as plain data. It lets other nets and the commands check tokens without the net's code. */
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { type $ZodType, toJSONSchema } from 'zod/v4/core';

export interface FieldShape {
  readonly name: string;
  /** A JSON Schema type, or null where it may be several or is unknown. */
  readonly type: string | null;
  /** Given where it may be several, and all of them are known. */
  readonly types?: readonly string[];
  readonly required: boolean;
  /** Given where its type depends on the variant of a union: the fixed values that mark each variant, and its types there. */
  readonly variants?: readonly {
    readonly marks: Readonly<Record<string, unknown>>;
    readonly types: readonly string[];
  }[];
}

export interface ColourShape {
  readonly fields: readonly FieldShape[];
  /** Whether its tokens may have other fields too. */
  readonly open: boolean;
}

interface JsonSchema {
  readonly type?: string | readonly string[];
  readonly enum?: readonly unknown[];
  readonly const?: unknown;
  readonly default?: unknown;
  readonly anyOf?: readonly JsonSchema[];
  readonly oneOf?: readonly JsonSchema[];
  readonly properties?: Readonly<Record<string, JsonSchema>>;
  readonly items?: JsonSchema;
  readonly required?: readonly string[];
  readonly additionalProperties?: unknown;
  /** Our own mark: the name of a JavaScript type that no token can hold. */
  unstorable?: string | undefined;
}

/** By the name that zod and valibot both give the type. */
const UNSTORABLE: Readonly<Record<string, string>> = { date: 'Date', bigint: 'bigint', map: 'Map', set: 'Set' };

/** Converting is slow, and the shapes are asked for with every snapshot. */
const schemas = new WeakMap<StandardSchemaV1, JsonSchema>();

/** Null for a colour that cannot describe itself. For a union of objects: the fields of all of them. */
export function shapeOfColour(colour: StandardSchemaV1): ColourShape | null {
  const variants = variantsOf(jsonSchemaOf(colour));
  if (!variants.every(({ properties }) => properties)) return null;
  const names = new Set(variants.flatMap(({ properties = {} }) => Object.keys(properties)));
  return {
    fields: Array.from(names, (name) => fieldIn(variants, name)),
    open: variants.some(({ additionalProperties }) => additionalProperties !== false),
  };
}

/** Why tokens of one colour are sure not to pass another, as far as their shapes show. */
export function misfits(given: ColourShape | null, wanted: ColourShape | null): string[] {
  if (!given || !wanted) return [];
  return wanted.fields.flatMap(({ name, type, required }) => {
    const field = given.fields.find((each) => each.name === name);
    if (!field) return required && !given.open ? `field '${name}' is missing` : [];
    return type && field.type && type !== field.type ? `field '${name}' is a ${field.type}, not a ${type}` : [];
  });
}

/** A warning for each field that allows a value which no token can hold (S1). */
export function unstorableIn(place: string, colour: StandardSchemaV1): string[] {
  return [...new Set(findUnstorable(jsonSchemaOf(colour), []))].map(
    (finding) =>
      `Place '${place}' will refuse tokens: ${finding}, which is not plain data (S1). Use a number or a string.`,
  );
}

/** The name of the unstorable type that a schema allows, if any: by its own type, its `instanceof` class or its literals. */
function unstorableOf(type: string, instanceOf: unknown, literals: readonly unknown[]): string | undefined {
  if (literals.some((literal) => typeof literal === 'bigint')) return 'bigint';
  return UNSTORABLE[type] ?? [Date, Map, Set].find((each) => each === instanceOf)?.name;
}

function* findUnstorable(node: unknown, path: readonly string[]): Generator<string> {
  if (typeof node !== 'object' || node === null) return;
  const { unstorable, properties = {}, default: _, ...rest } = node as JsonSchema;
  if (unstorable) yield `field '${path.join('.')}' may be a ${unstorable}`;
  for (const [name, field] of Object.entries(properties)) yield* findUnstorable(field, [...path, name]);
  for (const part of Object.values(rest)) yield* findUnstorable(part, path);
}

function fieldIn(variants: readonly JsonSchema[], name: string): FieldShape {
  const found = variants.flatMap(({ properties = {} }) => (Object.hasOwn(properties, name) && properties[name]) || []);
  const types = [...new Set(found.flatMap(variantsOf).flatMap(typesOf))];
  const byVariant = variants.flatMap(({ properties = {} }) => {
    const its = Object.hasOwn(properties, name) ? variantsOf(properties[name] as JsonSchema).flatMap(typesOf) : [null];
    return its.every((type) => type !== null) ? { marks: marksOf(properties), types: its } : [];
  });
  return {
    ...(byVariant.some((each) => new Set(each.types).size < types.length) && { variants: byVariant }),
    name,
    type: types.length === 1 ? (types[0] ?? null) : null,
    ...(types.length > 1 && types.every((type) => type !== null) && { types }),
    required:
      variants.every(({ required }) => required?.includes(name)) && found.every((each) => each.default === undefined),
  };
}

function marksOf(properties: Readonly<Record<string, JsonSchema>>): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(properties).flatMap(([name, field]) => {
      const values = field.enum ?? ('const' in field ? [field.const] : []);
      return values.length === 1 ? [[name, values[0]]] : [];
    }),
  );
}

function variantsOf(schema: JsonSchema): JsonSchema[] {
  return (schema.anyOf ?? schema.oneOf)?.flatMap(variantsOf) ?? [schema];
}

/** Null stands for a type that is unknown. */
function typesOf(schema: JsonSchema): (string | null)[] {
  if (schema.type) return [schema.type].flat().map((type) => type.replace('integer', 'number'));
  const values = schema.enum ?? ('const' in schema ? [schema.const] : undefined);
  return values?.map((value) => (value === null ? 'null' : typeof value)) ?? [null];
}

export function jsonSchemaOf(colour: StandardSchemaV1): JsonSchema {
  let schema = schemas.get(colour);
  if (!schema) {
    try {
      schema = convert(colour);
    } catch {
      // A Standard Schema need only be able to validate. The empty JSON Schema says that nothing is known.
      schema = {};
    }
    schemas.set(colour, schema);
  }
  return schema;
}

/** zod mini and valibot have no conversion on the schema itself, so they need cases of their own. */
function convert(colour: StandardSchemaV1): JsonSchema {
  const standard = colour['~standard'] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  if (standard.vendor === 'valibot') return fromValibot(colour as unknown as ValibotSchema);
  const libraryOptions = {
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }: { zodSchema: $ZodType; jsonSchema: object }) {
      const { def, bag, values = [] } = zodSchema._zod;
      (jsonSchema as JsonSchema).unstorable ??= unstorableOf(def.type, bag.Class, [...values]);
    },
  } as const;
  if (standard.jsonSchema) return standard.jsonSchema.output({ target: 'draft-07', libraryOptions });
  return toJSONSchema(colour as $ZodType, { target: 'draft-07', ...libraryOptions }) as JsonSchema;
}

interface ValibotSchema {
  readonly type: string;
  readonly entries?: Readonly<Record<string, ValibotSchema>>;
  readonly wrapped?: ValibotSchema;
  readonly item?: ValibotSchema;
  readonly options?: readonly unknown[];
  readonly literal?: unknown;
  readonly class?: unknown;
  readonly pipe?: readonly ValibotSchema[];
}

/** Written by hand, since valibot's converter would make valibot, and through it TypeScript, a dependency of every deployment. */
function fromValibot(schema: ValibotSchema): JsonSchema {
  const { type, entries, wrapped, item, options = [], literal, pipe = [] } = schema;
  if (pipe.some((step) => step.type === 'transform' || step.type === 'raw_transform' || step.type.startsWith('to_')))
    return {};
  if (entries) {
    const fields = Object.entries(entries);
    return {
      type: 'object',
      properties: Object.fromEntries(fields.map(([name, field]) => [name, fromValibot(field)])),
      required: fields.flatMap(([name, field]) => (/optional|nullish/.test(field.type) ? [] : name)),
      additionalProperties: !['object', 'strict_object'].includes(type),
    };
  }
  if (wrapped) return /^null/.test(type) ? { anyOf: [fromValibot(wrapped), { type: 'null' }] } : fromValibot(wrapped);
  if (item) return { type: 'array', items: fromValibot(item) };
  if (type === 'union' || type === 'variant') return { anyOf: (options as ValibotSchema[]).map(fromValibot) };
  const unstorable = unstorableOf(type, schema.class, [literal, ...options]);
  if (unstorable) return { unstorable };
  if (type === 'literal' || type === 'picklist' || type === 'enum')
    return { enum: type === 'literal' ? [literal] : options };
  return ['string', 'number', 'boolean', 'null'].includes(type) ? { type } : {};
}
