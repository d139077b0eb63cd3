/** The steps of a net, and what each does. User code runs here, once for each step that differs. */
import { messageOf } from '../../net/errors.js';
import type { Limits } from '../../net/limits.js';
import type { PlaceModel } from '../../net/model.js';
import { OutputFunction, outputFault } from '../../net/outputs.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { mockOf } from '../../net/scenarios/mocks.js';
import { fingerprint, show } from '../../net/scenarios/trace.js';
import type { Placing } from '../../net/tokens/colour.js';
import type { Result } from '../../net/transition-types.js';
import { UpdateFunctions } from '../../net/updates.js';
import { START_TIME } from '../../sim/virtual-time.js';
import { LimitReached } from '../search/space.js';
import {
  type Atom,
  type Atoms,
  type FiringAtom,
  firingId,
  keyName,
  type OwedAtom,
  type Share,
  type TokenAtom,
} from './atoms.js';
import { type Ending, endingsOf } from './endings.js';
import type { Match } from './match.js';
import { Impure, purely, watched } from './purity.js';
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
  readonly placings?: readonly Pick<Placing, 'place' | 'value' | 'delayMs'>[];
  /** An update has said to wait, or a try has failed and another will follow. */
  readonly waits?: boolean;
  /** See `Choices.settledBy`. */
  settles?: readonly OwedAtom[];
}

/** A step: the start of a binding or, with `firing`, one way in which that firing can end. */
export class Choice {
  /** What it does, once that has been computed. */
  change: Change | undefined = undefined;
  /** Replaces `change` if a function reads `id`, or a `now` that moves. */
  byContext: Map<string, Change> | undefined = undefined;

  constructor(
    readonly match: Match,
    readonly firing?: FiringAtom,
    readonly ending?: Ending,
  ) {}
}

export const FIXED_RANDOM = 0.5;

export class Choices {
  /** The parts of the context that output functions have read. */
  readonly read = new Set<'now' | 'random' | 'id'>();
  readonly impureMocks = new Set<string>();
  /** Of the arcs' waits, and of the mocks' durations and the delays seen so far outside `background` places. */
  longestWaitMs = 0;
  /** Only a timed search moves it. */
  now = START_TIME;
  readonly tries: Tries;
  private readonly outputs: readonly OutputFunction[];
  private readonly behaviours = new Set<string>();
  private readId = false;
  private readNow = false;

