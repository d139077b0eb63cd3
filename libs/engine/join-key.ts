/** Map keys made from the fields that arcs join on. */
import type { ArcModel, TransitionModel, Value } from '../net/model.js';

/** What the arcs so far have bound, by slot: a token's value, or a list of them. */
export type Bound = readonly (Value | readonly Value[])[];

/** A Map key that is equal for two tokens just when the given fields are. One field needs no encoding. */
export function keyOfFields(value: Value, fields: readonly string[]): unknown {
  if (fields.length === 1) return value[fields[0]!];
  let key = '';
  for (const field of fields) key += encode(value[field]);
  return key;
}

export function keyOfValues(values: readonly unknown[]): unknown {
  return values.length === 1 ? values[0] : values.map(encode).join('');
}

/** The key that tokens must have to join what is bound. */
export function keyOfJoins(joins: ArcModel['joins'], bound: Bound): unknown {
  if (joins.length === 1) return valueAt(joins[0]!.source, bound);
  let key = '';
  for (const { source } of joins) key += encode(valueAt(source, bound));
  return key;
}

/** The value of a bound arc's field. For a list it is the first token's: only the key is read from one, and all share that. */
export function valueAt({ slot, field }: ArcModel['joins'][number]['source'], bound: Bound): unknown {
  const token = bound[slot];
  return ((Array.isArray(token) ? token[0] : token) as Value)[field];
}

/** The values that the arc's tokens must have. */
export function probeOf({ joins, constants }: ArcModel, bound: Bound): Value {
  const probe: Record<string, unknown> = {};
  for (const { field, source } of joins) probe[field] = valueAt(source, bound);
  for (const { field, value } of constants) probe[field] = value;
  return probe;
}

/** The arc's fields that later arcs join on. Undefined where nothing depends on any, so that its tokens need no groups. */
export function groupFieldsOf(arc: ArcModel, transition: TransitionModel): string[] | undefined {
  const sources = transition.steps.flatMap((step) => (step.kind === 'guard' ? [] : step.joins.map((j) => j.source)));
  if (arc.count && transition.key) sources.push(transition.key);
  const used = sources.filter((source) => source.slot === arc.slot).map((source) => source.field);
  return used.length > 0 || arc.count ? [...new Set(used)] : undefined;
}

export function fitsConstants({ constants }: ArcModel, value: Value): boolean {
  for (const constant of constants) if (value[constant.field] !== constant.value) return false;
  return true;
}

function encode(scalar: unknown): string {
  return typeof scalar === 'string' ? `${scalar.length}:${scalar}` : `${scalar};`;
}
