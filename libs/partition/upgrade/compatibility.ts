import { describeKey, nameInId } from '../../net/compile/compile.js';
import { refuse } from '../../net/errors.js';
import type { Model, TransitionModel } from '../../net/model.js';
import type { DurableState } from '../stored/durable-state.js';
import {
  type PlaceStructure,
  type Structure,
  shapeOf,
  structureOf,
  type TransitionStructure,
} from '../stored/structure.js';

/** Problems are stored tokens and firings that the code could not run. Warnings are the same changes where nothing is stored now. */
export function strandedBy(durable: DurableState, model: Model): { problems: string[]; warnings: string[] } {
  const problems: string[] = [];
  const warnings: string[] = [];
  const { places } = structureOf(model);
  const aside = [...durable.lanes.values()].flat().flatMap((share) => share.tokens);
  for (const old of durable.structure?.places ?? []) {
    const now = places.find((place) => place.id === old.id);
    const change = now ? changeOf(old, now) : 'is no longer in the net';
    if (!change || model.migrations.has(old.id)) continue;
    const waiting = aside.filter(([place]) => place === old.id).length;
    const held = durable.countOf(old.id) + (durable.archived.get(old.id) ?? 0) + waiting;
    if (held > 0) problems.push(`place '${old.name}' holds ${held} token(s), and ${change}`);
    else
      warnings.push(
        `Place '${old.name}' ${change}. It is empty now, but a worker will refuse to start if it holds a token by then.`,
      );
  }
  for (const id of durable.unfinishedMigrations) {
    if (!model.migrations.has(id) && !places.some((place) => place.id === id))
      problems.push(
        `the migration from '${nameInId(id)}' has ${durable.countOf(id)} token(s) to go, and this code lacks it`,
      );
  }
  const running = new Set(Array.from(durable.firings.values(), (firing) => firing.transition));
  for (const old of durable.structure?.transitions ?? []) {
    const now = model.transitions.find((transition) => transition.id === old.id);
    if (!old.effect || (now && shapeBeforeMigrations(model, now, old) === old.shape)) continue;
    const change = now ? `its arcs changed from (${old.shape}) to (${shapeOf(now)})` : 'is no longer in the net';
    const remedy = 'pause it under the earlier code until they have finished, and cancel those that wait for a retry';
    if (running.has(old.id)) problems.push(`transition '${old.name}' has running firings, and ${change} (${remedy})`);
    else
      warnings.push(
        `Transition '${old.name}' has no running firings now, and ${change}. A worker will refuse to start if it has some by then: ${remedy}.`,
      );
  }
  return { problems: [...problems, ...droppedParts(durable, model)], warnings };
}

/** Only the transition's own use of a part can give back what one of its firings holds. */
function droppedParts({ firings }: DurableState, { transitions }: Model): Set<string> {
  const problems = new Set<string>();
  for (const { transition, progress } of firings.values()) {
    const now = progress && transitions.find(({ id }) => id === transition);
    for (const part of now ? Object.keys(progress.held) : []) {
      if (now?.uses.some(({ use }) => use?.name === part)) continue;
      problems.add(
        `transition '${now?.name}' no longer uses '${part}', which its running firings hold (pause it under the earlier code until they have finished)`,
      );
    }
  }
  return problems;
}

/** Whether this code would keep every stored token just where and as it is, so that a standby can hold them in its engine. */
export function keepsPlaces(durable: DurableState, model: Model): boolean {
  const { places } = structureOf(model);
  const isKept = (old: PlaceStructure) =>
    places.some(
      (now) => now.id === old.id && now.disk === old.disk && now.external === old.external && !changeOf(old, now),
    );
  return durable.structure?.places.every(isKept) === true && durable.unfinishedMigrations.length === 0;
}

/** An arc that follows its place's migration counts as the same arc. */
function shapeBeforeMigrations({ migrations }: Model, now: TransitionModel, old: TransitionStructure): string {
  return shapeOf(now, ({ slot, place }) => {
    const before = old.arcs[slot]?.[1] ?? '';
    return migrations.get(before)?.to === place ? before : place.id;
  });
}

/**
 * A partition that joins has no store to check, so its code is compared with the code that the others run. Declaring a
 * migration does not help: joining starts a move, and the others cannot migrate until that has ended.
 */
export function checkMayJoin(running: readonly PlaceStructure[], next: Structure): void {
  const problems = running.flatMap((old) => {
    const now = next.places.find((place) => place.id === old.id);
    const change = now ? changeOf(old, now) : 'is not in this code';
    return change ? `place '${old.name}' ${change}` : [];
  });
  if (problems.length === 0) return;
  refuse(
    `This worker cannot join net '${next.net}': ${problems.join('; ')}. Nothing was changed. ` +
      "Start it with the code that the net's other workers run, or upgrade those first.",
  );
}

export function changeOf(old: PlaceStructure, now: PlaceStructure): string | undefined {
  if (old.key !== now.key) return `was stored ${describeKey(old.key)} but is now defined ${describeKey(now.key)}`;
  if (old.archive !== now.archive) return old.archive ? 'is no longer an archive' : 'is now an archive';
  if (!old.hasDefault && now.hasDefault) return 'now has a default, and so allows only one token for each key';
  // An imported place counts as lent, though its owner may test it.
  if (old.lent && !old.tested && now.tested) return 'was lent but is now tested';
  if (now.identity && JSON.stringify(old.identity) !== JSON.stringify(now.identity)) {
    return `is now unique by (${now.identity.join(', ')}), which its tokens need not be`;
  }
  return undefined;
}
