/** What a backup holds. It names no partition, so it can be restored on any number of them. This is a stored format. */

import { keyOfFields } from '../../engine/join-key.js';
import { nameInId } from '../../net/compile/compile.js';
import { PetrimeshError } from '../../net/errors.js';
import type { Value } from '../../net/model.js';
import { sizeOf } from '../../net/tokens/plain.js';
import type { EffectError } from '../../net/transition-types.js';
import { receiptOf } from '../../partition/state/receipts.js';
import { decode } from '../../partition/stored/codec.js';
import type { DurableState } from '../../partition/stored/durable-state.js';
import type {
  Progress,
  StoredBinding,
  StoredIncident,
  StoredInitial,
  StoredPauses,
  StoredReceipt,
} from '../../partition/stored/facts.js';
import { isOfClaim } from '../../partition/stored/facts.js';
import { type Batch, HISTORY } from '../../partition/stored/history.js';
import { RECEIPTS } from '../../partition/stored/manifest.js';
import { ifAny } from '../../partition/stored/origin.js';
import { damaged, FIRST_FORMAT, LATEST_FORMAT } from '../../partition/stored/records.js';
import type { PlaceStructure, Structure } from '../../partition/stored/structure.js';
import { changeOf } from '../../partition/upgrade/compatibility.js';
import { payloadsOf } from '../../runtime/storage/archive-reader.js';
import { merged } from '../merged.js';
import type { Cut } from './cut.js';

const CHUNK_BYTES = 256 * 1024;

/** A token that a firing or an incident has locked. `id` is how that firing or incident refers to it. */
export type LockedToken = readonly [place: string, id: number, value: Value, at: number, origin?: string];

export interface Header {
  readonly is: 'header';
  readonly format: number;
  readonly takenAt: number;
  readonly structure: Structure;
  readonly fired: readonly (readonly [transition: string, count: number])[];
  /** How many tokens have been put to each archive. */
  readonly archived: readonly (readonly [place: string, count: number])[];
  readonly pauses: StoredPauses;
  /** Other nets that this one has exchanged tokens with. The backup does not cover them. */
  readonly linked: readonly string[];
  readonly initial?: StoredInitial | undefined;
}

export type Item =
  | Header
  | {
      readonly is: 'tokens';
      readonly place: string;
      readonly tokens: readonly (readonly [Value, at: number, origin?: string])[];
    }
  | {
      readonly is: 'firing';
      readonly id: string;
      readonly transition: string;
      readonly binding: StoredBinding;
      readonly held: readonly LockedToken[];
      readonly stopping?: EffectError;
      readonly progress?: Progress;
    }
  | { readonly is: 'incident'; readonly incident: StoredIncident; readonly held: readonly LockedToken[] }
  | { readonly is: 'receipts'; readonly receipts: readonly StoredReceipt[] }
  | { readonly is: 'archive'; readonly place: string; readonly values: readonly Value[] }
  | { readonly is: 'end' };

