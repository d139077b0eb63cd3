import type { PlaceModel, Value } from '../net/model.js';
import { keyOfFields } from './join-key.js';
import type { Token } from './token.js';

/** The tokens that are present in one place, in order of arrival. */
export class Stock {
  size = 0;
  delayed = 0;
  locked = 0;
  // Removal leaves a hole that keeps its id, so a token is found by bisection and needs no entry in a Map.
  private readonly tokens: (Token | undefined)[] = [];
  private readonly ids: number[] = [];
  private readonly identities = new Set<unknown>();

  constructor(readonly place: PlaceModel) {}

  /** Whether the place is unique and holds this token's like already (S6). */
  absorbs(value: Value): boolean {
    const { identity } = this.place;
    return identity !== undefined && this.identities.has(keyOfFields(value, identity));
  }

  add(token: Token): void {
    if (this.ids.length > 2 * this.size + 64) this.closeHoles();
    token.position = this.ids.length;
    this.tokens.push(token);
    this.ids.push(token.id);
    this.size++;
    if (this.place.identity) this.identities.add(keyOfFields(token.value, this.place.identity));
  }

  delete(token: Token): void {
    this.tokens[token.position] = undefined;
    this.size--;
    if (this.place.identity) this.identities.delete(keyOfFields(token.value, this.place.identity));
  }

  get(id: number): Token | undefined {
    const token = this.tokens[this.positionOf(id)];
    return token?.id === id ? token : undefined;
  }

  /** The tokens from `id` on. The place must not gain one meanwhile. */
  *from(id: number): Generator<Token> {
    for (let position = this.positionOf(id); position < this.tokens.length; position++) {
      const token = this.tokens[position];
      if (token) yield token;
    }
  }

  /** The tokens present now, with holes. It is one copy of an array, so a snapshot hardly stops the partition. */
  freeze(): readonly (Token | undefined)[] {
    return this.tokens.slice();
  }

  /** All its tokens, or about `most` of them drawn at random. */
  sample(most: number, random: () => number): Token[] {
    const { tokens } = this;
    const drawn =
      this.size <= most ? tokens : Array.from({ length: most }, () => tokens[Math.floor(random() * tokens.length)]);
    return drawn.filter((token) => token !== undefined);
  }

  private positionOf(id: number): number {
    let low = 0;
    let high = this.ids.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.ids[middle]! < id) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private closeHoles(): void {
    const { tokens, ids } = this;
    let position = 0;
    for (const token of tokens) {
      if (token === undefined) continue;
      token.position = position;
      ids[position] = token.id;
      tokens[position++] = token;
    }
    tokens.length = ids.length = position;
  }
}
