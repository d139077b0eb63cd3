import { finish } from '../../engine/slices.js';
import type { Model } from '../../net/model.js';
import { encode } from '../../partition/stored/codec.js';
import { DurableState } from '../../partition/stored/durable-state.js';
import { Fact } from '../../partition/stored/facts.js';
import { isHistory } from '../../partition/stored/history.js';
import { isInUse, NO_MANIFEST } from '../../partition/stored/manifest.js';
import { checkUpgrade } from '../../partition/upgrade/survey.js';
import type { Clock } from '../clock.js';
import type { LocalCopy } from '../disk/local-copy.js';
import { copyTables, PieceWriter, readPieces } from '../disk/pieces.js';
import { Retrier } from '../retrier.js';
import { Archiver } from './archive.js';
import { payloadsOf } from './archive-reader.js';
import { applyBatch, replay } from './replay.js';
import type { Streams } from './stream.js';
import { Writer } from './writer.js';

const BATCH_BYTES = 256 * 1024;

/**
 * Copies a partition that nobody owns into an empty store, whose records may be of another size. The snapshot becomes
 * the start of the log. It refuses first if this code could not run the copy, which it finds out with
 * the help of the empty `copy`.
 */
export async function copyStore(
  from: Streams,
  to: Streams,
  model: Model,
  writerId: string,
  clock: Clock,
  copy: LocalCopy,
) {
  const durable = new DurableState();
  const batches: Uint8Array[] = [];
  const keep = (batch: Uint8Array, where: string) => {
    finish(applyBatch(durable, batch, where));
    batches.push(batch);
  };
  await replay(from, keep);
  await copyTables(durable, from.snapshots, copy);
  finish(checkUpgrade(durable, model, { colours: 'changed' }));

  const { manifest } = durable.disk;
  const pieces = new PieceWriter(new Writer(to.snapshots, writerId, 0, durable.format));
  for await (const [piece] of readPieces(from.snapshots, manifest.segments)) await pieces.appendAlone(piece);
  // The same manifest, but for where its pieces are now.
  if (isInUse(manifest))
    batches.push(encode([[Fact.Disk, { ...manifest, segments: pieces.segments, dropped: NO_MANIFEST.dropped }]]));

  const log = new Writer(to.log, writerId, 0, durable.format);
  for (const batch of joined(batches)) {
    if (!(await log.append('batch', batch))) throw new Error(`${to.log.name} has another writer`);
  }
  // Its flushes are awaited below, and fail there.
  const archiver = new Archiver(
    to.archive,
    writerId,
    new Retrier(clock),
    (task) => void task.catch(() => {}),
    isHistory,
  );
  for (const place of durable.archived.keys()) {
    let copied = 0;
    for await (const { count, values, storedAt } of payloadsOf(from.archive, place, 1)) {
      const first = count - values.length;
      if (first > copied && storedAt !== undefined) await archiver.skip(place, first);
      if (values.length > 0) archiver.add({ place, first, count: values.length, values: encode(values) });
      if (archiver.bytes >= BATCH_BYTES) await archiver.flush();
      copied = count;
    }
    await archiver.flush();
  }
}

/** Joins small batches, since each append costs a sync. */
function* joined(batches: readonly Uint8Array[]): Generator<Uint8Array> {
  let from = 0;
  let bytes = 0;
  for (let to = 0; to < batches.length; ) {
    bytes += (batches[to++] as Uint8Array).length;
    if (bytes < BATCH_BYTES && to < batches.length) continue;
    yield Buffer.concat(batches.slice(from, to));
    from = to;
    bytes = 0;
  }
}
