/** Fills a new owner's parts from the stored state. The order of the steps matters, and each says why. */

import { forEach, type Sliced } from '../engine/slices.js';
import { Token } from '../engine/token.js';
import { refuse } from '../net/errors.js';
import type { PartitionOptions, Parts } from './parts.js';
import { isOfClaim } from './requests/claims.js';
import { isKeyed, keyOf } from './routing/directory.js';
import { Migrator } from './startup/migrator.js';
import type { DurableState } from './stored/durable-state.js';
import { Fact, type StoredReceipt } from './stored/facts.js';
import { structureOf } from './stored/structure.js';

/** It takes everything out of `durable`, so that the heap never holds the state twice. */
export function* recover(parts: Parts, options: PartitionOptions, durable: DurableState): Sliced<void> {
  const { model, ledger, directory, links, importRouting, incidents, dispatch, arrivals, moves, bootstrap } = parts;
  // First, since later facts number places and transitions as this one lists them.
  ledger.record([Fact.Epoch, parts.ownerEpoch, structureOf(model)]);
  bootstrap.followFormat(options.table);
  // Links and routes come before any token, since a migration or a failed firing may send some to a peer.
  links.restore(durable);
  importRouting.resume();
  for (const known of options.imports ?? []) if (!directory.imported.has(known.net)) importRouting.learn(known);
  const migrator = new Migrator(model, ledger, directory, incidents, dispatch, arrivals, durable);
  yield* restoreTokens(parts, durable);
  // Before their holders are restored, so that those find the converted tokens.
  yield* migrator.migrateHeld();
  yield* restoreHolders(parts, durable);
  moves.resume();
  yield* migrator.migrateRest();
  yield* bootstrap.resume(durable.initial);
  parts.memory.recovered();
  durable.clear();
}

/** They are all locked at first, so that no search sees one that a firing or an incident holds. */
function* restoreTokens({ model, engine, ownership, arrivals }: Parts, durable: DurableState): Sliced<void> {
  for (const place of model.places) {
    yield* forEach(durable.takeTokensOf(place.id), ([id, value, at]) => {
      const token = new Token(id, place, value, at, ownership.ownsStored(place, value) ? 'own' : 'borrowed');
      if (token.tenure === 'borrowed') arrivals.borrowed.add(token);
      engine.marking.add(token);
    });
  }
}

/** Restores the firings and incidents, and unlocks the tokens that none of them holds. */
function* restoreHolders(parts: Parts, durable: DurableState): Sliced<void> {
  const { model, engine, directory, ownership, firings, interrupted, incidents, suspended } = parts;
  firings.restoreCounts(durable.fired);
  const restored = yield* interrupted.restore(durable);
  const locked = new Set([...restored.flatMap((firing) => firing.taken), ...incidents.restore(durable)]);
  for (const place of model.places) {
    yield* forEach(engine.marking.stock(place).from(0), (token) => {
      if (locked.has(token)) return;
      const donor =
        token.tenure === 'own' && isKeyed(place) ? ownership.awaitedFor(keyOf(place, token.value)) : undefined;
      engine.marking.unlock(token, donor === undefined);
      if (donor !== undefined) suspended.add(token, donor);
    });
  }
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
  yield* forEach(durable.receipts.values(), (receipt) => {
    durable.receipts.delete(receipt.key);
    if (isOfClaim(receipt)) claims.remember(receipt);
    else if (isNeeded(receipt)) receipts.restore(receipt);
  });
}
