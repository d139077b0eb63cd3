import { describeKey } from '../../net/compile/compile.js';
import { refuse } from '../../net/errors.js';
import type { Model, PlaceModel } from '../../net/model.js';
import { misfits, shapeOfColour } from '../../net/tokens/shape.js';
import type { PlaceStructure } from '../stored/structure.js';

/** The nets that are deployed apart from this one, and whose places it uses. */
export function importedNets(model: Model): string[] {
  return [...new Set(model.places.flatMap((place) => (place.external ? place.net : [])))];
}

/**
 * Refuses imports that their owner does not offer as this net uses them (S12). Colours that do not fit are only
 * returned as complaints: such tokens become incidents and are not lost, and two nets cannot be upgraded at one instant.
 */
export function checkImports(model: Model, owner: string, offered: readonly PlaceStructure[]): string[] {
  const problems: string[] = [];
  const complaints: string[] = [];
  for (const place of model.places.filter((each) => each.external && each.net === owner)) {
    const theirs = offered.find((other) => other.id === place.id);
    const uses = usesOf(model, place);
    const problem = problemWith(place, uses, theirs);
    if (problem) problems.push(`'${place.ownName}' ${problem}`);
    if (!theirs) continue;
    const ours = shapeOfColour(place.colour);
    const reasons = [
      ...(uses.puts ? misfits(ours, theirs.colour) : []),
      ...(uses.takes ? misfits(theirs.colour, ours) : []),
    ];
    if (reasons.length === 0) continue;
    complaints.push(
      `The colour of '${place.ownName}' differs between nets '${model.name}' and '${owner}': ${reasons.join('; ')}. ` +
        'Its tokens will become incidents until the two agree.',
    );
  }
  if (problems.length === 0) return complaints;
  return refuse(`Net '${model.name}' cannot import from '${owner}': ${problems.join('; ')}. Make the two nets agree.`);
}

function usesOf({ transitions }: Model, place: PlaceModel): { takes: boolean; puts: boolean } {
  const among = (arcs: readonly { readonly place: PlaceModel }[]) => arcs.some((arc) => arc.place === place);
  return {
    takes: transitions.some(({ arcs }) => among(arcs)),
    puts: transitions.some(({ outcomes }) => outcomes.some(({ arcs }) => among(arcs))),
  };
}

function problemWith(place: PlaceModel, uses: ReturnType<typeof usesOf>, theirs?: PlaceStructure): string | undefined {
  if (!theirs) return 'is not one of its places';
  if (uses.takes && !theirs.output) return 'is not among its outputs';
  if (uses.puts && !theirs.input) return 'is not among its inputs';
  if (theirs.key === (place.key ?? null)) return undefined;
  return `is defined there ${describeKey(theirs.key)}, and here ${describeKey(place.key)}`;
}
