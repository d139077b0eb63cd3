/** The rules that concern a net as a whole: S8, S11, S12, S16 and S19. */
import { sidePutsOf } from '../arcs.js';
import { refuse } from '../errors.js';
import type { ArcModel, Model, PlaceModel, TransitionModel } from '../model.js';
import { describeArc } from './joins.js';

const REGISTER_ADVICE = 'Keep a second, unique place as the register, and test that one instead.';

/** Checks every arc, and marks the places that are tested or lent, and the arcs that borrow. */
export function applyRules(places: readonly PlaceModel[], transitions: readonly TransitionModel[]): void {
  const testedBy = new Map<PlaceModel, string>();
  const lentBy = new Map<PlaceModel, string>();
  for (const place of places) {
    if (place.identity) testedBy.set(place, 'it is unique');
    if (place.output) lentBy.set(place, `it is among the outputs of net '${place.net}'`);
    if (place.output && place.archive) {
      refuse(`Place '${place.name}' is an archive, so nobody can take from it (S11). Remove it from outputs.`);
    }
  }
  for (const transition of transitions) {
    for (const arc of [...transition.steps, ...transition.cancels]) {
      if (arc.kind === 'guard') continue;
      const where = describeArc(transition.name, arc, arc.place.ownName);
      checkArc(where, transition, arc);
      if (arc.slot < 0) testedBy.set(arc.place, where);
      else if (arc.remote || (transition.key && arc.place.key === undefined)) lentBy.set(arc.place, where);
    }
    checkOutputs(transition);
  }
  for (const place of testedBy.keys()) place.tested = true;
  for (const [place, lender] of lentBy) {
    const tester = testedBy.get(place);
    if (tester) {
      refuse(
        `Place '${place.name}' is both tested (${tester}) and lent to other keys (${lender}). ` +
          `A lent token may be away, so no test could be trusted (S8). ${REGISTER_ADVICE}`,
      );
    }
    place.lent = true;
  }
  for (const arc of transitions.flatMap((transition) => transition.arcs)) {
    if (arc.place.lent && arc.place.key === undefined) arc.remote = true;
  }
  checkCapacities(transitions);
}

/** Only `update` arcs may touch a place with a default, or a key could end with no token, or with two. */
export function checkDefaults(
  places: readonly PlaceModel[],
  transitions: readonly TransitionModel[],
  initial: Model['initial'],
): void {
  const misuse = (where: string, { name }: PlaceModel) =>
    refuse(
      `${where}: '${name}' has a default, so only an update arc can use it (S19). Use update, or remove the default.`,
    );
  for (const place of places) if (place.defaults && (place.input || place.output)) misuse('Inputs and outputs', place);
  for (const { place, values } of initial) if (place.defaults && values.length > 0) misuse('initial', place);
  for (const transition of transitions) {
    for (const arc of [...transition.steps, ...transition.cancels]) {
      if (arc.kind === 'guard') continue;
      const where = describeArc(transition.name, arc, arc.place.ownName);
      if (arc.kind !== 'update' && arc.place.defaults) misuse(where, arc.place);
      if (arc.kind === 'update' && !arc.place.defaults)
        refuse(
          `${where}: only a place of this net that has a default can be updated (S19). Give it one, or take and put.`,
        );
      if (arc.kind === 'update' && transition.updates.some((other) => other !== arc && other.place === arc.place))
        refuse(`${where}: another arc updates that place, and might name the same key. Split the transition.`);
    }
    const targets = [
      ...transition.outcomes.flatMap(({ arcs }) => arcs.map(({ place }) => place)),
      ...sidePutsOf(transition),
    ];
    for (const place of targets) if (place.defaults) misuse(`Transition '${transition.name}', outputs`, place);
  }
}

function checkArc(where: string, transition: TransitionModel, arc: ArcModel): void {
  const { place } = arc;
  if (place.archive) {
    refuse(`${where}: an archive is neither tested nor taken from (S11). Also put the token to an ordinary place.`);
  }
  if (arc.kind === 'cancelledBy' && !transition.effect) {
    refuse(`${where}: the transition has no effect to cancel. Add one, or use unless.`);
  }
  if (arc.slot >= 0) {
    if (place.net !== transition.net && !place.external && !place.output) {
      refuse(`${where}: net '${place.net}' does not offer it (S12). Add the place to that net's outputs.`);
    }
    return;
  }
  const ownKeyOnly = `${arc.kind} looks only at the transition's own key (S8)`;
  if (place.net !== transition.net) {
    refuse(`${where}: ${ownKeyOnly}, and this place belongs to net '${place.net}'. ${REGISTER_ADVICE}`);
  }
  if (transition.key && place.key === undefined) {
    refuse(
      `${where}: ${ownKeyOnly}, and a tested pool belongs to the home key. ` +
        `Key the place by '${transition.key.field}', or keep a second, unique place with that key as the register.`,
    );
  }
  if (!transition.key && place.key !== undefined) {
    refuse(`${where}: ${ownKeyOnly}, and this transition has none. Take or read a keyed place in it too.`);
  }
  if (arc.remote) refuse(`${where}: ${ownKeyOnly}, and its on.${place.key} may name another. ${REGISTER_ADVICE}`);
}

function checkOutputs(transition: TransitionModel): void {
  for (const { as, place, keepsKey } of transition.outcomes.flatMap((outcome) => outcome.arcs)) {
    const where = `Transition '${transition.name}', output arc '${as}'`;
    if (keepsKey && !transition.key)
      refuse(`${where}: the transition has no key to keep (S3). Take or read a keyed place in it, or remove ownKey().`);
    if (keepsKey && place.net !== transition.net)
      refuse(`${where}: '${place.ownName}' is imported, so its keys are other keys (S12). Remove ownKey().`);
    if (place.net === transition.net || place.external || place.input) continue;
    refuse(
      `${where}: net '${place.net}' does not accept puts to ` +
        `'${place.ownName}' (S12). Add the place to that net's inputs.`,
    );
  }
}

/** Refuses a cycle with a capacity on every place: all could be full at once, each waiting for room in the next. */
function checkCapacities(transitions: readonly TransitionModel[]): void {
  const cleared = new Set<PlaceModel>();
  const visit = (place: PlaceModel, path: readonly { place: PlaceModel; through: string }[]): void => {
    if (place.capacity === Infinity || cleared.has(place)) return;
    const start = path.findIndex((step) => step.place === place);
    if (start >= 0) {
      const cycle = path.slice(start).map((step) => `'${step.place.name}' → transition '${step.through}' → `);
      refuse(
        `The cycle ${cycle.join('')}'${place.name}' has a capacity on every place, so it can fill up and stop for ` +
          'good (S16). Remove the capacity from one of them.',
      );
    }
    for (const transition of transitions) {
      if (!transition.arcs.some((arc) => arc.kind === 'take' && arc.place === place)) continue;
      for (const next of transition.fills) visit(next, [...path, { place, through: transition.name }]);
    }
    cleared.add(place);
  };
  for (const transition of transitions) for (const place of transition.fills) visit(place, []);
}
