/** Checks new code against a stored state: which tokens and firings it could not run, and what its migrations would do. */

import { Footprints, overheadOf } from '../../engine/footprint.js';
import { forEach, type Sliced } from '../../engine/slices.js';
import { quoted } from '../../net/checks.js';
import { nameInId } from '../../net/compile/compile.js';
import { messageOf, refuse } from '../../net/errors.js';
import type { Model, PlaceModel, Value } from '../../net/model.js';
import { sameData } from '../../net/tokens/plain.js';
import type { DurableState } from '../stored/durable-state.js';
import { colourHash } from '../stored/structure.js';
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

export interface SurveyOptions {
  /**
   * Which tokens are checked against their colours. `changed` is all but those on disk, of which it checks only the first
   * few unless the colour's JSON Schema has changed. `none` is for tokens that a standby has checked as they came.
   */
  readonly colours?: 'all' | 'changed' | 'none';
  /** The limit `memoryBytes`. */
  readonly memoryBytes?: number;
}

const SAMPLED_ROWS = 1000;
/** Of the limit `memoryBytes`: what tokens that leave the disk may take. */
const MAX_LOADED_SHARE = 0.8;

/** Changes nothing. */
export function* survey(
  durable: DurableState,
  model: Model,
  { colours = 'all', memoryBytes = Infinity }: SurveyOptions = {},
): Sliced<Survey> {
  const { problems, warnings } = strandedBy(durable, model);
  const migrations = [];
  const unfinished = durable.unfinishedMigrations.map((id) => ({ id, name: nameInId(id), archive: false }));
  for (const { id, name, archive } of [...(durable.structure?.places ?? []), ...unfinished]) {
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
    if ((aside || durable.routes.get(model.name)?.previous) && !unfinished.some((each) => each.id === id))
      problems.push(`'${name}' cannot be migrated while keys move (let the earlier code end the move)`);
  }
  for (const place of model.places.filter(({ external }) => !external && colours !== 'none')) {
    const isKnown = colours === 'changed' && place.disk && durable.disk.tableOf(place.id)?.colour === colourHash(place);
    const tokens = isKnown ? sampleOf(durable, place) : durable.tokensOf(place.id);
    const flaw = yield* flawIn(place.id, tokens, (value) => checkFits(place, value));
    if (flaw) problems.push(`the colour of '${place.name}' has changed, and does not fit ${flaw}`);
  }
  problems.push(...overflowsOf(durable, model, memoryBytes));
  return { problems, warnings, migrations };
}

export function* checkUpgrade(durable: DurableState, model: Model, options?: SurveyOptions): Sliced<void> {
  const stored = durable.structure?.net ?? model.name;
  if (stored !== model.name)
    refuse(`This store holds net '${stored}', not '${model.name}'. Give each net a data folder of its own.`);
  const { problems } = yield* survey(durable, model, options);
  if (problems.length === 0) return;
  refuse(
    `Net '${model.name}' does not fit what is stored: ${problems.join('; ')}. Nothing was changed. ` +
      'Declare a migration, with a new version for a place that keeps its name; or run the earlier code until those have drained.',
  );
}

export function fitsColour(place: PlaceModel, value: Value): boolean {
  try {
    checkFits(place, value);
    return true;
  } catch {
    return false;
  }
}

function* sampleOf(
  durable: DurableState,
  { id }: PlaceModel,
): Generator<readonly [id: number, value: Value, ...unknown[]]> {
  for (const row of durable.disk.rowsOf(id).page(0, SAMPLED_ROWS)) yield [row.id, row.value];
  yield* durable.loggedTokensOf(id);
}

/** Tables whose tokens this code would keep in memory, if they do not fit there. Their size is estimated from the first few. */
function overflowsOf(durable: DurableState, model: Model, memoryBytes: number): string[] {
  let bytes = 0;
  const names = durable.disk.manifest.tables.flatMap(({ place: id }) => {
    const to = model.migrations.get(id)?.to ?? model.places.find((place) => place.id === id);
    const sample = to && !to.disk && !to.archive ? durable.disk.rowsOf(id).page(0) : [];
    if (!to || sample.length === 0) return [];
    bytes +=
      durable.countOf(id) *
      (overheadOf(model, to) + new Footprints().of(sample.map(({ value }) => value)) / sample.length);
    return to.name;
  });
  if (bytes <= MAX_LOADED_SHARE * memoryBytes) return [];
  return [
    `${quoted(names)} would bring about ${Math.ceil(bytes / 2 ** 20)} MiB of tokens from disk into memory, which is too much for the limit memoryBytes (keep \`disk: true\` until they have drained)`,
  ];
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
