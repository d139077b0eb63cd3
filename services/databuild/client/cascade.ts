/** What was built from a ref, as far as runs have said: by missing it, or by listing it as read. */
import type { EndedRun } from '../net/colours.js';
import { runLog } from '../net/places.js';
import { type Marking, valuesIn } from './marking.js';

export interface Taint {
  readonly ref: string;
  readonly inputs: string[];
}

/**
 * The refs and all their dependents in topological order, as rounds: inputs come in an earlier round than what was
 * built from them. `neverBuilt` are the refs whose runs have all missed or failed.
 */
export async function cascadeFrom(
  marking: Marking,
  refs: readonly string[],
): Promise<{ rounds: Taint[][]; neverBuilt: Set<string> }> {
  const usersOf = new Map<string, EndedRun['refs'][]>();
  const neverBuilt = new Set<string>();
  const built = new Set<string>();
  for await (const run of valuesIn(marking, runLog)) {
    // A run that was cut short may have done its work first, so it counts as built.
    for (const ref of run.refs) (run.outcome === 'built' || run.outcome === 'cut' ? built : neverBuilt).add(ref);
    // A batch that missed one of its own refs has been split since, and its parts say more exactly what they need.
    const own = new Set(run.refs);
    for (const input of [...run.missed, ...run.read])
      if (!own.has(input)) usersOf.get(input)?.push(run.refs) ?? usersOf.set(input, [run.refs]);
  }
  const dependentsOf = (ref: string) => new Set(usersOf.get(ref)?.flat());
  const inputsOf = new Map(refs.map((ref) => [ref, [] as string[]]));
  for (const ref of inputsOf.keys())
    for (const dependent of dependentsOf(ref)) inputsOf.get(dependent)?.push(ref) ?? inputsOf.set(dependent, [ref]);

  const inputsLeft = new Map(Array.from(inputsOf, ([ref, inputs]) => [ref, inputs.length]));
  const rounds: string[][] = [];
  for (let round = refs.filter((ref) => inputsLeft.get(ref) === 0); round.length > 0; ) {
    rounds.push(round);
    for (const ref of round) inputsLeft.delete(ref);
    round = round
      .flatMap((ref) => [...dependentsOf(ref)])
      .filter((ref) => inputsLeft.set(ref, (inputsLeft.get(ref) as number) - 1).get(ref) === 0);
  }
  // What is left is in a cycle or behind one, and so has no order.
  if (inputsLeft.size > 0) rounds.push([...inputsLeft.keys()]);
  for (const ref of built) neverBuilt.delete(ref);
  return {
    rounds: rounds.map((round) => round.sort().map((ref) => ({ ref, inputs: inputsOf.get(ref) ?? [] }))),
    neverBuilt,
  };
}
