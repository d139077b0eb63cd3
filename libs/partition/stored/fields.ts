/** A colour's top-level fields as plain data, so that nets deployed apart can compare colours without each other's code. */
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';

export interface FieldShape {
  readonly name: string;
  /** A JSON Schema type, or null where it may be several or is unknown. */
  readonly type: string | null;
  readonly required: boolean;
}

export interface ColourShape {
  readonly fields: readonly FieldShape[];
  /** Whether its tokens may have other fields too. */
  readonly open: boolean;
}

interface ObjectSchema {
  readonly properties?: Record<string, { readonly type?: unknown; readonly default?: unknown }>;
  readonly required?: readonly string[];
  readonly additionalProperties?: unknown;
}

/** Asked for with every snapshot, and slow to work out. */
const shapes = new WeakMap<StandardSchemaV1, ColourShape | null>();

/** Null for a colour that cannot describe itself as JSON Schema. */
export function shapeOfColour(colour: StandardSchemaV1): ColourShape | null {
  if (!shapes.has(colour)) shapes.set(colour, describe(colour));
  return shapes.get(colour) ?? null;
}

function describe(colour: StandardSchemaV1): ColourShape | null {
  try {
    const options = { target: 'draft-07', libraryOptions: { unrepresentable: 'any' } };
    const schema: ObjectSchema = (colour as unknown as StandardJSONSchemaV1)['~standard'].jsonSchema.output(options);
    if (!schema.properties) return null;
    const fields = Object.entries(schema.properties).map(([name, { type, default: fallback }]) => ({
      name,
      type: typeof type === 'string' ? type.replace('integer', 'number') : null,
      required: fallback === undefined && (schema.required?.includes(name) ?? false),
    }));
    return { fields, open: schema.additionalProperties !== false };
  } catch {
    return null;
  }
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
