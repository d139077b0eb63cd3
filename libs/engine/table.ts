/** Above this size keys are really deleted: most entries are long-lived, and rebuilding the Map would take too long. */
const LARGE = 65_536;
const SPARE = 16;

/**
 * A Map for short-lived entries. When V8 rehashes a Map it links the old storage to the new, so a Map with constant
 * deletions keeps every value that it ever had from being collected young. This one sets a deleted key's value to
 * undefined instead, and starts a new Map when most values are undefined.
 */
export class Table<V extends object> {
  size = 0;
  private map = new Map<unknown, V | undefined>();
  private lastDeleted: unknown = undefined;

  get(key: unknown): V | undefined {
    return this.map.get(key);
  }

  /** For a key that it does not have. */
  add(key: unknown, value: V): void {
    this.size++;
    this.map.set(key, value);
  }

  /** For a key that it has. */
  replace(key: unknown, value: V): void {
    this.map.set(key, value);
  }

  /** For a key that it has. */
  delete(key: unknown): void {
    const large = --this.size > LARGE;
    // Deletion lags by one key: the last one often comes straight back, and would then take a second slot.
    if (large && this.map.get(this.lastDeleted) === undefined) this.map.delete(this.lastDeleted);
    this.lastDeleted = key;
    this.map.set(key, undefined);
    if (!large && this.map.size > 2 * this.size + SPARE) this.map = new Map(this.entries());
  }

  entries(): [unknown, V][] {
    const entries: [unknown, V][] = [];
    this.map.forEach((value, key) => {
      if (value) entries.push([key, value]);
    });
    return entries;
  }
}
