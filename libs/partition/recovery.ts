/** Fills a new owner's parts from the stored state. The order of the steps matters, and each says why. */

import { forEach, type Sliced } from '../engine/slices.js';
import { refuse } from '../net/errors.js';
import type { PartitionOptions, Parts } from './parts.js';
import type { Replica } from './replica.js';
import { isKeyed, keyOf } from './routing/directory.js';
import { Migrator } from './startup/migrator.js';
import type { DurableState } from './stored/durable-state.js';
import { type AnyFact, Fact, isOfClaim, type StoredReceipt } from './stored/facts.js';
import { ifAny } from './stored/origin.js';
import { structureOf } from './stored/structure.js';

/** It takes everything out of the replica's stored state, so that the heap never holds that twice. */
export function* recover(parts: Parts, options: PartitionOptions, replica: Replica): Sliced<void> {
  const { durable } = replica;
  const { model, ledger, directory, links, importRouting, incidents, dispatch, arrivals, moves, bootstrap } = parts;
  // First, since later facts number places and transitions as this one lists them.
  const epoch = [Fact.Epoch, parts.ownerEpoch, structureOf(model)] as const;
  ledger.record(epoch);
  yield* leaveDisk(parts, durable, epoch);
  bootstrap.followFormat(options.table);
  // Links and routes come before any token, since a migration or a failed firing may send some to a peer.
  links.restore(durable);
  importRouting.resume();
  for (const known of options.imports ?? []) if (!directory.imported.has(known.net)) importRouting.learn(known);
  const migrator = new Migrator(model, ledger, directory, incidents, dispatch, arrivals, durable);
  yield* replica.lockHeld();
  for (const token of replica.borrowed) arrivals.borrowed.add(token);
  yield* suspendArriving(parts);
  // Before their holders are restored, so that those find the converted tokens.
  yield* migrator.migrateHeld();
  yield* restoreHolders(parts, durable);
  moves.resume();
  yield* migrator.migrateRest();
  parts.diskMigrations.begin(durable);
  // A standby's searches may have found tokens lacking, with nobody to tell.
  parts.loans.reset();
  yield* bootstrap.resume(durable.initial);
  parts.memory.recovered();
  durable.clear();
}

/** A place that has left the disk has all its tokens logged again, since its table goes. */
function* leaveDisk({ model, engine, ledger }: Parts, durable: DurableState, epoch: AnyFact): Sliced<void> {
  for (const place of model.places.filter(({ id, disk }) => !disk && durable.disk.tableOf(id))) {
    // The second fact makes the place anew, empty.
    for (const fact of [[Fact.Migrated, place.id] as const, epoch]) ledger.record(fact);
    yield* forEach(engine.marking.tokensFrom(place, 0), ({ id, value, at, origin }) =>
      ledger.record([Fact.Put, place.index, id, value, at, ...ifAny(origin)]),
    );
  }
}

/** Hides the tokens of keys that have not all arrived. */
function* suspendArriving({ model, engine: { marking }, ownership, suspended }: Parts): Sliced<void> {
  for (const place of ownership.awaitedDonors.size > 0 ? model.places.filter(isKeyed) : []) {
    yield* forEach(marking.stock(place).from(0), (token) => {
      const isFree = token.tenure === 'own' && token.state !== 'locked';
      const donor = isFree ? ownership.awaitedFor(keyOf(place, token.value)) : undefined;
      if (donor === undefined) return;
      marking.lock(token);
      suspended.unlock(token, donor);
    });
  }
}

/** Restores the firings and incidents, whose tokens are locked already. */
function* restoreHolders(parts: Parts, durable: DurableState): Sliced<void> {
  const { directory, completions, interrupted, incidents } = parts;
  completions.restoreCounts(durable.fired);
  const restored = yield* interrupted.restore(durable);
  incidents.restore(durable);
  yield* restoreReceipts(parts, durable);
  const stranded = restored.find(({ transition }) => directory.unrouted.has(transition));
  if (stranded) {
    refuse(
      `Transition '${stranded.transition.name}' has running firings, and now uses a net that is not deployed. Deploy it first.`,
    );
  }
  interrupted.resume();
}

function* restoreReceipts(
  { engine, directory, ownership, receipts, claims }: Parts,
  durable: DurableState,
): Sliced<void> {
  // No fact says that a receipt has been sent to its key's new owner, so the layout decides whether it is still needed.
  const isNeeded = ({ key, until }: StoredReceipt) =>
    until > engine.now && (ownership.giving || directory.own.ownerOf(key).id === directory.self.id);
  yield* forEach(durable.receipts.values(), ([receipt]) => {
    durable.receipts.delete(receipt.key);
    if (isOfClaim(receipt)) claims.remember(receipt);
    else if (isNeeded(receipt)) receipts.restore(receipt);
  });
}
