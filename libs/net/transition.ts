/** The builder behind `transition()`. It checks its arguments as it runs; its static types are in `transition-types.ts`. */
import { checkCount, checkDuration, checkFunction, checkName, checkOptions, isKind, isRecord } from './checks.js';
import { refuse } from './errors.js';
import { checkRetry } from './flatten/retry.js';
import { scoped } from './flatten/scope.js';
import type { Part, Use, UseOptions } from './flatten/use.js';
import type { ArcKind, Value } from './model.js';
import { definitionOf, type PlaceDefinition } from './place.js';
import { sameData } from './tokens/plain.js';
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
  readonly update?: (token: Value, context: { readonly binding: Binding }) => unknown;
  /** Given if the arc stands for `.use(part)`. Its token is then in no binding that the transition's functions see. */
  readonly use?: Use<object> & { readonly name: string };
  /** For a `ttl`: it binds only a token that has been available for so long. */
  readonly waitedMs?: number;
}

export interface PartUse {
  readonly part: Part<string, keyof UseOptions>;
  readonly options: UseOptions & { readonly key?: string | undefined };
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
  readonly keepsKey: boolean;
}

interface Draft {
  readonly name: string;
  readonly subnet: string | undefined;
  readonly priority: number;
  readonly parts: readonly PartUse[];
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
  update: ['on'],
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

  update(as: string, place: unknown, ...rest: unknown[]): Builder {
    const [options, change] = (rest.length > 1 ? rest : [{}, ...rest]) as [
      ArcDefinition,
      TransitionDefinition['produce'],
    ];
    checkFunction(`${this.where}, arc '${as}'`, 'the last argument', change);
    const update: ArcDefinition['update'] = (_, context) => change(context.binding, context);
    const next = this.arc('update', this.arcName(as), place, options, { update });
    const {
      key = '',
      options: { default: fallback },
    } = place as PlaceDefinition;
    if (options.on?.[key] !== undefined || this.draft.inputs.some((input) => 'as' in input && input.as)) return next;
    // Every key has a token, so a first arc that names no key could otherwise bind without end.
    return next.guard(`${as} differs from its default`, (binding) => {
      const token = binding[as] as Value;
      return !sameData(token, fallback?.(token[key] as never));
    });
  }

  use(part: PartUse['part'], options: PartUse['options'] = {}): Builder {
    if (!isKind(part, 'subnet') || typeof part.use !== 'function')
      refuse(
        `${this.where}: use() needs a part, such as semaphore(…). List other subnets among the net's transitions.`,
      );
    const where = `${this.where}, use(${part.name})`;
    checkOptions(where, options, ['key', ...(part.options ?? [])]);
    const { key, ...functions } = options;
    if (key !== undefined && typeof key !== 'string') refuse(`${where}: write key as 'arc.field'.`);
    for (const [name, given] of Object.entries(functions)) if (given !== undefined) checkFunction(where, name, given);
    if (this.draft.parts.some((other) => other.part === part))
      refuse(`${where}: it is used twice. Use it once, with a cost.`);
    return new Builder({ ...this.draft, parts: [...this.draft.parts, { part, options }] });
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
    checkOptions(where, options, ['timeout', 'concurrency', 'onInterrupt', 'holdUntilEnded', 'retry']);
    const { timeout, concurrency, onInterrupt, holdUntilEnded = false, retry } = options;
    if (retry !== undefined) checkRetry(`${where}, retry`, retry);
    const fixed =
      timeout === undefined || typeof timeout === 'function' ? undefined : checkDuration(`${where}, timeout`, timeout);
    if (concurrency !== undefined) checkCount(where, 'concurrency', concurrency);
    if (!['rerun', 'fail', undefined].includes(onInterrupt)) refuse(`${where}: onInterrupt is 'rerun' or 'fail'.`);
    if (typeof holdUntilEnded !== 'boolean') refuse(`${where}: holdUntilEnded is true or false.`);
    const effect = {
      run,
      timeout: fixed ?? timeout,
      concurrency,
      onInterrupt,
      holdUntilEnded,
      retry: retry && { ...retry },
    };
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

  private arc(kind: ArcKind, as: string | undefined, target: unknown, options: object = {}, more = {}): Builder {
    const where = `${this.where}, arc '${as ?? kind}'`;
    checkOptions(where, options, ARC_OPTIONS[kind]);
    const arc: ArcDefinition = { ...options, ...more, kind, as, place: definitionOf(where, target) };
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
    const where = `${this.where}, output arc '${as}'`;
    if (isRecord(target) && 'many' in target) {
      const count = target.count as number | undefined;
      return { as, place: definitionOf(where, target.many), many: true, count, keepsKey: target.keepsKey === true };
    }
    const keepsKey = isRecord(target) && 'ownKey' in target;
    return {
      as,
      place: definitionOf(where, keepsKey ? target.ownKey : target),
      many: false,
      count: undefined,
      keepsKey,
    };
  }
}

/** Starts a transition. Add arcs and guards, perhaps an effect, and end with `put` or `branch`. */
export function transition(own: string, options: { priority?: number } = {}): Inputs<Record<never, never>> {
  const { name, subnet } = scoped('a transition', own);
  checkOptions(`Transition '${name}'`, options, ['priority']);
  const { priority = 0 } = options;
  if (!Number.isFinite(priority)) refuse(`Transition '${name}': priority must be a finite number.`);
  return new Builder({ name, subnet, priority, inputs: [], parts: [] }) as unknown as Inputs<Record<never, never>>;
}
