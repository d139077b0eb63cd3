/** The states of a net under every schedule and every partition count. `docs/verifying.md` says what that covers. */

import { finish } from '../../engine/slices.js';
import type { Limits } from '../../net/limits.js';
import type { PlaceModel, TransitionModel } from '../../net/model.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import type { Flaw, Step } from '../../net/scenarios/trace.js';
import { initialPlacings } from '../../partition/upgrade/initial.js';
import { type Bounds, HeapMonitor, type Space } from '../search/space.js';
import { Atoms, type OwedAtom, type TokenAtom, type TransitAtom } from './atoms.js';
import { Choice, Choices } from './choices.js';
import { describeMove } from './describe.js';
import type { Match } from './match.js';
import { Matcher } from './matcher.js';
import { type Move, Rules } from './rules.js';
import { State } from './state.js';
import { StateChecker } from './state-checker.js';
import { StateView } from './view.js';

/** Whether a capacity limits a place's tokens in the whole net, or those of each key. If not given, capacities are ignored. */
export type Capacities = 'net' | 'key';

export interface SpaceOptions {
  readonly limits: Limits;
  /** The archives that are part of the state. No arc can see an archive, so keeping the others would only add states. */
  readonly archives: Set<PlaceModel>;
  readonly capacities?: Capacities | undefined;
  readonly isTimed?: boolean;
}

export class NetSpace implements Space {
  readonly transitions: readonly string[];
  readonly hasEnds: boolean;
  readonly heapMonitor = new HeapMonitor();
  readonly atoms: Atoms;
  readonly choices: Choices;
  readonly state: State;
  readonly rules: Rules;
  readonly matcher: Matcher;
  readonly view: StateView;
  readonly checker: StateChecker;
  /** The first `stepCount` are the steps out of the loaded state. */
  readonly moves: Move[] = [];
  stepCount = 0;
  /** Whether the loaded state offers only one step, because the scenario's `prompt` puts that before all others. */
  hasPromptStep = false;
  /** A full place that holds a binding of the loaded state back. */
  fullPlace: PlaceModel | undefined;
  /** Whether a token's delay may not have ended. A timed search knows better, and replaces this. */
  isDelayed = ({ delayMs }: TokenAtom): boolean => delayMs > 0;
  /** Whether a token outside the `background` places is known to be delayed, which only a timed search can know. */
  hasDelayedWork = (): boolean => false;
  private readonly prompt: readonly TransitionModel[];
  private readonly promptPlaces: ReadonlySet<unknown>;
  private readonly others: readonly TransitionModel[];
  private initial: TokenAtom[] | undefined;

  constructor(
    readonly scenario: BuiltScenario,
    readonly options: SpaceOptions,
  ) {
    const { model, done, prompt, promises } = scenario;
    const { limits, isTimed = false } = options;
    this.transitions = model.transitions.map(({ name }) => name);
    this.prompt = prompt.filter((each) => 'steps' in each);
    this.promptPlaces = new Set(prompt.filter((each) => 'colour' in each));
    this.others = model.transitions.filter((transition) => !prompt.includes(transition));
    this.hasEnds = done !== undefined;
    this.atoms = new Atoms(
      this.heapMonitor,
      promises.filter((each) => each.is === 'leadsTo'),
      isTimed,
    );
    this.state = new State(model, this.atoms);
    this.view = new StateView(model, this.state, this.keeps);
    this.choices = new Choices(scenario, this.atoms, limits, this.keeps, () => this.view.leastUnusedId(), isTimed);
    this.rules = new Rules(model, this.state, this.atoms, this.choices);
    this.matcher = new Matcher(model.transitions, limits, this.heapMonitor, this.choices.tries.defaultOf);
    this.checker = new StateChecker(this);
  }

  get next(): Int32Array {
    return this.state.next;
  }

  start(): number {
    this.initial ??= finish(initialPlacings(this.scenario.model, this.options.limits)).flatMap(
      ({ place, value, delayMs }) => {
        if (!place.background) this.choices.longestWaitMs = Math.max(this.choices.longestWaitMs, delayMs);
        return this.keeps(place) ? this.atoms.token(place, value, delayMs) : [];
      },
    );
    this.state.load(this.next, 0, 0);
    const identities = new Set<string | undefined>();
    for (const token of this.initial) {
      if (token.identity === undefined || !identities.has(token.identity)) this.rules.add(token);
      identities.add(token.identity);
    }
    return this.state.pack();
  }

