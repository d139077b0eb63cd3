/** `simulate --from`: a running net's marking, effect times and failure rates, in place of a scenario's. */

import { stateFrom } from '../../../../libs/admin/backup/restore.js';
import { temporaryStore } from '../../../../libs/backends/sqlite/sqlite-ordered-store.js';
import { Token } from '../../../../libs/engine/token.js';
import { quoted } from '../../../../libs/net/checks.js';
import { nameInId } from '../../../../libs/net/compile/compile.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import { DEFAULT_LIMITS } from '../../../../libs/net/limits.js';
import type { Model, PlaceModel, TransitionModel } from '../../../../libs/net/model.js';
import { after } from '../../../../libs/net/place.js';
import type { BuiltScenario } from '../../../../libs/net/scenarios/build.js';
import type { Mock, MockResult } from '../../../../libs/net/scenarios/scenario.js';
import type { Placing } from '../../../../libs/net/tokens/colour.js';
import { type PartsPuts, UpdateFunctions } from '../../../../libs/net/updates.js';
import type { Measured } from '../../../../libs/partition/requests/requests.js';
import { Firing, INTERRUPTED } from '../../../../libs/partition/state/firing.js';
import { BOUNDS_MS, type Histogram } from '../../../../libs/partition/state/histogram.js';
import type { DurableState } from '../../../../libs/partition/stored/durable-state.js';
import { migrated } from '../../../../libs/partition/upgrade/migrated.js';
import { LocalCopy } from '../../../../libs/runtime/disk/local-copy.js';
import { Remote, warnOfMissing } from '../../../command/remote.js';
import { figure } from '../../../command/text.js';
import { stateOf } from '../stores/backup.js';

const MAX_TOKENS_FROM_DISK = 1_000_000;

type Effect = Measured['transitions'][number]['effects'][number];

/**
 * Returns a function that puts the running net's state into a setting. `keep` names the places and transitions that
 * keep the scenario's tokens and mocks. The scenario's invariants and promises are dropped, since they assume its own marking.
 */
export async function settingsFromNet(
  flags: { from: string; token?: string; keep?: readonly string[] },
  { model }: BuiltScenario,
): Promise<(setting: BuiltScenario) => BuiltScenario> {
  const { from: url, token, keep = [] } = flags;
  const unknown = keep.filter((name) => ![...model.places, ...model.transitions].some((each) => each.name === name));
  if (unknown.length > 0)
    throw new PetrimeshError('input', `--keep names ${quoted(unknown)}, which is no place or transition. Correct it.`);
  const where = { url, token, net: model.name };
  const { partitions, missing } = await (await Remote.open(where)).call<{ partitions: Measured[]; missing: string[] }>(
    'GET',
    '/measures',
  );
  warnOfMissing(missing);
  const { durable, takenAt } = await stateFrom(stateOf(where, false), new LocalCopy(temporaryStore));
  const kept = new Set(model.places.flatMap(({ id, name }) => (keep.includes(name) ? id : [])));
  const places = [...durable.tokens.keys()].filter((id) => !kept.has(id));
  const large = places.filter((id) => durable.disk.countOf(id) > MAX_TOKENS_FROM_DISK).map(nameInId);
  if (large.length > 0) {
    throw new PetrimeshError(
      'input',
      `A simulation runs in memory, and ${quoted(large)} has over ${figure(MAX_TOKENS_FROM_DISK)} tokens on disk. Name it in --keep, to use the scenario's tokens.`,
    );
  }
  const effectsOf = ({ name }: TransitionModel) =>
    partitions
      .flatMap(({ transitions }) => transitions.find((each) => each.name === name)?.effects ?? [])
      // Cancellations come from the net itself and interruptions from crashes, so neither is mocked.
      .filter(({ result }) => ['ok', 'threw', 'timeout'].includes(result) && !keep.includes(name));
  const unmeasured = model.transitions.filter(
    (each) => each.effect && !keep.includes(each.name) && effectsOf(each).length === 0,
  );
  if (unmeasured.length > 0)
    console.error(
      `No effect of ${quoted(unmeasured.map(({ name }) => name))} has ended yet, so the scenario's mock is used.`,
    );

  return ({ model, mocks, ...rest }) => {
    const values = new Map(model.places.map(({ id }) => [id, [] as unknown[]]));
    for (const place of places) {
      for (const [, old, at] of durable.tokensOf(place)) {
        const [id = '', value] =
          (model.migrations.has(place) ? migrated(model, [place, old, at, false]) : [place, old]) ?? [];
        values.get(id)?.push(at > takenAt ? after(at - takenAt, value) : value);
      }
    }
    for (const { place, value, delayMs } of partsGivenBack(model, durable, takenAt))
      values.get(place.id)?.push(after(delayMs, value));
    for (const { tickets } of model.transitions) if (tickets) values.set(tickets.place.id, []);
    const live = model.places
      .filter(({ name }) => !keep.includes(name))
      .map((place) => ({ place, values: values.get(place.id) ?? [] }));
    const measured = model.transitions.flatMap((transition) => {
      const own = mocks.find((mock) => (mock.transition as unknown) === transition.definition);
      return effectsOf(transition).length > 0 ? measuredMock(transition, effectsOf(transition), own) : (own ?? []);
    });
    const initial = [...live, ...model.initial.filter(({ place }) => keep.includes(place.name))];
    return { ...rest, model: { ...model, initial }, mocks: measured, invariants: [], promises: [], done: undefined };
  };
}

