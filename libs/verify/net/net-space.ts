/** The states of a net under every schedule and every partition count. `docs/verifying.md` says what that covers. */

import { finish } from '../../engine/slices.js';
import type { Limits } from '../../net/limits.js';
import type { PlaceModel, TransitionModel } from '../../net/model.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { MarkingChecker } from '../../net/scenarios/marking-checker.js';
import { type Flaw, firingStep, incidentIn, type Step, showPuts } from '../../net/scenarios/trace.js';
import { initialPlacings } from '../../partition/upgrade/initial.js';
import { type Bounds, HeapMonitor, type Space } from '../search/space.js';
import { Atoms, type FiringAtom, type Share, type TokenAtom, type TransitAtom } from './atoms.js';
import { Choice, Choices } from './choices.js';
import { type Match, Matcher } from './matches.js';
import { State } from './state.js';
import { StateView } from './view.js';

/** Whether a capacity limits a place's tokens in the whole net, or those of each key. If not given, capacities are ignored. */
export type Capacities = 'net' | 'key';

/** An invariant or `done` has read an archive that was left out of the states. The search must begin again. */
export class ArchiveRead extends Error {
  constructor(readonly place: PlaceModel) {
    super(place.name);
  }
}

export class NetSpace implements Space {
  readonly transitions: readonly string[];
  readonly hasEnds: boolean;
  readonly choices: Choices;
  readonly state: State;
  readonly heapMonitor = new HeapMonitor();
  private readonly atoms = new Atoms(this.heapMonitor);
  private readonly matcher: Matcher;
  private readonly view: StateView;
  private readonly checker: MarkingChecker;
  private readonly cancels: boolean;
  private readonly steps: (Choice | TransitAtom)[] = [];
  private stepCount = 0;
  private readonly prompt: readonly TransitionModel[];
  private readonly promptPlaces: ReadonlySet<unknown>;
  private readonly others: readonly TransitionModel[];
  /** Whether the loaded state offers only one step, because the scenario's `prompt` puts that before all others. */
  private hasPromptStep = false;
  /** A full place that holds a binding of the loaded state back. */
  private fullPlace: PlaceModel | undefined;

  constructor(
    private readonly scenario: BuiltScenario,
    private readonly limits: Limits,
    /** The archives that are part of the state. No arc can see an archive, so keeping the others would only add states. */
    private readonly archives: ReadonlySet<PlaceModel>,
    private readonly capacities?: Capacities,
  ) {
    const { model, done } = scenario;
    this.transitions = model.transitions.map(({ name }) => name);
    this.prompt = scenario.prompt.filter((each) => 'steps' in each);
    this.promptPlaces = new Set(scenario.prompt.filter((each) => 'colour' in each));
    this.others = model.transitions.filter((transition) => !scenario.prompt.includes(transition));
    this.hasEnds = done !== undefined;
    this.cancels = model.transitions.some(({ cancels }) => cancels.length > 0);
    this.state = new State(model, this.atoms);
    this.view = new StateView(model, this.state, this.keeps);
    this.checker = new MarkingChecker(scenario, this.view);
    this.choices = new Choices(scenario, this.atoms, limits, this.keeps, () => this.view.leastUnusedId());
    this.matcher = new Matcher(
      model.transitions,
      this.state,
      limits,
      this.heapMonitor,
      this.choices.tries.defaultOf,
      (match) => this.offer(match),
    );
  }

  get next(): Int32Array {
    return this.state.next;
  }

  start(): number {
    this.state.load(this.next, 0, 0);
    const identities = new Set<string>();
    for (const { place, value } of finish(initialPlacings(this.scenario.model, this.limits))) {
      const token = this.keeps(place) ? this.atoms.token(place, value) : undefined;
      if (!token || (token.identity !== undefined && identities.has(token.identity))) continue;
      if (token.identity !== undefined) identities.add(token.identity);
      this.state.change(token, 1);
    }
    return this.state.pack();
  }

