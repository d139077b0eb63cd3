import type { Source, Value } from '../net/model.js';
import { type Bound, valueAt } from './join-key.js';
import { Table } from './table.js';
import type { Token } from './token.js';

/** The tokens that have given values in all the indexed fields. A single one needs no Set. */
export type Found = Token | Set<Token>;

type Level = Table<Found | Level>;

/**
 * Finds a place's tokens, whatever their state, by the values of some fields. It is a trie with a level for each field,
 * but it branches only where two tokens agree so far. So a token usually costs one Map entry, and no composite key has
 * to be built.
 */
export class FieldIndex {
  private readonly root: Level = new Table();
  private readonly ownFields: readonly Source[];

  /** It is smallest if the field that tells most tokens apart comes first. */
  constructor(readonly fields: readonly string[]) {
    this.ownFields = fields.map((field) => ({ slot: 0, field }));
  }

  get empty(): boolean {
    return this.root.size === 0;
  }

  /** The tokens that equal `value` in the indexed fields. */
  findEqual(value: Value): Found | undefined {
    return this.findJoined(this.ownFields, [value]);
  }

  /** The tokens that join a partial binding. `sources` say where in it the value for each indexed field is. */
  findJoined(sources: readonly Source[], bound: Bound): Found | undefined {
    const { fields } = this;
    let node = this.root.get(valueAt(sources[0]!, bound));
    let depth = 1;
    while (node instanceof Table) node = node.get(valueAt(sources[depth++]!, bound));
    if (node === undefined || node instanceof Set) return node;
    for (; depth < fields.length; depth++)
      if (node.value[fields[depth]!] !== valueAt(sources[depth]!, bound)) return undefined;
    return node;
  }

  add(token: Token, level = this.root, depth = 0): void {
    const key = token.value[this.fields[depth]!];
    const node = level.get(key);
    if (node === undefined) level.add(key, token);
    else if (node instanceof Set) node.add(token);
    else if (node instanceof Table) this.add(token, node, depth + 1);
    else if (depth + 1 === this.fields.length) level.replace(key, new Set([node, token]));
    else {
      const next: Level = new Table();
      level.replace(key, next);
      this.add(node, next, depth + 1);
      this.add(token, next, depth + 1);
    }
  }

  delete(token: Token, level = this.root, depth = 0): void {
    const key = token.value[this.fields[depth]!];
    const node = level.get(key);
    if (node instanceof Set) node.delete(token);
    else if (node instanceof Table) this.delete(token, node, depth + 1);
    if (node === token || (node as Set<Token> | Level).size === 0) level.delete(key);
  }
}
