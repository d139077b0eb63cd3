/** The steps of a net, and what each does. User code runs here, once for each step that differs. */
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { PlaceModel } from '../../net/model.js';
import { OutputFunction, outputFault } from '../../net/outputs.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { mockOf, mockResults, resultOf } from '../../net/scenarios/mocks.js';
import type { Placing } from '../../net/tokens/colour.js';
import type { EffectError, Result } from '../../net/transition-types.js';
import { UpdateFunctions } from '../../net/updates.js';
import { cancelledBy, INTERRUPTED, timedOut, timeoutOf } from '../../partition/state/firing.js';
import { START_TIME } from '../../sim/virtual-time.js';
import { LimitReached } from '../search/space.js';
import { type Atom, type Atoms, type FiringAtom, firingId, keyName, type Share, type TokenAtom } from './atoms.js';
import type { Match } from './matches.js';
import { type Draft, Tries } from './tries.js';

/** What a step does, apart from what depends on the rest of the state: absorption, transit and cancellation. */
export interface Change {
  readonly removes: readonly Atom[];
  /** A firing or an incident. */
  readonly adds?: Atom;
  /** The marker for a firing id that this step uses up. See `SpentAtom`. */
  readonly spends?: Atom | undefined;
  /** Puts to the firing's own key, or to none. */
  readonly lands?: readonly TokenAtom[];
  readonly shares?: readonly Share[];
  readonly outcome?: string;
  readonly placings?: readonly Pick<Placing, 'place' | 'value'>[];
  /** An update has said to wait, or a try has failed and another will follow. */
  readonly waits?: boolean;
}

/** A step: the start of a binding or, with `firing`, one way in which that firing can end. */
export class Choice {
  /** What it does, once that has been computed. */
  change: Change | undefined = undefined;
  /** Replaces `change` if the output function reads `id`: a change for each id that it has been given. */
  byId: Change[] | undefined = undefined;

  constructor(
    readonly match: Match,
    readonly firing?: FiringAtom,
    readonly result?: Result<unknown>,
  ) {}
}

export const FIXED_RANDOM = 0.5;

export class Choices {
  /** The parts of the context that output functions have read. */
  readonly read = new Set<'now' | 'random' | 'id'>();
  readonly tries: Tries;
  private readonly outputs: readonly OutputFunction[];
  private readId = false;

  constructor(
    private readonly scenario: BuiltScenario,
    private readonly atoms: Atoms,
    limits: Limits,
    /** Whether a place's tokens are part of the state. */
    private readonly keeps: (place: PlaceModel) => boolean,
    private readonly leastUnusedId: () => number,
  ) {
    const { read } = this;
    const environment = {
      get now() {
        read.add('now');
        return START_TIME;
      },
      random: () => read.add('random') && FIXED_RANDOM,
      firingId: (skipped: number) => {
        read.add('id');
        this.readId = true;
        return firingId(leastUnusedId() + skipped);
      },
    };
    this.tries = new Tries(atoms, new UpdateFunctions(limits, environment));
    const { transitions } = scenario.model;
    for (const transition of transitions) if (transition.effect) mockOf(scenario.mocks, transition);
    this.outputs = transitions.map((transition) => new OutputFunction(transition, environment, limits));
  }

  /** Every mock result, and each kind of failure that may happen and that the mock does not offer. */
  endingsOf(firing: FiringAtom): readonly Choice[] {
    const { match, cancelled } = firing;
    const { transition, binding } = match;
    const byOperator: EffectError = { kind: 'cancelled', message: 'The firing was cancelled' };
    if (firing.ticket)
      return (cancelled.length > 0 ? cancelled.map(cancelledBy) : [byOperator]).map(
        (error) => new Choice(match, firing, { ok: false, error }),
      );
    const failures: EffectError[] = [];
    if (cancelled.length > 0) failures.push(...cancelled.map(cancelledBy));
    else failures.push({ kind: 'threw', message: 'The effect threw' }, byOperator);
    if (transition.effect?.timeout !== undefined) failures.push(timedOut(timeoutOf(transition, binding)));
    if (transition.effect?.onInterrupt === 'fail') failures.push(INTERRUPTED);

    const mocked =
      cancelled.length > 0 ? [] : mockResults(mockOf(this.scenario.mocks, transition), binding).map(resultOf);
    const results = mocked.filter((result, i) => mocked.findIndex((other) => isDeepStrictEqual(result, other)) === i);
    for (const error of failures) {
      if (!mocked.some((result) => !result.ok && result.error.kind === error.kind)) results.push({ ok: false, error });
    }
    return results.map((result) => new Choice(match, firing, result));
  }

