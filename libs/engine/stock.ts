import type { PlaceModel, Value } from '../net/model.js';
import { sameData } from '../net/tokens/plain.js';
import { FieldIndex } from './field-index.js';
import { type Token, WRITTEN } from './token.js';

/** A place with more tokens than this will keep most of them for long, so it pays to share their strings. */
const BACKLOG = 4096;
const MAX_SHARED_LENGTH = 2048;
const NO_PROPERTIES = Object.freeze(Object.create(null));

/**
 * Saves memory by making V8 intern the token's strings, which it does to any string that is used as a property name.
 * Equal strings are then stored once, and a slice of a longer string no longer keeps that one alive.
 */
function shareStrings(value: Value): void {
  for (const field in value) {
    const text = value[field];
    if (typeof text === 'string' && text.length <= MAX_SHARED_LENGTH) void NO_PROPERTIES[text];
  }
}

/** What a removed token leaves in the list: its id. The list so stays sorted by id, and can be searched without a Map. */
type Hole = number;

export const isToken = (listed: Token | Hole | undefined): listed is Token => typeof listed === 'object';

/**
 * The tokens of one place that a partition has in memory, whatever their state. It also keeps the place's field indexes up
 * to date.
 */
export class Stock {
  /** These three count the tokens on disk too. */
  size = 0;
  delayed = 0;
  locked = 0;
  /** In order of arrival: all the tokens, but for those that have been written to disk. `listed` counts them. */
  private readonly tokens: (Token | Hole)[] = [];
  private listed = 0;
  /** By id, in the order in which they were written or loaded. */
  private readonly written = new Map<number, Token>();
  private readonly fieldIndexes: FieldIndex[] = [];
  private readonly identities: FieldIndex | undefined;

  constructor(readonly place: PlaceModel) {
    const { identity } = place;
    this.identities = identity?.length ? this.indexOn(identity) : undefined;
  }

  get residents(): number {
    return this.listed + this.written.size;
  }

  /** The index on these fields, made on first use and then shared. */
  indexOn(fields: readonly string[]): FieldIndex {
    const { key } = this.place;
    // The place's key goes last: many tokens share it, and an index is smallest if its most selective field is first.
    const ordered = [...new Set(fields)].sort().sort((a, b) => Number(a === key) - Number(b === key));
    const known = this.fieldIndexes.find((each) => sameData(each.fields, ordered));
    if (known) return known;
    const fieldIndex = new FieldIndex(ordered);
    for (const token of this.allResident()) fieldIndex.add(token);
    this.fieldIndexes.push(fieldIndex);
    return fieldIndex;
  }

  /** Whether the place is unique and has a token of this identity in memory, so that a new one would be dropped (S6). */
  absorbs(value: Value): boolean {
    if (this.identities) return this.identities.findEqual(value) !== undefined;
    return this.place.identity !== undefined && this.size > 0;
  }

  add(token: Token): void {
    this.tidy();
    token.position = this.tokens.push(token) - 1;
    this.size++;
    if (++this.listed > BACKLOG) shareStrings(token.value);
    for (const fieldIndex of this.fieldIndexes) fieldIndex.add(token);
  }

  delete(token: Token): void {
    this.size--;
    if (token.position === WRITTEN) {
      this.unload(token);
      return;
    }
    if (token.position === this.tokens.length - 1) this.tokens.pop();
    else this.tokens[token.position] = token.id;
    this.listed--;
    for (const fieldIndex of this.fieldIndexes) fieldIndex.delete(token);
  }

  load(token: Token): void {
    token.position = WRITTEN;
    this.written.set(token.id, token);
    for (const fieldIndex of this.fieldIndexes) fieldIndex.add(token);
  }

  unload(token: Token): void {
    this.written.delete(token.id);
    for (const fieldIndex of this.fieldIndexes) fieldIndex.delete(token);
  }

  /** The tokens up to this id have been written to disk. Returns the memory that they are estimated to take. */
  markWritten(through: number): number {
    let bytes = 0;
    for (const token of this.tokens.splice(0, this.positionOf(through + 1)).filter(isToken)) {
      token.position = WRITTEN;
      this.written.set(token.id, token);
      this.listed--;
      bytes += token.bytes;
    }
    for (const [position, token] of this.tokens.entries()) if (isToken(token)) token.position = position;
    return bytes;
  }

  /** Up to `most` written tokens. One that the caller does not unload goes to the back. */
  *longestResident(most: number): Generator<Token> {
    let left = Math.min(most, this.written.size);
    for (const token of this.written.values()) {
      if (left-- === 0) return;
      yield token;
      if (this.written.delete(token.id)) this.written.set(token.id, token);
    }
  }

  *allResident(): Generator<Token> {
    yield* this.written.values();
    yield* this.from(0);
  }

  /** If it is in memory. */
  get(id: number): Token | undefined {
    const token = this.written.get(id) ?? this.tokens[this.positionOf(id)];
    return isToken(token) && token.id === id ? token : undefined;
  }

  /** The unwritten tokens from `id` on. Add none during the iteration, since `add` may compact the list. */
  *from(id: number): Generator<Token> {
    for (let position = this.positionOf(id); position < this.tokens.length; position++) {
      const token = this.tokens[position];
      if (isToken(token)) yield token;
    }
  }

  /** A copy of the list, holes included. Copying one array is quick, so a snapshot hardly stops the partition. */
  freeze(): readonly (Token | Hole)[] {
    return this.tokens.slice();
  }

  /** All its unwritten tokens, or about `max` of them drawn at random. */
  sample(max: number, random: () => number): Token[] {
    const { tokens } = this;
    const drawn =
      this.listed <= max ? tokens : Array.from({ length: max }, () => tokens[Math.floor(random() * tokens.length)]);
    return drawn.filter(isToken);
  }

  private positionOf(id: number): number {
    let low = 0;
    let high = this.tokens.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      const listed = this.tokens[middle]!;
      if ((isToken(listed) ? listed.id : listed) < id) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Removes the holes, once they outnumber the tokens. Not to be called during an iteration of `from`. */
  tidy(): void {
    const { tokens } = this;
    if (tokens.length <= 2 * this.listed + 64) return;
    let position = 0;
    for (const token of tokens) {
      if (!isToken(token)) continue;
      token.position = position;
      tokens[position++] = token;
    }
    tokens.length = position;
  }
}