/** A simulation starts the running firings anew from their tokens, so each must first give back the parts that it holds. */
function partsGivenBack(model: Model, durable: DurableState, now: number): Placing[] {
  const functions = new UpdateFunctions(DEFAULT_LIMITS, { now });
  const puts: PartsPuts = { placings: [], fault: undefined };
  for (const [number, { transition: id, binding: stored, progress }] of durable.firings) {
    const transition = model.transitions.find((each) => each.id === id);
    if (!progress || !transition) continue;
    const tokenOf = (place: PlaceModel, token: number) =>
      new Token(token, place, durable.tokenOf(place.id, token)?.value ?? {}, 0, 'own');
    const { binding } = Firing.rebuilt(number, transition, stored, tokenOf);
    if (progress.stage === 'started') functions.notify(transition.uses, progress.held, binding, undefined, puts);
    functions.notify(transition.uses, progress.held, binding, { ok: false, error: INTERRUPTED }, puts);
  }
  return [...puts.placings, ...functions.sums.take()];
}

/**
 * A mock with the measured times and failure rates. Effects' results are not stored (S9), so its values come from the
 * scenario.
 */
function measuredMock({ definition }: TransitionModel, effects: readonly Effect[], own: Mock | undefined): Mock {
  const times = effects.flatMap((effect) => timesOf(effect).map((time) => ({ ...time, kind: effect.result })));
  return {
    transition: definition as never,
    results(binding) {
      const given = own?.results(binding) ?? [{ value: undefined }];
      const successes = given.some((each) => 'value' in each) ? given.filter((each) => 'value' in each) : given;
      const total = successes.reduce((sum, { weight = 1 }) => sum + weight, 0) || 1;
      return times.flatMap(({ kind, takes, weight }): MockResult<unknown>[] =>
        kind === 'ok'
          ? successes.map((each) => ({ ...each, takes, weight: (weight * (each.weight ?? 1)) / total }))
          : [{ error: 'A failure, as measured', kind: kind as 'threw', takes, weight }],
      );
    },
  };
}

/** The middle of each bucket, scaled so that the mean is the measured one. */
function timesOf({ counts, sumMs }: Histogram): { takes: number; weight: number }[] {
  const middles = counts.map((weight, i) => ({
    weight,
    takes: ((BOUNDS_MS[i - 1] ?? 0) + (BOUNDS_MS[i] ?? (BOUNDS_MS[i - 1] as number))) / 2,
  }));
  const scale = sumMs / middles.reduce((sum, { takes, weight }) => sum + takes * weight, 0);
  return middles.filter(({ weight }) => weight > 0).map(({ takes, weight }) => ({ takes: takes * scale, weight }));
}
