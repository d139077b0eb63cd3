/** Recognises a hand-written retry among a transition's outcomes. */
import { putsTo, takesOf } from '../../net/arcs.js';
import type { Model, OutcomeModel, PlaceModel, TransitionModel } from '../../net/model.js';

/** Whether the outcome puts back all that the transition took, at once or by way of a place in which it waits. */
export function isRetry({ transitions }: Model, transition: TransitionModel, outcome: OutcomeModel): boolean {
  // A list of no fixed size, such as the links of a page, is new work and not the same work again.
  const alwaysPuts = ({ outcomes }: TransitionModel, place: PlaceModel) =>
    outcomes.every(({ arcs }) => arcs.some((arc) => arc.place === place && (!arc.many || arc.count)));
  const leadsBack = (detour: PlaceModel, place: PlaceModel) =>
    transitions.some(
      (each) => each !== transition && takesOf(each).some((arc) => arc.place === detour) && alwaysPuts(each, place),
    );
  const taken = takesOf(transition).map(({ place }) => place);
  const detours = outcome.arcs.map(({ place }) => place).filter((place) => !taken.includes(place));
  return taken.every((place) => putsTo(outcome, place) || detours.some((detour) => leadsBack(detour, place)));
}