  load(words: Int32Array, from: number, length: number): number {
    const { state } = this;
    state.load(words, from, length);
    this.stepCount = 0;
    this.fullPlace = undefined;
    // Arrivals first, so that a prompt transition sees all that one firing has put.
    const due = this.promptPlaces.size > 0 && state.transits.find(this.isPrompt);
    if (due) this.steps[0] = due;
    this.hasPromptStep = Boolean(due) || this.prompt.some((transition) => this.search(transition));
    if (this.hasPromptStep) {
      this.stepCount = 1;
      return 1;
    }
    for (const transition of this.others) this.search(transition);
    for (const firing of state.firings) {
      firing.endings ??= this.choices.endingsOf(firing);
      for (const ending of firing.endings) this.steps[this.stepCount++] = ending;
    }
    for (const transit of state.transits) this.steps[this.stepCount++] = transit;
    return this.stepCount;
  }

  follow(at: number): number {
    const { state } = this;
    const step = this.steps[at]!;
    if (step instanceof Choice) {
      const { removes, adds, spends, lands, shares } = this.choices.changeOf(step);
      for (const atom of removes) state.change(atom, -1);
      if (adds) state.change(adds, 1);
      if (spends) state.change(spends, 1);
      if (lands) this.land(lands);
      if (shares) for (const share of shares) this.send(share);
    } else {
      state.change(step, -1);
      if (step.shares.length > 1) state.change(this.atoms.transit(step.shares.slice(1)), 1);
      this.land(step.shares[0]!.tokens);
    }
    if (this.cancels) this.cancelDue();
    return state.pack();
  }

  /** The binding that the step starts, if it starts one. */
  matchOf(at: number): Match | undefined {
    const step = this.steps[at];
    return step instanceof Choice && !step.firing ? step.match : undefined;
  }

  transitionOf(at: number): number {
    const match = this.matchOf(at);
    return match &&
      match.fault === undefined &&
      !(match.transition.updates.length > 0 && this.choices.changeOf(match.choice!).waits)
      ? match.transition.index
      : -1;
  }

  describe(at: number): Step {
    const step = this.steps[at]!;
    if (!(step instanceof Choice)) {
      const { from, to, tokens } = step.shares[0]!;
      return { is: 'deliver', text: `a put from ${from} reaches ${to}`, puts: showPuts(tokens) };
    }
    const { match, firing, result } = step;
    const { adds, outcome, placings, waits, shares = [] } = this.choices.changeOf(step);
    const delayed = shares.filter((share) => share.tested || this.transitOf(share)).flatMap(({ tokens }) => tokens);
    const puts = placings?.map((put) => {
      const isLate = delayed.length > 0 && delayed.includes(this.atoms.token(put.place, put.value));
      return `${showPuts([put])}${isLate ? ', in transit' : ''}`;
    });
    const { transition, binding } = match.transition.resumes ? this.choices.tries.resumedBy(match).match : match;
    const shown = firingStep(firing ? 'finish' : transition.effect ? 'start' : 'fire', transition, binding, result);
    const attempt = (match.transition.resumes ? this.choices.tries.resumedBy(match) : firing)?.progress?.attempt ?? 1;
    const text =
      waits && !firing ? `${transition.name} has to wait` : `${shown.text}${waits ? ', and will try again' : ''}`;
    return {
      ...shown,
      text: attempt > 1 ? `${text} (try ${attempt})` : text,
      ...(outcome !== undefined && { outcome }),
      ...(puts && (puts.length > 0 || !adds) && { puts }),
      ...(adds?.is === 'incident' && { incident: adds.cause }),
    };
  }

  checkState(found: (flaw: Flaw) => void): boolean {
    const { state, checker, view } = this;
    view.measure();
    const messages = this.scenario.invariants.map((invariant) => checker.whyBroken(invariant));
    const resting = !this.hasPromptStep && this.isResting() && state.incidents.length === 0;
    const whyNotDone = resting ? checker.whyNotDone() : undefined;
    if (view.missingArchive) throw new ArchiveRead(view.missingArchive);
    for (const [i, message] of messages.entries()) {
      if (message) found({ kind: 'invariant', name: this.scenario.invariants[i]![0], message });
    }
    for (const { match, cause } of state.incidents) found(incidentIn(match.transition, cause));
    if (whyNotDone && this.stepCount === 0) found(this.deadlock(whyNotDone));
    // An incident counts as an end here. It is reported already, and should not be reported as an endless run too.
    return state.incidents.length > 0 || (resting && !whyNotDone);
  }

