/** Turns a transition's arcs into joins, and finds the key that decides in which partition it fires (S3). */
import { bindsTokens, givesKey } from '../arcs.js';
import { isRecord, quoted } from '../checks.js';
import { milliseconds } from '../duration.js';
import { refuse } from '../errors.js';
import type { ArcModel, CountModel, PlaceModel, Source, TransitionModel } from '../model.js';
import type { PlaceDefinition, Scalar } from '../place.js';
import { isScalar } from '../tokens/colour.js';
import { shapeOfColour } from '../tokens/shape.js';
import type { ArcDefinition, Guard, TransitionDefinition } from '../transition.js';

/** The engine keeps sets of arcs in the bits of a small integer. */
const MAX_ARCS = 30;

/** A value that several fields must share: a constant, or else one that the bound fields in `holders` all have. */
interface Variable {
  readonly constant?: Scalar;
  readonly holders: Source[];
}

type Joined = Pick<TransitionModel, 'steps' | 'arcs' | 'cancels' | 'key'>;

export function joinArcs(
  transition: TransitionDefinition,
  net: string,
  resolve: (place: PlaceDefinition) => PlaceModel,
): Joined {
  const joiner = new Joiner(transition, net, resolve);
  const steps: (ArcModel | Guard)[] = [];
  const cancels: ArcModel[] = [];
  for (const input of inBindingOrder(transition.inputs)) {
    const step = input.kind === 'guard' ? input : joiner.join(input, resolve(input.place));
    if (step.kind === 'cancelledBy') cancels.push(step);
    else steps.push(step);
  }
  return { steps, cancels, arcs: joiner.arcs, key: joiner.key };
}

export function describeArc(
  transition: string,
  arc: Pick<ArcDefinition, 'kind' | 'as' | 'use'>,
  place: string,
): string {
  if (arc.use) return `Transition '${transition}', use(${arc.use.name})`;
  return `Transition '${transition}', arc ${arc.kind}(${arc.as ? `'${arc.as}', ` : ''}${place})`;
}

/** A test of a keyed place needs the transition's key, so one written before the key arc moves to just after it. */
function inBindingOrder(inputs: TransitionDefinition['inputs']): TransitionDefinition['inputs'] {
  const keyed = (input: ArcDefinition | Guard) =>
    input.kind !== 'guard' && !bindsTokens(input.kind) && input.place.key !== undefined;
  const binding = inputs.filter((input) => input.kind !== 'guard' && bindsTokens(input.kind)) as ArcDefinition[];
  const keyArc = binding.find(givesKey);
  if (!keyArc) return inputs;
  const at = inputs.indexOf(keyArc);
  const before = inputs.slice(0, at);
  return [...before.filter((input) => !keyed(input)), keyArc, ...before.filter(keyed), ...inputs.slice(at + 1)];
}

class Joiner {
  readonly arcs: ArcModel[] = [];
  key: Source | undefined;
  /** For each slot, the variable of every field that a join has named. */
  private readonly variables: Map<string, Variable>[] = [];
  private readonly constants = new Map<Scalar, Variable>();

  constructor(
    private readonly transition: TransitionDefinition,
    private readonly net: string,
    private readonly resolve: (place: PlaceDefinition) => PlaceModel,
  ) {}

  join(arc: ArcDefinition, place: PlaceModel): ArcModel {
    const where = describeArc(this.transition.name, arc, place.ownName);
    const binds = bindsTokens(arc.kind);
    const fields = new Map<string, Variable>();
    for (const [field, equal] of Object.entries(arc.on ?? {})) {
      if (equal !== undefined) fields.set(field, this.variableOf(where, field, equal));
    }
    if (arc.keys) this.checkKeys(where, place, fields);
    else if (place.key !== undefined && this.key && !fields.has(place.key)) {
      if (place.key !== this.key.field) {
        refuse(
          `${where}: the place is keyed by '${place.key}' but the transition by '${this.key.field}', so no partition ` +
            `can be chosen for it (S3). Name the key it needs: { on: { ${place.key}: 'arc.field' } }.`,
        );
      }
      fields.set(place.key, this.variableAt(this.key));
    }
    if (arc.kind === 'update' && this.arcs.length > 0 && place.key !== undefined && !fields.has(place.key))
      refuse(`${where}: the transition has no key to update. Name one: { on: { ${place.key}: 'arc.field' } }.`);

    const joined = [...fields].filter(([, variable]) => variable.constant === undefined);
    const sources = this.sourcesFor(joined.map(([, variable]) => variable));
    const slot = binds ? this.arcs.length : -1;
    const count = countOf(arc);
    if (slot === MAX_ARCS) refuse(`${where}: a transition may bind ${MAX_ARCS} arcs. Split it, or use a count.`);
    if (binds) {
      this.variables.push(fields);
      // A list may be empty, so later arcs cannot read the joined values from it.
      if (count === undefined) for (const [field, { holders }] of fields) holders.push({ slot, field });
      if (!this.key && givesKey(arc, slot)) {
        if (arc.count === 0) refuse(`${where} gives the transition its key, so its count must be 1 or more.`);
        this.key = { slot, field: place.key as string };
      }
    }
    const ownKey = this.key && place.key !== undefined && !arc.keys && fields.get(place.key) === this.knownAt(this.key);
    const model: ArcModel = {
      kind: arc.kind,
      as: arc.as ?? '',
      slot,
      place,
      joins: joined.map(([field], i) => ({ field, source: sources[i] as Source })),
      constants: [...fields].flatMap(([field, { constant }]) =>
        constant === undefined ? [] : [{ field, value: constant }],
      ),
      early: arc.early === true,
      count,
      update: arc.update,
      use: arc.use,
      puts: arc.use && new Map(arc.use.puts?.map((each) => [each, this.resolve(each as PlaceDefinition)])),
      waitedMs: arc.waitedMs,
      remote: place.net !== this.net || (place.key !== undefined && !ownKey),
    };
    if (binds) this.arcs.push(model);
    for (const field of fields.keys()) requireScalar(where, place, field);
    for (const { slot, field } of sources) requireScalar(where, (this.arcs[slot] as ArcModel).place, field);
    return model;
  }

