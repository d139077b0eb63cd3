/** Follows a net's steps in the order in which they happened: it keeps the figures, and checks the invariants after each. */

import type { Token } from '../../engine/token.js';
import { quoted } from '../../net/checks.js';
import { unhandled } from '../../net/errors.js';
import { DEFAULT_LIMITS } from '../../net/limits.js';
import type { PlaceModel, Value } from '../../net/model.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { MarkingChecker } from '../../net/scenarios/marking-checker.js';
import { type Flaw, firingStep, incidentIn, type Step, showPuts, type Violation } from '../../net/scenarios/trace.js';
import type { Placing } from '../../net/tokens/colour.js';
import { UpdateFunctions } from '../../net/updates.js';
import type { Happening } from '../../partition/state/ledger.js';
import type { WireToken } from '../../partition/stored/parcel.js';
import { GlobalMarking, type Identify, type RunningFiring } from './global-marking.js';
import { Measures } from './measures.js';
import { PromiseChecker } from './promise-checker.js';
import { rounded } from './statistics.js';

export interface TimedViolation extends Violation {
  readonly atSeconds: number;
}

/** A violation's trace is this many steps that led up to it. */
const TRACE_STEPS = 12;

type TracedHappening = Extract<Happening, { is: 'start' | 'fault' | 'finish' | 'incident' | 'land' }>;

export class Recorder {
  readonly measures: Measures;
  /** Only if the scenario makes any. */
  readonly promises: PromiseChecker | undefined;
  readonly violations = new Map<string, TimedViolation>();
  /** The time of the last step, in milliseconds from the start. */
  at = 0;
  firings = 0;
  private readonly marking: GlobalMarking;
  private readonly checker: MarkingChecker;
  private readonly places: ReadonlyMap<string, PlaceModel>;
  /** By invariant: what it read when it was last checked, and at which step. It is checked again only if one of those changes. */
  private readonly lastChecks: { reads: readonly number[]; step: number }[];
  private readonly recent: TracedHappening[] = [];
  private readonly recentFirings: (RunningFiring | undefined)[] = [];
  private readonly functions = new UpdateFunctions(DEFAULT_LIMITS, { now: 0 });
  private steps = 0;
  private justFinished = false;

  constructor(
    private readonly scenario: BuiltScenario,
    identify: Identify,
    partitions: number,
  ) {
    const { model, invariants, done } = scenario;
    this.measures = new Measures(model, partitions);
    this.marking = new GlobalMarking(model, invariants.length > 0 || done ? identify : undefined);
    this.checker = new MarkingChecker(scenario, this.marking);
    const broken = (name: string, message: string, at: number) => this.found({ kind: 'invariant', name, message }, at);
    this.promises = scenario.promises.length > 0 ? new PromiseChecker(scenario.promises, broken) : undefined;
    this.places = new Map(model.places.map((place) => [place.id, place]));
    this.lastChecks = invariants.map(() => ({ reads: [], step: -1 }));
  }

  /** `at` counts from the start. `now` is the same moment by the clock of the partition concerned. */
  follow(happening: Happening, at: number, now: number): void {
    const { justFinished } = this;
    this.justFinished = happening.is === 'finish' || happening.is === 'put';
    switch (happening.is) {
      case 'seed':
        this.begin(at, false);
        for (const wire of happening.tokens) this.put(this.places.get(wire[0])!, wire[1], wire[2] - now);
        break;
      case 'start':
      case 'fault':
        this.begin(at, true);
        this.start(happening, now);
        break;
      case 'finish':
      case 'incident':
        // Without an effect, start and finish are one step.
        this.begin(at, this.marking.firings.get(happening.firing)!.transition.effect !== undefined);
        this.finish(happening);
        break;
      case 'land':
        // A finish and its puts to its own key are one step too.
        this.land(happening, at, now, !justFinished);
        break;
      // These four belong to the step that comes just before or after them.
      case 'update':
        this.begin(at, false);
        this.update(happening);
        break;
      case 'put':
        this.begin(at, false);
        this.send(happening.placings);
        break;
      case 'drop':
        this.marking.remove(happening.token.place, happening.token.value);
        this.measures.removed(happening.token.place);
        break;
      case 'wait':
        this.begin(at, false);
        this.wait(happening);
        break;
      // A simulation makes no puts from outside.
      case 'accept':
        break;
      default:
        unhandled(happening);
    }
  }

  /** `stuck` is for a net that back pressure holds. `at` is later than the last step if the time ran out. */
  end(status: 'finished' | 'stuck' | 'running', at: number): void {
    this.check();
    this.promises?.end(at, status !== 'running');
    if (status === 'running' || [...this.violations.values()].some(({ kind }) => kind === 'incident')) return;
    const whyNotDone = this.scenario.done
      ? this.checker.whyNotDone()
      : status === 'stuck' && 'a place is at its capacity';
    const timers = this.measures.places.filter((each) => each.place.background && each.isDelayedAt(this.at));
    const message =
      timers.length > 0
        ? `The net has ended but for the background timers in ${quoted(timers.map(({ place }) => place.name))} (S13), and ${whyNotDone}. ` +
          'Give a time to run on for, or take `background` off a place that work waits for.'
        : `Nothing more can happen, and ${whyNotDone}.`;
    if (whyNotDone) this.found({ kind: 'deadlock', name: 'deadlock', message });
  }

  /** Moves time on. Before a new step, checks the invariants on the marking that the last one left. */
  private begin(at: number, isNewStep: boolean): void {
    if (isNewStep) this.check();
    this.promises?.advance(at);
    this.at = at;
    this.measures.advance(at);
  }

