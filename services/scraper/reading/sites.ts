/** A set of sites, kept as one sorted text with a line for each. That takes about a quarter of the memory of a `Set`. */
export class Sites {
  constructor(readonly lines: string) {}

  static of(sites: Iterable<string>): Sites {
    return new Sites([...sites].sort().join('\n'));
  }

  get isEmpty(): boolean {
    return this.lines === '';
  }

  has(site: string): boolean {
    const { lines } = this;
    for (let from = 0, to = lines.length; from < to; ) {
      const start = lines.lastIndexOf('\n', (from + to) >> 1) + 1;
      const end = lines.indexOf('\n', start);
      const line = lines.slice(start, end < 0 ? undefined : end);
      if (line === site) return true;
      if (site < line) to = start - 1;
      else from = start + line.length + 1;
    }
    return false;
  }

  *[Symbol.iterator](): Generator<string> {
    for (const [site] of this.lines.matchAll(/.+/g)) yield site;
  }
}