  marking(): Record<string, string[]> {
    return this.view.marking();
  }

  bounds(): Bounds {
    return this.view.bounds();
  }

  private readonly keeps = (place: PlaceModel): boolean => !place.archive || this.archives.has(place);

  private readonly isPrompt = ({ shares }: TransitAtom): boolean =>
    shares[0]!.tokens.every(({ place }) => this.promptPlaces.has(place));

  /** Adds the transition's bindings to the steps. Returns whether there is any step so far. */
  private search(transition: TransitionModel): boolean {
    // S10: an incident that has no token to lock stops its transition.
    const halted = this.state.incidents.some(
      ({ match, holds }) => match.transition === transition && holds.length === 0,
    );
    if (!halted) this.matcher.search(transition);
    return this.stepCount > 0;
  }

  /** Whether every step left, if any, is started by a background timer. Such a net counts as ended (S13). */
  private isResting(): boolean {
    for (let at = 0; at < this.stepCount; at++) {
      if (!this.matchOf(at)?.transition.arcs.some(({ place, early }) => place.background && !early)) return false;
    }
    return true;
  }

  private deadlock(whyNotDone: string): Flaw {
    const held = this.fullPlace
      ? `Place '${this.fullPlace.name}' is at its capacity, nothing else can happen`
      : 'Nothing more can happen';
    return { kind: 'deadlock', name: 'deadlock', message: `${held}, and ${whyNotDone}.` };
  }

  private offer(match: Match): void {
    // A firing that has been cancelled while it waited gets no other try.
    if (match.transition.resumes && this.state.count(this.choices.tries.resumedBy(match)) === 0) return;
    const fullPlace = this.capacities && match.transition.fills.find((place) => this.isFull(place, match));
    if (fullPlace) this.fullPlace = fullPlace;
    else {
      match.choice ??= new Choice(match);
      this.steps[this.stepCount++] = match.choice;
    }
  }

  /** Whether the place's capacity holds the binding back (S16). */
  private isFull(place: PlaceModel, match: Match): boolean {
    if (place.capacity === Infinity) return false;
    const everyKey = this.capacities === 'net' || place.key === undefined;
    return this.view.present(place, ({ value }) => everyKey || value[place.key!] === match.key) >= place.capacity;
  }

  /** Adds tokens, except those that a unique place absorbs (S6). */
  private land(tokens: readonly TokenAtom[]): void {
    for (const token of tokens) {
      const { identity } = token;
      const absorbed = identity && this.state.find(({ holds }) => holds.some((held) => held.identity === identity));
      if (!absorbed) this.state.change(token, 1);
    }
  }

  /**
   * A put to untested places lands at once, since no arc could observe its delay (S8). But puts between two keys keep
   * their order (S7), so it waits if an earlier one is still in transit.
   */
  private send(share: Share): void {
    const ahead = this.transitOf(share);
    if (ahead) this.state.change(ahead, -1);
    if (ahead || share.tested) this.state.change(this.atoms.transit([...(ahead?.shares ?? []), share]), 1);
    else this.land(share.tokens);
  }

  private transitOf({ channel }: Share): TransitAtom | undefined {
    return this.state.transits.find(({ shares }) => shares[0]!.channel === channel);
  }

  /** Marks each running firing whose `cancelledBy` arc now sees a token. */
  private cancelDue(): void {
    const { state } = this;
    const seen = ({ match, cancelled }: FiringAtom) =>
      match.transition.cancels.filter((arc) => cancelled.includes(arc) || match.sees(arc, state));
    for (;;) {
      const due = state.find((atom) => atom.is === 'firing' && seen(atom).length > atom.cancelled.length);
      if (due?.is !== 'firing') return;
      const cancelled = this.atoms.firing(due.match, seen(due), due.progress, due.ticket);
      state.change(due, -1);
      state.change(cancelled, 1);
    }
  }
}