/** Throws if the cut cannot be backed up, so that the caller learns of it before the first item is written. */
export function headerOf({ durables }: Cut, takenAt: number): Header {
  // Removed partitions go first, since their code may be old and later entries override earlier ones.
  const all = durables.map(({ durable }) => durable).sort((a, b) => Number(b.move.gone) - Number(a.move.gone));
  const structures = all.flatMap(({ structure }) => structure ?? []);
  if (!structures[0] || all.some(({ phase, move }) => phase !== 'begun' && !move.gone))
    throw new PetrimeshError('unavailable', 'The net has not begun. Start all its workers.');
  if (all.some(({ unfinishedMigrations }) => unfinishedMigrations.length > 0))
    throw new PetrimeshError('moving', 'Tokens on disk are being migrated. Try again once that is done.');
  const { net } = structures[0];
  const totals = (of: 'fired' | 'archived') => {
    const sums = new Map<string, number>();
    for (const [id, count] of all.flatMap((durable) => [...durable[of]])) sums.set(id, (sums.get(id) ?? 0) + count);
    return [...sums];
  };
  // During a rolling upgrade the partitions' structures differ. A transition with running firings, or a place with
  // tokens, is described as the partitions that hold those know it.
  const withFirings = all.flatMap(({ structure, firings }) => {
    const running = new Set(Array.from(firings.values(), ({ transition }) => transition));
    return structure?.transitions.filter(({ id }) => running.has(id)) ?? [];
  });
  const transitions = lastById([...structures.flatMap((each) => each.transitions), ...withFirings]);
  const withTokens = all.flatMap(
    (durable) =>
      durable.structure?.places.filter(
        ({ id }) => durable.countOf(id) || (durable.archived.get(id) && !durable.move.gone),
      ) ?? [],
  );
  const places = lastById([...structures.flatMap((each) => each.places), ...withTokens]);
  if (
    withFirings.some(({ id, shape }) => transitions.find((each) => each.id === id)?.shape !== shape) ||
    withTokens.some((place) => changeOf(place, places.find(({ id }) => id === place.id) as PlaceStructure))
  )
    throw new PetrimeshError('moving', 'The workers run different code. Finish the upgrade first.');
  return {
    is: 'header',
    // An older release would take the history for an archive of the net's.
    format: all.some(({ archived }) => archived.has(HISTORY)) ? LATEST_FORMAT : FIRST_FORMAT,
    takenAt,
    structure: { net, places, transitions },
    initial: all.findLast(({ initial }) => initial)?.initial,
    fired: totals('fired'),
    archived: totals('archived'),
    pauses: all.map(({ pauses }) => pauses).reduce((a, b) => (b.version > a.version ? b : a)),
    linked: [...new Set(all.flatMap(({ links }) => Array.from(links.values(), (link) => link.net)))].filter(
      (name) => name !== net,
    ),
  };
}

export async function* itemsOf(cut: Cut, header: Header, withArchives: boolean): AsyncGenerator<Item> {
  const { structure } = header;
  yield header;
  const own = structure.places.filter(({ external }) => !external);
  const locked = new Map(cut.durables.map(({ durable }) => [durable, new Set<number>()]));
  for (const { source, durable } of cut.durables) {
    for (const item of firingsAndIncidentsOf(durable, source.id, structure)) {
      // A firing that has another net's token is undone, since that token is not this net's to restore.
      if (item.is === 'firing' && item.held.some(([place]) => !own.some(({ id }) => id === place))) continue;
      for (const [, id] of item.held) locked.get(durable)?.add(id);
      yield item;
    }
    for await (const receipts of chunks(receiptsOf(durable, header.takenAt))) yield { is: 'receipts', receipts };
  }
  for (const [place, value, at] of cut.inTransit) {
    if (structure.places.some(({ id }) => id === place)) continue;
    const message = `A token was on its way to '${nameInId(place)}', which the code no longer has. Release it to migrate it.`;
    const strays = [[place, 0, value, at]] as const;
    yield { is: 'incident', incident: { id: 0, transition: null, message, at, tokens: [], strays }, held: [] };
  }
  for (const place of own) {
    for await (const tokens of chunks(tokensOf(cut, place, locked))) yield { is: 'tokens', place: place.id, tokens };
    for (const { source, durable } of withArchives ? cut.durables : [])
      for await (const values of chunks(archived(source, durable, place.id)))
        yield { is: 'archive', place: place.id, values };
  }
  // In order of time, since one partition will have them all.
  const histories = (withArchives ? cut.durables : []).map(({ source, durable }) => archived(source, durable, HISTORY));
  for await (const values of chunks(merged(histories, (batch) => (batch as unknown as Batch).at)))
    yield { is: 'archive', place: HISTORY, values };
  yield { is: 'end' };
}

