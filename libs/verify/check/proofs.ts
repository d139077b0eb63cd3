/** Proves a scenario's `atMost` invariants from the arcs and the first marking, with no search. */
import { isKind, quoted } from '../../net/checks.js';
import { DEFAULT_LIMITS } from '../../net/limits.js';
import type { Model } from '../../net/model.js';
import type { Place } from '../../net/place.js';
import { type Bound, boundOf } from '../../net/scenarios/at-most.js';
import type { BuiltScenario } from '../../net/scenarios/build.js';
import { Colours } from '../../net/tokens/colour.js';
import { uniqueSumOf } from './key-invariants.js';
import { placesIn, type Sum, sumsOf, type Term, textOf } from './sums.js';

/** A sum that is never above `most`, within each key or over the whole net. */
interface Ceiling {
  readonly sum: Sum;
  readonly most: number;
  readonly eachKey: boolean;
  readonly reason: string;
}

/** By invariant's name: why it holds in every state, in plain words. One that is left out may hold or not. */
export function provedByArcs({ model, invariants }: BuiltScenario): Map<string, string> {
  const open = new Map(
    invariants.flatMap(([name, holds]) => {
      const bound = boundOf(holds);
      const term = bound && termOf(model, bound);
      return term ? [[name, { ...bound, term }] as const] : [];
    }),
  );
  const proved = new Map<string, string>();
  if (open.size === 0) return proved;
  for (const { sum, most, eachKey, reason } of ceilingsOf(model)) {
    for (const [name, bound] of open) {
      const weight = sum.get(bound.term);
      // No count is negative, so one term is at most the whole sum. A bound on the whole net is one on each key too.
      if (!weight || (eachKey && !bound.eachKey) || Math.floor(most / weight) > bound.limit) continue;
      proved.set(name, reason);
      open.delete(name);
    }
    if (open.size === 0) break;
  }
  return proved;
}

function termOf(model: Model, { counted }: Bound): Term | undefined {
  if (isKind(counted, 'place')) return model.placeOf(counted as Place<unknown>);
  const found = model.transitions.filter(({ definition }) => (definition as unknown) === counted);
  return found.length === 1 ? found[0] : undefined;
}

/** The strongest reasons come first, and later ones are computed only if they are needed. */
function* ceilingsOf(model: Model): Generator<Ceiling> {
  for (const place of model.places) {
    const sum = uniqueSumOf(model, place);
    const eachKey = place.key !== undefined;
    const scope = eachKey ? ' for each key' : '';
    if (sum)
      yield { sum, most: 1, eachKey, reason: `${textOf(sum)} is at most 1${scope}, since '${place.name}' is unique.` };
  }
  // The colour may change a token's key, so keys are read from its output.
  const colours = new Colours(DEFAULT_LIMITS);
  const initial = model.initial.flatMap(({ place, values }) => colours.placings(place, values));
  for (const mayFall of [false, true]) {
    for (const eachKey of [true, false]) {
      for (const sum of sumsOf(model, { mayFall, keepsKey: eachKey ? (arc) => arc.keepsKey : undefined }).sums) {
        if (placesIn(sum).some(({ external }) => external)) continue;
        const totals = new Map<unknown, number>();
        for (const { place, value } of initial.filter(({ place }) => sum.has(place))) {
          const key = eachKey ? value[place.key as string] : undefined;
          totals.set(key, (totals.get(key) ?? 0) + (sum.get(place) as number));
        }
        const most = [...totals.values()].reduce((a, b) => Math.max(a, b), 0);
        yield { sum, most, eachKey, reason: reasonFor(sum, most, eachKey) };
      }
    }
  }
}

function reasonFor(sum: Sum, most: number, eachKey: boolean): string {
  const inputs = placesIn(sum).flatMap(({ input, name }) => (input ? name : []));
  const start = eachKey ? `at most ${most} for each key` : `${most}`;
  const outside = inputs.length > 0 ? ` Only a put from outside to ${quoted(inputs)} could.` : '';
  return `${textOf(sum)} starts as ${start}, and no firing raises it.${outside}`;
}
