/** Checks new code against a stored state: which tokens and firings it could not run, and what its migrations would do. */

import { forEach, type Sliced } from '../../engine/slices.js';
import { nameInId } from '../../net/compile/compile.js';
import { messageOf, refuse } from '../../net/errors.js';
import type { Model, PlaceModel, Value } from '../../net/model.js';
import { sameData } from '../../net/tokens/plain.js';
import type { DurableState } from '../stored/durable-state.js';
import { strandedBy } from './compatibility.js';
import { problemsWithHeld, readFrom, warningsOfHeld } from './held-tokens.js';
import { migrated, storedColours } from './migrated.js';

export interface Survey {
  /** With any of these a worker refuses to start. */
  readonly problems: readonly string[];
  /** These would be problems if certain places or transitions were in use by the time of the upgrade. */
  readonly warnings: readonly string[];
  readonly migrations: readonly {
    readonly from: string;
    readonly to: string | null;
    converted: number;
    dropped: number;
  }[];
}

/** Changes nothing. */
export function* survey(durable: DurableState, model: Model): Sliced<Survey> {
  const { problems, warnings } = strandedBy(durable, model);
  const migrations = [];
  for (const { id, name, archive } of durable.structure?.places ?? []) {
    const migration = model.migrations.get(id);
    if (!migration) continue;
    const tally = { from: name, to: migration.to?.name ?? null, converted: 0, dropped: durable.archived.get(id) ?? 0 };
    migrations.push(tally);
    const convert = (value: Value) => migrated(model, [id, value, 0, false]);
    const flaw =
      (yield* flawIn(id, durable.tokensOf(id), (value) => tally[convert(value) ? 'converted' : 'dropped']++)) ??
      (yield* flawIn(id, readFrom(durable, id), convert));
    if (flaw) problems.push(`the migration from '${name}' fails on ${flaw}`);
    else {
      problems.push(...problemsWithHeld(durable, model, id));
      warnings.push(...warningsOfHeld(durable, model, id));
    }
    if (archive && migration.to)
      problems.push(`'${name}' is an archive, which a migration can only drop. Export it first`);
    const aside = [...durable.lanes.values()].flat().some(({ tokens }) => tokens.some(([place]) => place === id));
    if (aside || durable.routes.get(model.name)?.previous)
      problems.push(`'${name}' cannot be migrated while keys move (let the earlier code end the move)`);
  }
  for (const place of model.places.filter(({ external }) => !external)) {
    const flaw = yield* flawIn(place.id, durable.tokensOf(place.id), (value) => checkFits(place, value));
    if (flaw) problems.push(`the colour of '${place.name}' has changed, and does not fit ${flaw}`);
  }
  return { problems, warnings, migrations };
}

export function* checkUpgrade(durable: DurableState, model: Model): Sliced<void> {
  const stored = durable.structure?.net ?? model.name;
  if (stored !== model.name)
    refuse(`This store holds net '${stored}', not '${model.name}'. Give each net a data folder of its own.`);
  const { problems } = yield* survey(durable, model);
  if (problems.length === 0) return;
  refuse(
    `Net '${model.name}' does not fit what is stored: ${problems.join('; ')}. Nothing was changed. ` +
      'Declare a migration, with a new version for a place that keeps its name; or run the earlier code until those have drained.',
  );
}

function* flawIn(
  place: string,
  tokens: Iterable<readonly [id: number, value: Value, ...unknown[]]>,
  check: (value: Value) => unknown,
): Sliced<string | undefined> {
  let count = 0;
  let first = '';
  yield* forEach(tokens, ([, value]) => {
    try {
      check(value);
    } catch (error) {
      if (count++ === 0) first = messageOf(error).replace(/\.$/, '');
    }
  });
  return count > 0 ? `${count} stored token(s) of '${nameInId(place)}' (${first})` : undefined;
}

function checkFits(place: PlaceModel, value: Value): void {
  const now = storedColours.admit(place, value);
  const field = Object.keys(now).find((name) => !isWithin(now[name], value[name]));
  if (field !== undefined) throw new Error(`The colour would add or change field '${field}'`);
}

/** Fields that the colour no longer has do no harm, and a rollback must accept those that newer code has added. */
function isWithin(part: unknown, whole: unknown): boolean {
  if (sameData(part, whole)) return true;
  if (!part || !whole || typeof part !== 'object' || typeof whole !== 'object' || part instanceof Uint8Array)
    return false;
  if (Array.isArray(part) && part.length !== (whole as unknown[]).length) return false;
  return Object.entries(part).every(([name, item]) => isWithin(item, (whole as Value)[name]));
}
