/** A backup as bytes: a magic string, then each item as a length and a checksummed record. The command gzips it. */
import { PetrimeshError } from '../../net/errors.js';
import { decode, encode } from '../../partition/stored/codec.js';
import { frame, unframe, unknownKind } from '../../partition/stored/records.js';
import type { Item } from './items.js';

const MAGIC = Buffer.from('petrimesh backup\n');
const NO_WRITER = '0'.repeat(16);
/** A firing with all its tokens is the largest item. */
const MAX_ITEM_BYTES = 2 ** 30;

const KINDS: Readonly<Record<Item['is'], true>> = {
  header: true,
  tokens: true,
  firing: true,
  incident: true,
  receipts: true,
  archive: true,
  end: true,
};

export async function* toBytes(items: AsyncIterable<Item>): AsyncGenerator<Uint8Array> {
  yield MAGIC;
  let mark = 0;
  for await (const item of items) {
    const record = frame(NO_WRITER, { last: true, part: 0, mark: mark++, payload: encode(item) });
    const length = Buffer.alloc(4);
    length.writeUInt32LE(record.length);
    yield Buffer.concat([length, record]);
  }
}

/** Ends without an error only if the backup is whole. */
export async function* fromBytes(bytes: AsyncIterable<Uint8Array>, name: string): AsyncGenerator<Item> {
  const badBackup = (what: string) => new PetrimeshError('input', `${name} ${what}. Use another backup.`);
  let pieces: Uint8Array[] = [];
  let size = 0;
  let wanted = MAGIC.length;
  let stage = 'magic';
  let count = 0;
  for await (const piece of bytes) {
    pieces.push(piece);
    size += piece.length;
    while (size >= wanted) {
      const all =
        pieces.length === 1
          ? Buffer.from((pieces[0] as Buffer).buffer, pieces[0]?.byteOffset, size)
          : Buffer.concat(pieces);
      const taken = all.subarray(0, wanted);
      pieces = [all.subarray(wanted)];
      size = size - wanted;
      if (stage === 'magic' && !taken.equals(MAGIC)) throw badBackup('is not a backup of a net');
      if (stage === 'record') {
        const { mark, payload } = unframe(taken, `Item ${count + 1} of ${name}`);
        if (mark !== count++) throw badBackup('lacks a part');
        const item = decode<Item>(payload);
        if (!Object.hasOwn(KINDS, item.is)) throw unknownKind(name, 'an item', item.is);
        yield item;
        if (item.is === 'end') return;
      }
      wanted = stage === 'length' ? taken.readUInt32LE() : 4;
      stage = stage === 'length' ? 'record' : 'length';
      if (wanted > MAX_ITEM_BYTES) throw badBackup('is damaged');
    }
  }
  throw badBackup(stage === 'magic' ? 'is not a backup of a net' : 'is cut short');
}
