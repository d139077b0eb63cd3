/**
 * A small file beside the store that records how far each stream has got. SQLite takes a damaged write-ahead log for
 * one that ends early, and silently opens at an earlier state. Comparing the store with these marks reveals that.
 *
 * The file is written after each commit and never synced. So it may be behind the store, which is harmless, and is
 * never ahead.
 *
 * Little-endian: a CRC-32 of the rest, a version (u32), the partition's id (8 B), and each stream's last record (f64).
 * 0.1.0 left the file empty.
 */
import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from 'node:fs';
import { crc32 } from 'node:zlib';

export const TABLES = ['log', 'snapshots', 'archive'] as const;
export type Table = (typeof TABLES)[number];
export type Heads = Readonly<Record<Table, number>>;

const VERSION = 1;
const HEADS_AT = 16;
const BYTES = HEADS_AT + 8 * TABLES.length;

/** Undefined if the file is missing, damaged or of another version. */
export function readHighWaterMarks(path: string): { id: string; heads: Heads } | undefined {
  const bytes = existsSync(path) ? readFileSync(path) : Buffer.alloc(0);
  if (bytes.length !== BYTES || bytes.readUInt32LE(0) !== crc32(bytes.subarray(4)) || bytes.readUInt32LE(4) !== VERSION)
    return undefined;
  const heads = Object.fromEntries(TABLES.map((table, i) => [table, bytes.readDoubleLE(HEADS_AT + 8 * i)])) as Heads;
  return { id: bytes.toString('hex', 8, HEADS_AT), heads };
}

export class HighWaterMarks {
  private readonly bytes = Buffer.alloc(BYTES);
  private descriptor: number | undefined;

  constructor(path: string, id: string, heads: Heads) {
    this.descriptor = openSync(path, constants.O_WRONLY | constants.O_CREAT);
    this.bytes.writeUInt32LE(VERSION, 4);
    this.bytes.write(id, 8, 'hex');
    for (const [i, table] of TABLES.entries()) this.bytes.writeDoubleLE(heads[table], HEADS_AT + 8 * i);
    this.write();
  }

  reached(table: Table, sequence: number): void {
    this.bytes.writeDoubleLE(sequence, HEADS_AT + 8 * TABLES.indexOf(table));
    this.write();
  }

  close(): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor);
    this.descriptor = undefined;
  }

  private write(): void {
    this.bytes.writeUInt32LE(crc32(this.bytes.subarray(4)), 0);
    writeSync(this.descriptor as number, this.bytes, 0, BYTES, 0);
  }
}
