import type { Value } from '../../net/model.js';
import { sizeOf } from '../../net/plain.js';
import { checkCompatible } from '../stored/compatibility.js';
import { Image } from '../stored/image.js';
import type { Structure } from '../stored/structure.js';
import { Archiver, readArchive } from './archive.js';
import { applyTo, replaySnapshot } from './journal.js';
import { Patience } from './patience.js';
import type { Clock, Store, Stream } from './ports.js';
import { Reader, Writer } from './writer.js';

const BATCH_BYTES = 256 * 1024;

type Streams = Record<keyof Store, Stream>;

/**
 * Copies a partition that nobody owns into an empty store, whose records may be of another size. The snapshot becomes
 * the start of the log. It refuses first if the code with this structure could not run the copy.
 */
export async function copyStore(from: Streams, to: Streams, structure: Structure, writerId: string, clock: Clock) {
  const image = new Image();
  const batches: Uint8Array[] = [];
  const keep = (batch: Uint8Array, where: string) => {
    applyTo(image, batch, where);
    batches.push(batch);
  };
  const { covered } = await replaySnapshot(from.snapshots, await from.snapshots.latest('end'), keep);
  await new Reader(from.log, covered).readThrough(await from.log.last(), keep);
  checkCompatible(image, structure);

  const log = new Writer(to.log, writerId, 0);
  for (const batch of joined(batches)) {
    if (!(await log.append('batch', batch))) throw new Error(`${to.log.name} has another writer`);
  }
  // Its flushes are awaited below, and fail there.
  const archiver = new Archiver(to.archive, writerId, new Patience(clock), (task) => void task.catch(() => {}));
  for (const place of image.archived.keys()) {
    let [first, bytes, values] = [0, 0, [] as Value[]];
    const store = async () => {
      if (values.length > 0) archiver.add({ place, first, values });
      [first, bytes, values] = [first + values.length, 0, []];
      await archiver.flush();
    };
    for await (const { value } of readArchive(from.archive, place)) {
      values.push(value);
      bytes += sizeOf(value);
      if (bytes >= BATCH_BYTES) await store();
    }
    await store();
  }
}

/** Or each small batch would cost a sync. */
function* joined(batches: readonly Uint8Array[]): Generator<Uint8Array> {
  for (let [from, to, bytes] = [0, 0, 0]; to < batches.length; ) {
    bytes += (batches[to++] as Uint8Array).length;
    if (bytes < BATCH_BYTES && to < batches.length) continue;
    yield Buffer.concat(batches.slice(from, to));
    [from, bytes] = [to, 0];
  }
}
