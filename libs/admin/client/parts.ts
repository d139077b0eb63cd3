/** Joins what the partitions say of their parts' use. */
import { fullest, type PartUse } from '../../partition/requests/part-use.js';

export interface PartsView {
  readonly parts: readonly PartUse[];
  readonly missing: readonly string[];
}

export function joinParts(answers: readonly (readonly PartUse[])[]): PartUse[] {
  const byName = new Map<string, PartUse>();
  for (const part of answers.flat()) {
    const { count = 0, keys = [] } = byName.get(part.name) ?? {};
    byName.set(part.name, { ...part, count: count + part.count, keys: fullest([...keys, ...part.keys]) });
  }
  return [...byName.values()];
}