function* receiptsOf(durable: DurableState, now: number): Generator<StoredReceipt> {
  for (const [, value, until] of durable.writtenTokensOf(RECEIPTS)) if (until > now) yield receiptOf(value);
  for (const [receipt] of durable.receipts.values()) if (receipt.until > now && !isOfClaim(receipt)) yield receipt;
}

function* firingsAndIncidentsOf(
  durable: DurableState,
  partition: string,
  { transitions }: Structure,
): Generator<Extract<Item, { held: unknown }>> {
  const held = (place: string, id: number): LockedToken[] => {
    const token = durable.tokenOf(place, id);
    return token ? [[place, id, token.value, token.at, ...ifAny(token.origin)]] : [];
  };
  for (const [number, { transition, binding, stopping, progress, id = `${partition}-${number}` }] of durable.firings) {
    const arcs = transitions.find((each) => each.id === transition)?.arcs ?? [];
    const taken = arcs.flatMap(([kind, place], slot) =>
      kind === 'take' ? ([binding[slot]].flat() as number[]).flatMap((id) => held(place, id)) : [],
    );
    yield {
      is: 'firing',
      id,
      transition,
      binding,
      held: taken,
      ...(stopping && { stopping }),
      ...(progress && { progress }),
    };
  }
  for (const incident of durable.incidents.values())
    yield { is: 'incident', incident, held: incident.tokens.flatMap(([place, id]) => held(place, id)) };
}

/** Tokens in transit are saved as if they had arrived, so in a unique place their duplicates are dropped (S6). */
function* tokensOf(
  { durables, inTransit }: Cut,
  place: PlaceStructure,
  locked: ReadonlyMap<DurableState, ReadonlySet<number>>,
) {
  const arriving = new Map<unknown, readonly [Value, number, string?]>();
  for (const [i, [id, value, at, , origin]] of inTransit.entries()) {
    const identity = id === place.id && place.identity ? keyOfFields(value, place.identity) : i;
    if (id === place.id && !arriving.has(identity)) arriving.set(identity, [value, at, ...ifAny(origin)]);
  }
  for (const { durable } of durables) {
    for (const [id, value, at, origin] of durable.tokensOf(place.id)) {
      if (place.identity && arriving.size > 0) arriving.delete(keyOfFields(value, place.identity));
      if (!locked.get(durable)?.has(id)) yield [value, at, ...ifAny(origin)] as const;
    }
  }
  yield* arriving.values();
}

/** An archive's values as of the cut. Its stream may have more by now, or lack the latest, which the log then has. */
async function* archived(
  { streams }: Cut['durables'][number]['source'],
  durable: DurableState,
  place: string,
): AsyncGenerator<Value> {
  const count = durable.archived.get(place) ?? 0;
  const logged = durable.archivings.filter((each) => each.place === place);
  const stored = logged[0]?.first ?? count;
  let next = 0;
  for await (const payload of count > 0 ? payloadsOf(streams.archive, place, 1) : []) {
    const first = payload.count - payload.values.length;
    // A gap before a payload with `storedAt` means that older ones have expired. Any other gap is a loss.
    if (first > next && payload.storedAt === undefined) break;
    yield* payload.values.slice(0, Math.max(0, count - first));
    next = payload.count;
    if (next >= count) return;
  }
  if (next < stored) throw damaged(`${streams.archive.name} has lost ${stored - next} token(s)`);
  for (const { first, values } of logged) yield* decode<Value[]>(values).slice(Math.max(0, next - first));
}

async function* chunks<T>(items: Iterable<T> | AsyncIterable<T>): AsyncGenerator<T[]> {
  let chunk: T[] = [];
  let bytes = 0;
  for await (const item of items) {
    chunk.push(item);
    bytes += sizeOf(item);
    if (bytes < CHUNK_BYTES) continue;
    yield chunk;
    chunk = [];
    bytes = 0;
  }
  if (chunk.length > 0) yield chunk;
}

function lastById<T extends { readonly id: string }>(all: readonly T[]): T[] {
  return [...new Map(all.map((each) => [each.id, each])).values()];
}