  private checkKeys(where: string, { key }: PlaceModel, fields: ReadonlyMap<string, Variable>): void {
    if (key === undefined) refuse(`${where}: keys needs a place that has a key. Give it one, or use count.`);
    if (fields.has(key)) refuse(`${where}: both keys and on.${key} name the key. Remove on.${key}.`);
    if (this.arcs.length === 0)
      refuse(`${where}: keys are named by the arcs before it, and it has none. Move it down.`);
  }

  private variableOf(where: string, field: string, equal: unknown): Variable {
    if (isRecord(equal) && isScalar(equal.is)) {
      const variable = this.constants.get(equal.is) ?? { constant: equal.is, holders: [] };
      this.constants.set(equal.is, variable);
      return variable;
    }
    const [, as, path] = (typeof equal === 'string' && /^([^.]+)\.(.*)$/s.exec(equal)) || [];
    if (path === undefined) {
      refuse(`${where}: on.${field} must be 'arc.field', or { is: value } with a string, number or boolean.`);
    }
    const source = this.arcs.find((arc) => arc.as === as);
    if (!source) {
      const earlier = quoted(this.arcs.map((arc) => arc.as));
      refuse(`${where}: on.${field} names '${as}', which is not an earlier arc. Use one of: ${earlier}.`);
    }
    if (source.count && !(source.slot === this.key?.slot && path === this.key.field)) {
      refuse(`${where}: on.${field} names '${as}', which is a list. Join on a single token, or use a guard.`);
    }
    return this.variableAt({ slot: source.slot, field: path });
  }

  private knownAt({ slot, field }: Source): Variable | undefined {
    return this.variables[slot]?.get(field);
  }

  private variableAt(source: Source): Variable {
    const variable = this.knownAt(source) ?? { holders: [source] };
    this.variables[source.slot]?.set(source.field, variable);
    return variable;
  }

  /**
   * Chooses where each value is read from: all from one earlier arc, if one has them all. A failed join then has only
   * that arc to blame, and the engine can park its tokens and stop retrying them.
   */
  private sourcesFor(variables: readonly Variable[]): Source[] {
    for (let slot = 0; slot < this.arcs.length; slot++) {
      const sources = variables.map(({ holders }) => holders.find((holder) => holder.slot === slot));
      if (sources.every((source) => source !== undefined)) return sources;
    }
    return variables.map(({ holders }) => holders[0] as Source);
  }
}

/** Records that a key, an order, `unique` or a join uses the field. Refuses it if the colour is known not to have it. */
export function requireScalar(where: string, place: PlaceModel, field: string): void {
  if (place.scalars.includes(field)) return;
  place.scalars.push(field);
  const shape = shapeOfColour(place.colour);
  const names = shape?.fields.map(({ name }) => name) ?? [];
  if (!shape || names.includes(field)) return;
  const [outer = ''] = field.split('.');
  if (names.includes(outer)) {
    refuse(
      `${where}: '${field}' is inside the field '${outer}' of '${place.ownName}', and only a token's own fields can be ` +
        'keys or be joined on. Give the colour a field of its own for that value.',
    );
  }
  if (!shape.open) refuse(`${where}: '${place.ownName}' has no field '${field}'. Use one of: ${quoted(names)}.`);
}

function countOf({ count, keys }: ArcDefinition): CountModel | undefined {
  if (keys) return { kind: 'keys', keys };
  if (count === undefined) return undefined;
  if (typeof count === 'number') return { kind: 'fixed', size: count };
  if (typeof count === 'function') return { kind: 'computed', size: count };
  return { kind: 'batch', size: count.max, waitMs: milliseconds(count.wait) };
}