  changeOf(choice: Choice): Change {
    const known = choice.change ?? choice.byId?.[this.leastUnusedId()];
    if (known) return known;
    this.readId = false;
    const change = this.computeChange(choice);
    if (this.readId) choice.byId = Object.assign(choice.byId ?? [], { [this.leastUnusedId()]: change });
    else choice.change = change;
    return change;
  }

  private computeChange({ match, firing, result }: Choice): Change {
    const step: Draft = { match, removes: firing ? [firing] : match.taken, updated: [], placings: [] };
    try {
      if (match.fault !== undefined) throw new Error(match.fault);
      if (firing) this.tries.end(step, firing, result!);
      else this.tries.start(step);
      const own = step.adds || step.waits ? undefined : this.produce(step, result);
      const placings = [...(own?.placings ?? []), ...step.placings];
      const { lands = [], shares } = this.routed(match, this.kept(placings));
      return { ...own, ...step, placings: [...placings, ...step.updated], lands: [...lands, ...step.updated], shares };
    } catch (error) {
      if (error instanceof LimitReached) throw error;
      // S10: with nothing taken, what it read is locked instead.
      const locked =
        match.taken.length > 0 || firing ? match.taken : match.tokens.flat().filter(({ place }) => !place.defaults);
      const adds = this.atoms.incident(match, locked, messageOf(error));
      // A try gives its parts back even so.
      return firing
        ? { removes: step.removes, adds, ...this.routed(match, this.kept(step.placings)) }
        : { removes: locked, adds };
    }
  }

  private produce(
    { match: { transition, binding } }: Draft,
    result: Result<unknown> | undefined,
  ): Omit<Change, 'removes'> {
    try {
      const produced = (skippedIds: number) => this.outputs[transition.index]!.call(binding, skippedIds, result);
      const { outcome, placings } = produced(0);
      const spends = this.readId ? this.spentId(this.kept(placings), this.kept(produced(1).placings)) : undefined;
      return { spends, outcome: transition.definition.branches ? outcome.name : undefined, placings };
    } catch (error) {
      throw error instanceof LimitReached ? error : new Error(outputFault(error, result));
    }
  }

  private kept(placings: NonNullable<Change['placings']>): TokenAtom[] {
    return placings.filter(({ place }) => this.keeps(place)).map(({ place, value }) => this.atoms.token(place, value));
  }

  /**
   * `others` are the tokens that a different id would have given. If a token differs from its counterpart but does not
   * show the id, the id went into it in disguise, such as hashed, and must never be reused.
   */
  private spentId(tokens: readonly TokenAtom[], others: readonly TokenAtom[]): Atom | undefined {
    const id = this.leastUnusedId();
    return tokens.some((token, i) => token !== others[i] && !token.ids.includes(id)) ? this.atoms.spent(id) : undefined;
  }

  /** Divides the puts into those for the firing's own key, which land at once, and a share for each other key (S7). */
  private routed(match: Match, tokens: readonly TokenAtom[]): Pick<Change, 'lands' | 'shares'> {
    const from = keyName(match.transition.net, match.key);
    const others = new Set(tokens.flatMap(({ key = from }) => (key === from ? [] : key)));
    const shares = Array.from(others, (to) => {
      const share = tokens.filter(({ key }) => key === to);
      return { channel: `${from}\n${to}`, from, to, tokens: share, tested: share.some(({ place }) => place.tested) };
    });
    return { lands: tokens.filter(({ key = from }) => key === from), shares };
  }
}
