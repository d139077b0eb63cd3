/** Runs a transition's output function, and checks that it gave the tokens of exactly one declared outcome (S5). */

import { isRecord, quoted } from './checks.js';
import { messageOf } from './errors.js';
import type { Limits } from './limits.js';
import type { ArcModel, OutcomeModel, OutputModel, PlaceModel, Source, TransitionModel, Value } from './model.js';
import { DELAY } from './place.js';
import { Colours, isTimed, type Placing, readmit } from './tokens/colour.js';
import { sameData, sizeOf } from './tokens/plain.js';
import type { Binding } from './transition.js';
import type { FiringContext, Result } from './transition-types.js';

export interface Produced {
  readonly outcome: OutcomeModel;
  readonly placings: readonly Placing[];
}

/** The sources of the `now`, `random` and `id` in an output function's context. */
export interface OutputEnvironment {
  readonly now: number;
  readonly random: () => number;
  firingId(firing: number): string;
}

/** An output function returned something wrong. Unlike an error that it threw, this has no useful stack. */
export class WrongOutput extends Error {}

/** What `to.NAME(tokens)` returns. */
class ChosenOutcome {
  constructor(
    readonly outcome: OutcomeModel,
    readonly tokens: unknown,
  ) {}
}

type OutcomeChoosers = Record<string, (tokens: unknown) => ChosenOutcome>;

class Context implements FiringContext {
  readonly random: () => number;

  constructor(
    private readonly environment: OutputEnvironment,
    private readonly firing: number,
    readonly result: Result<unknown> | undefined,
    readonly to: OutcomeChoosers,
  ) {
    this.random = environment.random;
  }

  get now(): number {
    return Math.floor(this.environment.now);
  }

  get id(): string {
    return this.environment.firingId(this.firing);
  }
}

export class OutputFunction {
  private readonly to: OutcomeChoosers;
  private readonly colours: Colours;
  private bytes = 0;
  private sawCopies = false;

  constructor(
    private readonly transition: TransitionModel,
    private readonly environment: OutputEnvironment,
    private readonly limits: Limits,
  ) {
    this.colours = new Colours(limits);
    this.to = Object.fromEntries(
      transition.outcomes.map((outcome) => [outcome.name, (tokens: unknown) => new ChosenOutcome(outcome, tokens)]),
    );
  }

  /**
   * Throws whatever should become an incident (S10).
   *
   * The function is given `exposed`, a copy of the binding. A token that is found in `binding` is passed on unchecked,
   * so user code must not be able to change that object. With `sawCopies`, `exposed` may hold copies of the tokens too,
   * and they are recognised by their data.
   */
  call(
    binding: Binding,
    firing: number,
    result: Result<unknown> | undefined,
    exposed = { ...binding },
    sawCopies = false,
  ): Produced {
    this.sawCopies = sawCopies;
    const { definition, outcomes } = this.transition;
    let tokens = definition.produce(exposed, new Context(this.environment, firing, result, this.to));
    let outcome = outcomes[0] as OutcomeModel;
    if (tokens instanceof Promise) {
      tokens.catch(() => {});
      throw new WrongOutput('It returned a promise. Move what it awaits into an effect.');
    }
    if (definition.branches) {
      if (!(tokens instanceof ChosenOutcome)) {
        throw new WrongOutput(
          `It chose no outcome. Return to.NAME({ … }) for one of: ${quoted(Object.keys(this.to))}.`,
        );
      }
      ({ outcome, tokens } = tokens);
    }
    if (!isRecord(tokens))
      throw new WrongOutput('It must return an object with a token for each output arc; {} for none.');

    const placings: Placing[] = [];
    this.bytes = 0;
    for (const arc of outcome.arcs) this.collect(arc, tokens[arc.as], binding, placings);
    checkNoExtras(outcome, tokens);
    return { outcome, placings };
  }

  private collect(arc: OutputModel, given: unknown, binding: Binding, placings: Placing[]): void {
    try {
      if (given === undefined) throw new WrongOutput('No token was returned for it.');
      if (!arc.many) {
        placings.push(this.placing(arc, given, binding));
        return;
      }
      if (!Array.isArray(given)) throw new WrongOutput('It is declared with many(), so it needs a list.');
      if (arc.count !== undefined && given.length !== arc.count) {
        throw new WrongOutput(`It is declared with ${arc.count} tokens, and got ${given.length}.`);
      }
      if (placings.length + given.length > this.limits.tokensPerFiring) {
        const limit = this.limits.tokensPerFiring;
        throw new WrongOutput(
          `${given.length} tokens pass the limit tokensPerFiring (${limit}). Put fewer, or raise it.`,
        );
      }
      for (const put of given) placings.push(this.placing(arc, put, binding));
    } catch (error) {
      throw new WrongOutput(`Output arc '${arc.as}': ${messageOf(error)}`);
    }
  }

  private placing({ place, many, keepsKey }: OutputModel, put: unknown, binding: Binding): Placing {
    const timed = isTimed(put);
    const token = timed ? put.token : put;
    const unchanged = this.unchanged(place, token, binding);
    const value = unchanged ?? this.colours.admit(place, token);
    if (keepsKey && value[place.key as string] !== this.keyOf(binding)) {
      throw new WrongOutput(
        `It is declared with ownKey(), and its token's '${place.key}' is not the firing's key. Keep the key, or remove ownKey().`,
      );
    }
    if (!unchanged) this.bytes += this.colours.bytes;
    // An unchanged token counts towards the limit only in a list, which could repeat it any number of times.
    else if (many) this.bytes += sizeOf(value);
    if (this.bytes > this.limits.firingBytes) {
      throw new WrongOutput(
        `The tokens pass the limit firingBytes (${this.limits.firingBytes}). Put less, or raise it.`,
      );
    }
    return { place, value, delayMs: timed ? put[DELAY] : 0 };
  }

  /** All the tokens of a list that gives the transition its key have that key (S3). */
  private keyOf(binding: Binding): unknown {
    const { slot, field } = this.transition.key as Source;
    const { as, count } = this.transition.arcs[slot] as ArcModel;
    return (count ? (binding[as] as Value[])[0] : (binding[as] as Value))?.[field];
  }

  /** The bound token that `token` is, if any. It has passed the same colour and is frozen, so it needs no check or copy. */
  private unchanged(place: PlaceModel, token: unknown, binding: Binding): Value | undefined {
    let passed: Value | undefined;
    for (const arc of this.transition.arcs) {
      if (arc.place.colour !== place.colour || arc.count) continue;
      const bound = binding[arc.as] as Value;
      if (bound !== token && !(this.sawCopies && sameData(bound, token))) continue;
      if (arc.place === place) return bound;
      // An imported token was checked by its owner's colour, which may differ from this net's, so it is checked again.
      if (!arc.place.external) passed = bound;
    }
    return passed && readmit(place, passed);
  }
}

/** The incident's message, for what `call` threw. */
export function outputFault(error: unknown, result: Result<unknown> | undefined): string {
  const given = result?.ok === false ? ` It had been given the effect's error: ${result.error.message}` : '';
  return `The output function failed: ${messageOf(error)}${given}`;
}

function checkNoExtras(outcome: OutcomeModel, tokens: object): void {
  const names = Object.keys(tokens);
  // Every declared arc is known to be there, so an equal count means that there are no extras.
  if (names.length === outcome.arcs.length) return;
  const extra = names.filter((name) => !outcome.arcs.some((arc) => arc.as === name));
  if (extra.length === 0) return;
  throw new WrongOutput(`It returned ${quoted(extra)}, which the outcome does not declare. Declare or remove it.`);
}