  load(words: Int32Array, from: number, length: number): number {
    const { state, moves } = this;
    state.load(words, from, length);
    this.stepCount = 0;
    this.fullPlace = undefined;
    while (this.matcher.atParts.length > 0) this.matcher.atParts.pop();
    // Arrivals first, so that a prompt transition sees all that one firing has put.
    const due = this.promptPlaces.size > 0 && state.transits.find(this.isPrompt);
    if (due) moves[0] = due;
    this.stepCount = due ? 1 : 0;
    this.hasPromptStep = Boolean(due) || this.prompt.some((transition) => this.searchPrompt(transition));
    if (this.hasPromptStep) return this.stepCount;
    for (const transition of this.others) this.search(transition);
    for (const firing of state.firings)
      for (const ending of this.choices.endingsOf(firing)) moves[this.stepCount++] = ending;
    for (const transit of state.transits) moves[this.stepCount++] = transit;
    return this.stepCount;
  }

  follow(at: number): number {
    this.rules.apply(this.moves[at]!);
    return this.state.pack();
  }

  /** The binding that the step starts, if it starts one. */
  matchOf(at: number): Match | undefined {
    const move = this.moves[at];
    return move instanceof Choice && !move.firing ? move.match : undefined;
  }

  transitionOf(at: number): number {
    const match = this.matchOf(at);
    return match &&
      match.fault === undefined &&
      !(match.transition.updates.length > 0 && this.choices.changeOf(match.choice!).waits)
      ? match.transition.index
      : -1;
  }

  isAdded(at: number): boolean {
    const move = this.moves[at];
    return move instanceof Choice && move.ending !== undefined && move.ending.isAdded;
  }

  /** Whether the step keeps the net running (S13): it is not added, and waits for no `background` timer. */
  isWork(at: number): boolean {
    return !this.isAdded(at) && !this.matchOf(at)?.awaitsTimer(this.isDelayed);
  }

  settledBy(at: number): readonly OwedAtom[] {
    const move = this.moves[at];
    return move instanceof Choice ? this.choices.settledBy(this.choices.changeOf(move)) : [];
  }

  describe(at: number): Step {
    return describeMove(this.moves[at]!, this);
  }

  checkState(found: (flaw: Flaw) => void): boolean {
    this.view.measure();
    return this.checker.check(found);
  }

  marking(): Record<string, string[]> {
    return this.view.marking();
  }

  bounds(): Bounds {
    return this.view.bounds();
  }

  /** The step that starts the binding. Undefined if one with its lists in another order stands for it. */
  startOf(match: Match): Choice | undefined {
    match.choice ??= new Choice(match);
    return match.hasTwins && this.choices.isRepeat(match.choice) ? undefined : match.choice;
  }

  /** The tokens that count towards the place's capacity, for the binding (S16). */
  takesRoom({ place, value }: TokenAtom, match: Match): boolean {
    return this.options.capacities === 'net' || place.key === undefined || value[place.key] === match.key;
  }

  private readonly keeps = (place: PlaceModel): boolean => !place.archive || this.options.archives.has(place);

  private readonly isPrompt = ({ shares }: TransitAtom): boolean =>
    shares[0]!.tokens.every(({ place }) => this.promptPlaces.has(place));

  /** If the transition has a binding that waits for no timer, makes that the only step, in each order of its lists. */
  private searchPrompt(transition: TransitionModel): boolean {
    const from = this.stepCount;
    this.search(transition);
    if (this.stepCount === from) return false;
    const starts = this.moves.slice(from, this.stepCount) as Choice[];
    const first = starts.find(({ match }) => !match.awaitsTimer(this.isDelayed));
    if (!first) return false;
    this.stepCount = 0;
    for (const start of starts)
      if (start === first || (first.match.hasTwins && start.match.unordered === first.match.unordered))
        this.moves[this.stepCount++] = start;
    return true;
  }

  /** Adds the transition's bindings to the steps. */
  private search(transition: TransitionModel): void {
    // S10: an incident that has no token to lock stops its transition.
    const halted = this.state.incidents.some(
      ({ match, holds }) => match.transition === transition && holds.length === 0,
    );
    if (!halted) this.matcher.search(transition, this.state, this.offer);
  }

  private readonly offer = (match: Match): void => {
    // A firing that has been cancelled while it waited gets no other try.
    if (match.transition.resumes && this.state.count(this.choices.tries.resumedBy(match)) === 0) return;
    const isFull = (place: PlaceModel) =>
      place.capacity < Infinity && this.view.present(place, (token) => this.takesRoom(token, match)) >= place.capacity;
    const fullPlace = this.options.capacities && match.transition.fills.find(isFull);
    const start = fullPlace ? undefined : this.startOf(match);
    if (fullPlace && !match.awaitsTimer(this.isDelayed)) this.fullPlace = fullPlace;
    if (start) this.moves[this.stepCount++] = start;
  };
}
