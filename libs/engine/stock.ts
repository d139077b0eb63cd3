import type { PlaceModel, Value } from '../net/model.js';
import { sameData } from '../net/tokens/plain.js';
import { Catalogue } from './catalogue.js';
import type { Token } from './token.js';

/** A place with more tokens than this will keep most of them for long. */
const BACKLOG = 4096;
const MAX_SHARED = 2048;
const NO_PROPERTIES = Object.freeze(Object.create(null));

/**
 * A string that is used as a property's name becomes, wherever it is held, V8's one flat copy of that text. So equal
 * strings are stored once, and one that was cut from a longer string lets go of that.
 */
function shareStrings(value: Value): void {
  for (const field in value) {
    const text = value[field];
    if (typeof text === 'string' && text.length <= MAX_SHARED) void NO_PROPERTIES[text];
  }
}

/** What removal leaves: the token's id, so that the rest are found by bisection and need no entry in a Map. */
type Hole = number;

export const isToken = (listed: Token | Hole | undefined): listed is Token => typeof listed === 'object';

/** The tokens that are present in one place, in order of arrival. */
export class Stock {
  size = 0;
  delayed = 0;
  locked = 0;
  private readonly tokens: (Token | Hole)[] = [];
  private readonly catalogues: Catalogue[] = [];
  private readonly identities: Catalogue | undefined;

  constructor(readonly place: PlaceModel) {
    const { identity } = place;
    this.identities = identity?.length ? this.catalogueBy(identity) : undefined;
  }

  /** All who ask for the same fields share one. */
  catalogueBy(fields: readonly string[]): Catalogue {
    const { key } = this.place;
    const ordered = [...new Set(fields)].sort().sort((a, b) => Number(a === key) - Number(b === key));
    const known = this.catalogues.find((each) => sameData(each.fields, ordered));
    if (known) return known;
    const catalogue = new Catalogue(ordered);
    for (const token of this.from(0)) catalogue.add(token);
    this.catalogues.push(catalogue);
    return catalogue;
  }

  /** Whether the place is unique and holds this token's like already (S6). */
  absorbs(value: Value): boolean {
    if (this.identities) return this.identities.like(value) !== undefined;
    return this.place.identity !== undefined && this.size > 0;
  }

  add(token: Token): void {
    this.tidy();
    token.position = this.tokens.push(token) - 1;
    if (++this.size > BACKLOG) shareStrings(token.value);
    for (const catalogue of this.catalogues) catalogue.add(token);
  }

  delete(token: Token): void {
    if (token.position === this.tokens.length - 1) this.tokens.pop();
    else this.tokens[token.position] = token.id;
    this.size--;
    for (const catalogue of this.catalogues) catalogue.delete(token);
  }

  get(id: number): Token | undefined {
    const token = this.tokens[this.positionOf(id)];
    return isToken(token) && token.id === id ? token : undefined;
  }

  /** The tokens from `id` on. The place must not gain one meanwhile. */
  *from(id: number): Generator<Token> {
    for (let position = this.positionOf(id); position < this.tokens.length; position++) {
      const token = this.tokens[position];
      if (isToken(token)) yield token;
    }
  }

  /** The tokens present now, with holes. It is one copy of an array, so a snapshot hardly stops the partition. */
  freeze(): readonly (Token | Hole)[] {
    return this.tokens.slice();
  }

  /** All its tokens, or about `most` of them drawn at random. */
  sample(most: number, random: () => number): Token[] {
    const { tokens } = this;
    const drawn =
      this.size <= most ? tokens : Array.from({ length: most }, () => tokens[Math.floor(random() * tokens.length)]);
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

  /** Closes the holes, once they are most. Not to be called during a pass over `from`. */
  tidy(): void {
    const { tokens } = this;
    if (tokens.length <= 2 * this.size + 64) return;
    let position = 0;
    for (const token of tokens) {
      if (!isToken(token)) continue;
      token.position = position;
      tokens[position++] = token;
    }
    tokens.length = position;
  }
}
