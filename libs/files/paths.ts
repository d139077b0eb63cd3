/** Compares paths by the files that they lead to, whatever their spelling and through links. */
import { type BigIntStats, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Neither file need exist yet. */
export function isSameFile(one: string, other: string): boolean {
  const [a, b] = [one, other].map(statsOf);
  return a && b ? a.dev === b.dev && a.ino === b.ino : realPathOf(one) === realPathOf(other);
}

/** Whether `file` is `path` itself, or lies at any depth in the folder `path`. */
export function isWithin(file: string, path: string): boolean {
  for (let at = realPathOf(file); !isSameFile(at, path); at = dirname(at)) if (at === dirname(at)) return false;
  return true;
}

/** Such as a terminal or /dev/null, where writing replaces nothing. */
export function isPipeOrDevice(path: string): boolean {
  const stats = statsOf(path);
  return stats !== undefined && !stats.isFile() && !stats.isDirectory();
}

function statsOf(path: string): BigIntStats | undefined {
  try {
    return statSync(path, { bigint: true });
  } catch {
    return undefined;
  }
}

/** Of a path that does not exist, the part that does is resolved. */
function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path === dirname(path) ? path : join(realPathOf(dirname(path)), basename(path));
  }
}
