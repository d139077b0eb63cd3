import { isPetrimeshError, messageOf, refuse } from '../errors.js';
import type { PlaceModel, TransitionModel, Value } from '../model.js';
import { definitionOf, type Place } from '../place.js';
import type { Binding } from '../transition.js';
import type { BuiltScenario, MarkingTest } from './build.js';
import type { MarkingView } from './scenario.js';

/** Gives one marking of the whole net to a `MarkingChecker`. Each list is a new one, which the caller may keep. */
export interface MarkingSource {
  /** As `MarkingView.in`; or with `all`, as `MarkingView.all`. */
  tokens(place: PlaceModel, all: boolean): Value[];
  running(transition: TransitionModel): Binding[];
}

/** Checks a marking against a scenario's invariants and its `done`. */
export class MarkingChecker {
  private readonly view: MarkingView;

  constructor(
    private readonly scenario: BuiltScenario,
    source: MarkingSource,
  ) {
    const { model } = scenario;
    const places = new Map<Place<unknown>, PlaceModel>();
    const placeOf = (place: Place<unknown>) => {
      if (!places.has(place)) places.set(place, model.placeOf(definitionOf("A scenario's marking", place)));
      return places.get(place) as PlaceModel;
    };
    const transitions = new Map<unknown, TransitionModel>(model.transitions.map((each) => [each.definition, each]));
    const refuseForeign = (name: string) =>
      refuse(`Net '${model.name}' has no transition '${name}'. Pass the very one.`);
    this.view = {
      in: (place) => source.tokens(placeOf(place), false) as never,
      all: (place) => source.tokens(placeOf(place), true) as never,
      running: (transition) => source.running(transitions.get(transition) ?? refuseForeign(transition?.name)) as never,
    };
  }

  /** Why the invariant is broken, if it is. */
  whyBroken([name, holds]: BuiltScenario['invariants'][number]): string | undefined {
    const verdict = this.ask(name, holds);
    return verdict === true ? undefined : `The invariant '${name}' ${verdict ? `threw: ${verdict}` : 'is broken'}.`;
  }

  /** Why the marking is no proper end, if it is not. */
  whyNotDone(): string | undefined {
    if (!this.scenario.done) return 'the scenario has no `done` to accept it';
    const verdict = this.ask('done', this.scenario.done);
    return verdict === true ? undefined : `\`done\` ${verdict ? `threw: ${verdict}` : 'does not accept it'}`;
  }

  /** Returns the test's verdict, or the message of what it threw. */
  private ask(name: string, test: MarkingTest): boolean | string {
    let verdict: unknown;
    try {
      verdict = test(this.view);
    } catch (error) {
      if (isPetrimeshError(error)) throw error;
      return messageOf(error);
    }
    // Anything else is refused, since a promise or a list is truthy and would always pass.
    if (typeof verdict === 'boolean') return verdict;
    if (verdict instanceof Promise) verdict.catch(() => {});
    return refuse(`The scenario's '${name}' must return true or false, at once.`);
  }
}