  private start(happening: Extract<Happening, { bound: unknown }>, now: number): void {
    const { firing: id, transition, bound, fault } = happening;
    const binding: Record<string, unknown> = {};
    const taken: Token[] = [];
    for (let slot = 0; slot < bound.length; slot++) {
      const { as, kind, count, use } = transition.arcs[slot]!;
      if (use) break;
      const tokens = bound[slot]!;
      binding[as] = count ? (tokens as Token[]).map(({ value }) => value) : (tokens as Token).value;
      switch (kind) {
        case 'take':
          if (count) for (const token of tokens as Token[]) taken.push(token);
          else taken.push(tokens as Token);
          break;
        case 'read':
        case 'update':
        case 'unless':
        case 'cancelledBy':
          break;
        default:
          unhandled(kind);
      }
    }
    const firing = {
      transition,
      binding,
      taken: fault && taken.length === 0 ? bound.flat().filter(({ place }) => !place.defaults) : taken,
      since: this.at,
    };
    this.marking.start(id, firing);
    this.measures.started(transition, firing.taken, now);
    this.remember(happening, firing);
    if (fault) this.fail(id, fault);
    else this.promises?.started(transition, binding);
  }

  private wait({ firing: id, isWaiting }: Extract<Happening, { is: 'wait' }>): void {
    const firing = this.marking.setWaiting(id, isWaiting);
    this.measures.waits(firing, isWaiting);
    if (!isWaiting) this.promises?.started(firing.transition, firing.binding);
  }

  private finish(happening: Extract<Happening, { result: unknown }>): void {
    const { firing: id } = happening;
    this.remember(happening, this.marking.firings.get(id));
    if (happening.is === 'incident') {
      this.fail(id, happening.fault);
      return;
    }
    this.firings++;
    this.measures.finished(this.marking.finish(id, false), happening.produced.outcome);
    this.send(happening.produced.placings);
  }

  /** A token that equals its default counts as none, as it does in the verifier. */
  private update({ place, from, to }: Extract<Happening, { is: 'update' }>): void {
    if (!this.functions.isDefault(place, from)) {
      this.marking.remove(place, from);
      this.measures.removed(place);
    }
    if (!this.functions.isDefault(place, to)) {
      this.promises?.put(place, to);
      this.put(place, to, 0);
    }
    this.measures.updated(place, from, to);
  }

  private send(placings: readonly Placing[]): void {
    this.promises?.endFiring();
    for (const { place, value, delayMs } of placings) {
      this.promises?.put(place, value);
      // A put to an untested place counts as arrived at once, since no arc could observe its delay (S8).
      if (place.tested) this.marking.send(place, value);
      else this.put(place, value, delayMs);
    }
  }

  private land(happening: Extract<Happening, { is: 'land' }>, at: number, now: number, isNewStep: boolean): void {
    const tested = happening.tokens.filter(([id]) => this.places.get(id)!.tested);
    if (tested.length === 0) return;
    this.begin(at, isNewStep);
    for (const [id, value, availableAt] of tested) {
      this.marking.arrive(this.places.get(id)!, value);
      this.put(this.places.get(id)!, value, availableAt - now);
    }
    if (isNewStep) this.remember(happening, undefined);
  }

  private put(place: PlaceModel, value: Value, delayMs: number): void {
    if (!this.marking.put(place, value)) return;
    this.measures.put(place, value, Math.max(0, delayMs));
    this.promises?.landed(place, value);
  }

  private fail(id: string, fault: string): void {
    const firing = this.marking.finish(id, true);
    this.measures.failed(firing);
    this.found(incidentIn(firing.transition, fault));
  }

  private check(): void {
    const { marking, lastChecks } = this;
    this.promises?.endFiring();
    for (let i = 0; i < lastChecks.length; i++) {
      const { reads, step } = lastChecks[i]!;
      if (step >= 0 && !reads.some((read) => marking.changed[read]! > step)) continue;
      const invariant = this.scenario.invariants[i]!;
      marking.reads = [];
      const message = this.checker.whyBroken(invariant);
      lastChecks[i] = { reads: message ? [] : marking.reads, step: marking.step };
      if (message) this.found({ kind: 'invariant', name: invariant[0], message });
    }
    marking.step++;
  }

  private remember(happening: TracedHappening, firing: RunningFiring | undefined): void {
    // A firing without an effect appears in the trace once, as its finish.
    if (happening.is === 'start' && !happening.transition.effect) return;
    const slot = this.steps++ % TRACE_STEPS;
    this.recent[slot] = happening;
    this.recentFirings[slot] = firing;
  }

  private found(flaw: Flaw, at = this.at): void {
    const id = `${flaw.kind} ${flaw.name}`;
    if (this.violations.has(id)) return;
    const slots = this.recent.map((_, i) => (this.steps + i) % this.recent.length);
    const trace = slots.map((slot) => this.stepOf(this.recent[slot]!, this.recentFirings[slot]!));
    this.violations.set(id, { ...flaw, atSeconds: rounded(at / 1000), trace });
  }

  private stepOf(happening: TracedHappening, firing: RunningFiring): Step {
    const placed = ([id, value]: WireToken) => ({ place: this.places.get(id)!, value });
    if (happening.is === 'land')
      return { is: 'deliver', text: 'a put arrives', puts: showPuts(happening.tokens.map(placed)) };
    const { transition, binding } = firing;
    const result = 'result' in happening ? happening.result : undefined;
    const step = firingStep(result ? 'finish' : transition.effect ? 'start' : 'fire', transition, binding, result);
    if (happening.is !== 'finish') return happening.fault ? { ...step, incident: happening.fault } : step;
    const { outcome, placings } = happening.produced;
    return { ...step, ...(transition.definition.branches && { outcome: outcome.name }), puts: showPuts(placings) };
  }
}
