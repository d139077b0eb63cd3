/** The builder behind `transition()`. It checks its arguments as it runs; its static types are in `transition-types.ts`. */
import { checkCount, checkFunction, checkName, checkOptions, isRecord } from './checks.js';
import { type Duration, milliseconds } from './duration.js';
import { messageOf, refuse } from './errors.js';
import type { ArcKind } from './model.js';
import { definitionOf, type PlaceDefinition } from './place.js';
import type { Count, EffectContext, EffectOptions, Inputs } from './transition-types.js';

/** What a transition's functions receive: each arc's token, or list of tokens, by the arc's name. */
export type Binding = Readonly<Record<string, unknown>>;

export interface ArcDefinition {
  readonly kind: ArcKind;
  readonly as?: string | undefined;
  readonly place: PlaceDefinition;
  readonly on?: Readonly<Record<string, unknown>>;
  readonly early?: boolean;
  readonly count?: Count<Binding>;
  readonly keys?: (binding: Binding) => unknown;
}

export interface Guard {
  readonly kind: 'guard';
  readonly name: string;
  readonly holds: (binding: Binding) => boolean;
}

export interface Effect extends EffectOptions<Binding> {
  readonly run: (binding: Binding, context: EffectContext) => Promise<unknown>;
}

export interface OutputDefinition {
  readonly as: string;
  readonly place: PlaceDefinition;
  readonly many: boolean;
  readonly count: number | undefined;
}

interface Draft {
  readonly name: string;
  readonly priority: number;
  readonly inputs: readonly (ArcDefinition | Guard)[];
  readonly effect?: Effect;
}

export interface TransitionDefinition extends Draft {
  readonly kind: 'petrimesh.transition';
  /** Whether `produce` chooses through `to`, or returns the tokens of the only outcome. */
  readonly branches: boolean;
  readonly outcomes: readonly { readonly name: string; readonly arcs: readonly OutputDefinition[] }[];
  readonly produce: (binding: Binding, context: object) => unknown;
}

const ARC_OPTIONS: Record<ArcKind, readonly string[]> = {
  take: ['on', 'early', 'count', 'keys'],
  read: ['on', 'early'],
  unless: ['on'],
  cancelledBy: ['on'],
};

/** Each step returns a new builder, so transitions can share a beginning. */
class Builder {
  readonly kind = 'petrimesh.unfinished';
  readonly name: string;
  private readonly where: string;

  constructor(private readonly draft: Draft) {
    this.name = draft.name;
    this.where = `Transition '${draft.name}'`;
  }

  take(as: string, place: unknown, options?: object): Builder {
    return this.arc('take', this.arcName(as), place, options);
  }

  read(as: string, place: unknown, options?: object): Builder {
    return this.arc('read', this.arcName(as), place, options);
  }

  unless(place: unknown, options?: object): Builder {
    return this.arc('unless', undefined, place, options);
  }

  cancelledBy(place: unknown, options?: object): Builder {
    return this.arc('cancelledBy', undefined, place, options);
  }

  guard(name: string, holds: Guard['holds']): Builder {
    if (typeof name !== 'string') refuse(`${this.where}: a guard needs a name first: guard('what holds', fn).`);
    checkFunction(this.where, `guard '${name}'`, holds);
    return this.input({ kind: 'guard', name, holds });
  }

  effect(run: Effect['run'], options: EffectOptions<Binding> = {}): Builder {
    const where = `${this.where}, effect`;
    if (this.draft.effect) refuse(`${this.where} has two effects. Split it into two transitions.`);
    checkFunction(this.where, 'the effect', run);
    checkOptions(where, options, ['timeout', 'concurrency', 'onInterrupt', 'holdUntilEnded']);
    const { timeout, concurrency, onInterrupt, holdUntilEnded = false } = options;
    const fixed =
      timeout === undefined || typeof timeout === 'function' ? undefined : checkDuration(`${where}, timeout`, timeout);
    if (concurrency !== undefined) checkCount(where, 'concurrency', concurrency);
    if (!['rerun', 'fail', undefined].includes(onInterrupt)) refuse(`${where}: onInterrupt is 'rerun' or 'fail'.`);
    if (typeof holdUntilEnded !== 'boolean') refuse(`${where}: holdUntilEnded is true or false.`);
    const effect = { run, timeout: fixed ?? timeout, concurrency, onInterrupt, holdUntilEnded };
    return new Builder({ ...this.draft, effect });
  }

