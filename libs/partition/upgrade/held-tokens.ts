/** Tokens that running firings hold are migrated where they are, and stay locked. Not every migration allows that. */

import { keyOfFields } from '../../engine/join-key.js';
import { nameInId } from '../../net/compile/compile.js';
import type { Model, Value } from '../../net/model.js';
import { revive } from '../../net/tokens/plain.js';
import type { DurableState, StoredFiring } from '../stored/durable-state.js';
import { migrated } from './migrated.js';

export function problemsWithHeld(durable: DurableState, model: Model, place: string): string[] {
  return [...problemsWithTested(durable, model, place), ...problemsWithTries(durable, model, place)];
}

/** A firing that loses a token could not give its parts back, and one whose key changes would never find its ticket. */
function problemsWithTries(durable: DurableState, model: Model, place: string): string[] {
  const oldKey = durable.structure?.places.find(({ id }) => id === place)?.key;
  const newKey = model.migrations.get(place)?.to?.key;
  const isHarmed = ({ transition, binding, progress }: StoredFiring) => {
    const mayRetry = model.transitions.some(({ id, tickets }) => id === transition && tickets);
    if (!progress && !mayRetry) return false;
    const bound = durable.arcsOf(transition).flatMap(([kind, from], slot): Value[] => {
      if (from !== place || slot >= binding.length) return [];
      return kind === 'take'
        ? valuesOf(durable, place, [binding[slot]].flat() as number[])
        : [revive(binding[slot] as Value)];
    });
    return bound.some((old) => {
      const now = convert(model, place, old);
      return now ? mayRetry && (oldKey ? old[oldKey] : null) !== (newKey ? now[newKey] : null) : progress;
    });
  };
  if (![...durable.firings.values()].some(isHarmed)) return [];
  return [
    `the migration from '${nameInId(place)}' drops tokens, or changes their keys, under running firings that use parts or retry ` +
      '(under the earlier code, pause the net until they have finished, and cancel those that wait for a retry)',
  ];
}

function problemsWithTested(durable: DurableState, model: Model, place: string): string[] {
  const to = model.migrations.get(place)?.to;
  if (!to || !(to.tested || to.identity)) return [];
  const oldKey = durable.structure?.places.find(({ id }) => id === place)?.key;
  const kept = valuesOf(durable, place, takenFrom(durable, place)).flatMap((old) => {
    const now = convert(model, place, old);
    return now ? { old, now } : [];
  });
  const rekeyed = kept.some(({ old, now }) => (oldKey ? old[oldKey] : null) !== (to.key ? now[to.key] : null));
  const { identity } = to;
  const merged = identity && new Set(kept.map(({ now }) => keyOfFields(now, identity))).size < kept.length;
  if (!rekeyed && !merged) return [];
  return [
    `the migration from '${nameInId(place)}' ${rekeyed ? 'changes the keys of' : 'makes duplicates of'} tokens that running firings hold, ` +
      `which '${to.name}' does not allow (under the earlier code, pause the net until they have finished)`,
  ];
}

export function warningsOfHeld(durable: DurableState, model: Model, place: string): string[] {
  const bound = [
    ...valuesOf(durable, place, takenFrom(durable, place)),
    ...Array.from(readFrom(durable, place), ([, value]) => value),
  ];
  if (bound.every((value) => convert(model, place, value))) return [];
  return [
    `The migration from '${nameInId(place)}' drops tokens of running firings. Those will end, and incidents will hold their other tokens.`,
  ];
}

/** The tokens of a place that running firings have read. They are stored with the firing, and may be gone from the place. */
export function* readFrom(durable: DurableState, place: string): Generator<readonly [id: number, value: Value]> {
  for (const { transition, binding } of durable.firings.values()) {
    for (const [slot, [kind, from]] of durable.arcsOf(transition).entries())
      if (slot < binding.length && kind !== 'take' && from === place) yield [0, revive(binding[slot] as Value)];
  }
}

/** The ids of the place's tokens that running firings have taken. */
function takenFrom(durable: DurableState, place: string): number[] {
  return [...durable.firings.values()].flatMap(({ transition, binding }) =>
    durable
      .arcsOf(transition)
      .flatMap(([kind, from], slot) => (kind === 'take' && from === place ? (binding[slot] as number | number[]) : [])),
  );
}

function valuesOf(durable: DurableState, place: string, ids: readonly number[]): Value[] {
  return ids.flatMap((id) => durable.tokenOf(place, id) ?? []).map(({ value }) => value);
}

function convert(model: Model, place: string, value: Value): Value | undefined {
  return migrated(model, [place, value, 0, false])?.[1];
}