  constructor(
    private readonly scenario: BuiltScenario,
    private readonly atoms: Atoms,
    limits: Limits,
    /** Whether a place's tokens are part of the state. */
    private readonly keeps: (place: PlaceModel) => boolean,
    private readonly leastUnusedId: () => number,
    private readonly isTimed: boolean,
  ) {
    const { read } = this;
    const readClock = () => {
      read.add('now');
      this.readNow = true;
      return this.now;
    };
    const environment = {
      get now() {
        return readClock();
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
    for (const { waitedMs = 0, count } of transitions.flatMap(({ arcs }) => arcs))
      this.longestWaitMs = Math.max(this.longestWaitMs, waitedMs, count?.kind === 'batch' ? count.waitMs : 0);
    for (const transition of transitions) if (transition.effect) mockOf(scenario.mocks, transition);
    this.outputs = transitions.map((transition) => new OutputFunction(transition, environment, limits));
  }

  endingsOf(firing: FiringAtom): readonly Choice[] {
    firing.endings ??= this.waysToEnd(firing.match, firing).map((ending) => new Choice(firing.match, firing, ending));
    return firing.endings;
  }

  changeOf(choice: Choice): Change {
    const known = choice.change ?? choice.byContext?.get(this.context);
    if (known) return known;
    this.readId = false;
    this.readNow = false;
    const change = this.checkedChange(choice);
    if (this.readId || (this.readNow && this.isTimed))
      choice.byContext = (choice.byContext ?? new Map()).set(this.context, change);
    else choice.change = change;
    for (const { place, delayMs } of change.placings ?? [])
      if (!place.background) this.longestWaitMs = Math.max(this.longestWaitMs, delayMs);
    return change;
  }

  /** What the step settles of what promises owe. */
  settledBy(change: Change): readonly OwedAtom[] {
    change.settles ??= (change.placings ?? []).flatMap((put) => this.atoms.settledBy(put));
    return change.settles;
  }

  /** Whether an earlier binding has the same tokens in another order, and does just the same. It then stands for both. */
  isRepeat(choice: Choice): boolean {
    const { match } = choice;
    if (match.isRepeat !== undefined) return match.isRepeat;
    const started = this.changeOf(choice);
    const outputs = (started.adds?.is === 'firing' ? this.waysToEnd(match) : []).map(({ result, afterMs }) => {
      try {
        return [show(result), afterMs, textOf(this.produce({ match }, result))];
      } catch (error) {
        if (error instanceof LimitReached) throw error;
        return [show(result), messageOf(error)];
      }
    });
    const behaviour = JSON.stringify([match.unordered, textOf(started), outputs]);
    match.isRepeat = this.behaviours.has(behaviour);
    this.behaviours.add(behaviour);
    return match.isRepeat;
  }

  /** What a function can read beside its tokens. */
  private get context(): string {
    return `${this.read.has('id') ? this.leastUnusedId() : 0} ${this.now}`;
  }

  private waysToEnd(match: Match, firing?: FiringAtom): Ending[] {
    const mock = mockOf(this.scenario.mocks, match.transition);
    const { result, source } = watched(() => endingsOf(match, mock, firing?.cancelled ?? [], Boolean(firing?.ticket)));
    if (source) this.impureMocks.add(`The mock of '${match.transition.name}' calls ${source}`);
    const mocked = result.filter(({ isAdded }) => !isAdded).flatMap(({ afterMs }) => afterMs);
    this.longestWaitMs = Math.max(this.longestWaitMs, ...mocked);
    return result;
  }

  private checkedChange(choice: Choice): Change {
    const { match, firing } = choice;
    try {
      if (match.isImpure) throw new Impure(match.fault);
      const same = (a: Change, b: Change) => textOf(a) === textOf(b);
      return purely('An output or update function', () => this.computeChange(choice), same);
    } catch (error) {
      if (!(error instanceof Impure)) throw error;
      const locked = lockedBy(choice);
      return { removes: firing ? [firing] : locked, adds: this.atoms.incident(match, locked, error.message, true) };
    }
  }

  private computeChange(choice: Choice): Change {
    const { match, firing, ending } = choice;
    const step: Draft = { match, removes: firing ? [firing] : match.taken, updated: [], placings: [] };
    try {
      if (match.fault !== undefined) throw new Error(match.fault);
      if (firing) this.tries.end(step, firing, ending!.result);
      else this.tries.start(step);
      const own = step.adds || step.waits ? undefined : this.produce(step, ending?.result);
      const placings = [...(own?.placings ?? []), ...step.placings];
      const { lands = [], shares } = this.routed(match, this.kept(placings));
      return { ...own, ...step, placings: [...placings, ...step.updated], lands: [...lands, ...step.updated], shares };
    } catch (error) {
      if (error instanceof LimitReached) throw error;
      const locked = lockedBy(choice);
      const adds = this.atoms.incident(match, locked, messageOf(error));
      // A try gives its parts back even so.
      return firing
        ? { removes: step.removes, adds, ...this.routed(match, this.kept(step.placings)) }
        : { removes: locked, adds };
    }
  }

  private produce(
    { match: { transition, binding } }: Pick<Draft, 'match'>,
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
    return placings
      .filter(({ place }) => this.keeps(place))
      .map(({ place, value, delayMs }) => this.atoms.token(place, value, delayMs));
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

/** S10: with nothing taken, what it read is locked instead. */
function lockedBy({ match, firing }: Choice): TokenAtom[] {
  return match.taken.length > 0 || firing ? match.taken : match.tokens.flat().filter(({ place }) => !place.defaults);
}

/** Equal for steps that put the same. The order of puts matters only in a unique place, where the first one stays. */
function textOf({ outcome, placings = [], adds, waits }: Omit<Change, 'removes'>): string {
  const texts = (isUnique: boolean) =>
    placings
      .filter(({ place }) => Boolean(place.identity) === isUnique)
      .map(({ place, value, delayMs }) => `${place.index} ${delayMs} ${fingerprint(value)}`);
  return JSON.stringify([outcome, waits, adds?.is === 'incident' && adds.cause, texts(true), texts(false).sort()]);
}