  put(arcs: unknown, produce: TransitionDefinition['produce']): TransitionDefinition {
    return this.finish(false, { put: arcs }, produce);
  }

  branch(outcomes: unknown, choose: TransitionDefinition['produce']): TransitionDefinition {
    return this.finish(true, outcomes, choose);
  }

  private arcName(as: string): string {
    if (typeof as !== 'string') refuse(`${this.where}: an arc needs a name first: take('name', place).`);
    checkName(`an arc of transition '${this.name}'`, as);
    if (as.includes('.') || as === '__proto__') {
      refuse(`${this.where}, arc '${as}': an arc's name cannot hold a dot or be '__proto__'. Rename it.`);
    }
    if (this.draft.inputs.some((input) => input.kind !== 'guard' && input.as === as)) {
      refuse(`${this.where} has two arcs named '${as}'. Rename one.`);
    }
    return as;
  }

  private arc(kind: ArcKind, as: string | undefined, target: unknown, options: object = {}): Builder {
    const where = `${this.where}, arc '${as ?? kind}'`;
    checkOptions(where, options, ARC_OPTIONS[kind]);
    const arc: ArcDefinition = { ...options, kind, as, place: definitionOf(where, target) };
    if (arc.on !== undefined && !isRecord(arc.on)) refuse(`${where}: write on as { field: 'arc.field' }.`);
    if (arc.keys !== undefined) {
      checkFunction(where, 'keys', arc.keys);
      if (arc.count !== undefined) refuse(`${where}: keys takes one token from each key. Remove count.`);
    }
    if (typeof arc.count === 'object') {
      checkOptions(`${where}, count`, arc.count, ['max', 'wait']);
      checkCount(where, 'count.max', arc.count.max);
      checkDuration(`${where}, count.wait`, arc.count.wait);
    } else if (arc.count !== undefined && typeof arc.count !== 'function') {
      checkCount(where, 'count', arc.count, 0);
    }
    return this.input(arc);
  }

  private input(input: ArcDefinition | Guard): Builder {
    if (this.draft.effect) refuse(`${this.where}: arcs and guards come before the effect. Move the effect down.`);
    return new Builder({ ...this.draft, inputs: [...this.draft.inputs, input] });
  }

  private finish(branches: boolean, declared: unknown, produce: TransitionDefinition['produce']): TransitionDefinition {
    if (!isRecord(declared) || Object.keys(declared).length === 0) {
      refuse(`${this.where}: declare at least one outcome, as { name: { arc: place } }.`);
    }
    checkFunction(this.where, 'what follows the output arcs', produce);
    const outcomes = Object.entries(declared).map(([name, arcs]) => {
      if (!isRecord(arcs)) refuse(`${this.where}: write output arcs as { arc: place }, or {} for none.`);
      return { name, arcs: Object.entries(arcs).map(([as, target]) => this.output(as, target)) };
    });
    return Object.freeze({ ...this.draft, kind: 'petrimesh.transition', branches, outcomes, produce });
  }

  private output(as: string, target: unknown): OutputDefinition {
    const many = isRecord(target) && 'many' in target;
    const place = definitionOf(`${this.where}, output arc '${as}'`, many ? target.many : target);
    return { as, place, many, count: many ? (target.count as number | undefined) : undefined };
  }
}

function checkDuration(where: string, duration: Duration): number {
  try {
    return milliseconds(duration);
  } catch (error) {
    return refuse(`${where}: ${messageOf(error)}`);
  }
}

/** Starts a transition. Add arcs and guards, perhaps an effect, and end with `put` or `branch`. */
export function transition(name: string, options: { priority?: number } = {}): Inputs<Record<never, never>> {
  checkName('a transition', name);
  checkOptions(`Transition '${name}'`, options, ['priority']);
  const { priority = 0 } = options;
  if (!Number.isFinite(priority)) refuse(`Transition '${name}': priority must be a finite number.`);
  return new Builder({ name, priority, inputs: [] }) as unknown as Inputs<Record<never, never>>;
}
