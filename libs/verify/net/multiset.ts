/** Some atoms by number, in rising order, with the count of each. */
export class Multiset {
  ids = new Int32Array(64);
  counts = new Int32Array(64);
  size = 0;

  /** Empties it, and makes room for so many atoms. */
  clear(room: number): void {
    this.size = 0;
    if (room <= this.ids.length) return;
    this.ids = new Int32Array(2 * room);
    this.counts = new Int32Array(2 * room);
  }

  push(id: number, count: number): void {
    this.ids[this.size] = id;
    this.counts[this.size++] = count;
  }

  /** Replaces each atom by its image. The order is lost until `sort`. */
  map(images: Int32Array): void {
    for (let i = 0; i < this.size; i++) this.ids[i] = images[this.ids[i]!]!;
  }

  sort(): void {
    const { ids, counts } = this;
    for (let i = 1; i < this.size; i++) {
      const id = ids[i]!;
      const count = counts[i]!;
      let at = i;
      for (; at > 0 && ids[at - 1]! > id; at--) {
        ids[at] = ids[at - 1]!;
        counts[at] = counts[at - 1]!;
      }
      ids[at] = id;
      counts[at] = count;
    }
  }

  copy(): Multiset {
    const copy = Object.create(Multiset.prototype) as Multiset;
    return Object.assign(copy, {
      ids: this.ids.slice(0, this.size),
      counts: this.counts.slice(0, this.size),
      size: this.size,
    });
  }

  /** Equal exactly for equal multisets that are sorted. */
  get text(): string {
    return `${this.ids.subarray(0, this.size).join()} ${this.counts.subarray(0, this.size).join()}`;
  }
}
