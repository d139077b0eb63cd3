import type { Streams } from '../../runtime/storage/stream.js';
import { MemoryBackend } from '../memory/memory-backend.js';
import { openSqliteStore, type SqliteStore } from './sqlite-store.js';

/**
 * One partition in one SQLite file. The file is locked against every other process, so there are no peers and no
 * standbys, and the routing table follows from the file's id. Only the streams need to be stored; the rest is kept in memory.
 */
export class SqliteBackend extends MemoryBackend {
  static open(folder: string): SqliteBackend {
    return new SqliteBackend(openSqliteStore(folder));
  }

  private constructor(private readonly store: SqliteStore) {
    super({ newId: () => store.id, fixed: true });
  }

  override close(): void {
    this.store.close();
  }

  protected override newStreams(): Streams {
    return this.store;
  }
}
