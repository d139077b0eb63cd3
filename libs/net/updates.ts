/** Runs the functions of update arcs (S19) and of parts (S20), and checks what they return. All throw what should become an incident. */
import { messageOf } from './errors.js';
import type { UseContext } from './flatten/use.js';
import type { Limits } from './limits.js';
import type { ArcModel, PlaceModel, TransitionModel, Value } from './model.js';
import type { Place } from './place.js';
import { Sums } from './sums.js';
import { Colours, type Placing } from './tokens/colour.js';
import { sameData } from './tokens/plain.js';
import type { Binding } from './transition.js';
import type { Result } from './transition-types.js';

/** By part: the token as the firing's start left it. */
export type Held = Readonly<Record<string, Value>>;

export interface Updated {
  /** If so, only one arc's token changes, and the firing does not start. */
  readonly waits: boolean;
  readonly changes: readonly { readonly arc: ArcModel; readonly value: Value }[];
}

/** What the parts put, and why one of their functions failed, if it did. */
export interface PartsPuts {
  readonly placings: Placing[];
  fault: string | undefined;
}

class Wait {
  constructor(readonly token: unknown) {}
}

const wait = (token: unknown) => new Wait(token);

export class UpdateFunctions {
  readonly colours: Colours;
  /** The caller must take these, and put them in the same step. */
  readonly sums: Sums;

  constructor(
    limits: Limits,
    private readonly clock: { readonly now: number },
  ) {
    this.colours = new Colours(limits);
    this.sums = new Sums(this.colours);
  }

  defaultOf(place: PlaceModel, key: unknown): Value {
    try {
      return this.checked(place, key, place.defaults?.of(key));
    } catch (error) {
      throw new Error(`The default of place '${place.name}' failed: ${messageOf(error)}`);
    }
  }

  isDefault(place: PlaceModel, value: Value): boolean {
    return sameData(value, this.defaultOf(place, value[place.key as string]));
  }

  /** `values` are the bound tokens, by slot. */
  update({ updates }: TransitionModel, values: readonly unknown[], binding: Binding): Updated {
    const context = new Context(this.clock, binding);
    const changes: Updated['changes'][number][] = [];
    for (const arc of updates) {
      const old = values[arc.slot] as Value;
      try {
        const given = arc.update?.(old, context);
        const token = given instanceof Wait ? given.token : given;
        const value = token === old ? old : this.checked(arc.place, old[arc.place.key as string], token);
        if (!(given instanceof Wait)) changes.push({ arc, value });
        else if (!sameData(value, old)) return { waits: true, changes: [{ arc, value }] };
        else throw new Error('wait() needs a changed token, which the arc no longer takes.');
      } catch (error) {
        throw new Error(
          `${arc.use ? `Part '${arc.use.name}'` : `The update of arc '${arc.as}'`} failed: ${messageOf(error)}`,
        );
      }
    }
    return { waits: false, changes };
  }

  /** Calls `launched` of each held part; or, with a result, `ended`. It adds to `puts`, and never throws. */
  notify(
    arcs: readonly ArcModel[],
    held: Held,
    binding: Binding,
    result: Result<unknown> | undefined,
    puts: PartsPuts,
  ): void {
    for (const arc of arcs) {
      const { use } = arc;
      const token = use && held[use.name];
      if (!use || !token || !(result ? use.ended : use.launched)) continue;
      try {
        const context = new PartContext(this.clock, binding, result, arc, puts, this) as never;
        if (result) use.ended?.(token, context);
        else use.launched?.(token, context);
      } catch (error) {
        puts.fault ??= `Part '${use.name}' failed: ${messageOf(error)}`;
      }
    }
  }

  private checked(place: PlaceModel, key: unknown, token: unknown): Value {
    const value = this.colours.admit(place, token);
    if (value[place.key as string] === key) return value;
    throw new Error(`The token must keep its key in the field '${place.key}'.`);
  }
}

/** A class, since `now` must be a getter: the verifier reports whether it was read. */
class Context {
  readonly wait = wait;

  constructor(
    private readonly clock: { readonly now: number },
    readonly binding: Binding,
  ) {}

  get now(): number {
    return Math.floor(this.clock.now);
  }
}

class PartContext extends Context {
  constructor(
    clock: { readonly now: number },
    binding: Binding,
    readonly result: Result<unknown> | undefined,
    private readonly arc: ArcModel,
    private readonly puts: PartsPuts,
    private readonly functions: UpdateFunctions,
  ) {
    super(clock, binding);
  }

  get put(): UseContext['put'] {
    return (place, token) => void this.puts.placings.push(this.functions.colours.placing(this.resolve(place), token));
  }

  get add(): UseContext['add'] {
    return (place, token, field) => this.functions.sums.add(this.resolve(place), token, field);
  }

  private resolve(place: Place<unknown>): PlaceModel {
    const target = this.arc.puts?.get(place);
    if (target) return target;
    throw new Error(`It put to '${place?.name}', which is not among its puts.`);
  }
}

/** `before` and what these changes add to it. */
export function heldAfter({ changes }: Updated, before?: Held): Held {
  const held: Record<string, Value> = before ? { ...before } : {};
  for (const { arc, value } of changes) if (arc.use) held[arc.use.name] = value;
  return held;
}

/** The arcs of the parts that a try gives back when it ends. */
export function endingWith({ uses }: TransitionModel, isLast: boolean): readonly ArcModel[] {
  return isLast ? uses : uses.filter(({ use }) => !use?.spansRetries);
}

/** What a firing still holds while it waits for its next try. */
export function heldBetweenTries({ uses }: TransitionModel, held: Held): Held {
  return Object.fromEntries(
    uses.flatMap(({ use }) => (use?.spansRetries && held[use.name] ? [[use.name, held[use.name] as Value]] : [])),
  );
}
