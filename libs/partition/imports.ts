import { describeKey } from '../net/compile.js';
import { refuse } from '../net/errors.js';
import type { Model, PlaceModel } from '../net/model.js';
import type { PlaceStructure } from './stored/structure.js';

/** The nets that are deployed apart from this one, and whose places it uses. */
export function importedNets(model: Model): string[] {
  return [...new Set(model.places.flatMap((place) => (place.external ? place.net : [])))];
}

/** Refuses imports that their owner does not offer as this net uses them (S12). */
export function checkImports(model: Model, owner: string, offered: readonly PlaceStructure[]): void {
  const problems = model.places
    .filter((place) => place.external && place.net === owner)
    .flatMap((place) => {
      const problem = problemWith(
        model,
        place,
        offered.find((other) => other.id === place.id),
      );
      return problem ? `'${place.ownName}' ${problem}` : [];
    });
  if (problems.length === 0) return;
  refuse(`Net '${model.name}' cannot import from '${owner}': ${problems.join('; ')}. Make the two nets agree.`);
}

function problemWith(model: Model, place: PlaceModel, theirs: PlaceStructure | undefined): string | undefined {
  if (!theirs) return 'is not one of its places';
  const takes = model.transitions.some(({ arcs }) => arcs.some((arc) => arc.place === place));
  const puts = model.transitions.some(({ outcomes }) =>
    outcomes.some(({ arcs }) => arcs.some((arc) => arc.place === place)),
  );
  if (takes && !theirs.output) return 'is not among its outputs';
  if (puts && !theirs.input) return 'is not among its inputs';
  if (theirs.key !== (place.key ?? null)) {
    return `is defined there ${describeKey(theirs.key)}, and here ${describeKey(place.key)}`;
  }
  return undefined;
}
