/** A graph with coloured nodes and labelled edges, and its automorphisms: the renamings of its nodes that leave it as it is. */
import { mix } from '../../partition/stored/hash.js';

export class LabelledGraph {
  readonly colours: number[] = [];
  /** Triples: from, label, to. */
  readonly edges: number[] = [];
  /** Counts the edges that have been looked at. */
  work = 0;
  private readonly nodes = new Map<unknown, number>();
  private readonly words = new Map<string, number>();
  private edgeCounts: Map<string, number> | undefined;

  /** The thing's node, which is made on first use. */
  node(thing: unknown, colour: string): number {
    if (!this.nodes.has(thing)) this.nodes.set(thing, this.colours.push(this.numberOf(colour)) - 1);
    return this.nodes.get(thing)!;
  }

  link(from: number, label: string, to: number): void {
    this.edges.push(from, this.numberOf(label), to);
  }

  /**
   * Colour refinement: recolours each node by its neighbours' colours, until that tells no more nodes apart. Colours are
   * hashes of structure alone, so nodes that an automorphism exchanges end with equal ones. `fixed` first gets its own.
   */
  refined(before: ArrayLike<number>, fixed?: number): Int32Array {
    const { edges } = this;
    let colours = Int32Array.from(before);
    if (fixed !== undefined) colours[fixed] = mix(colours[fixed]! + 0x5bd1e995);
    for (let kinds = 0; ; ) {
      const next = colours.map((colour) => mix(colour + 1));
      for (let at = 0; at < edges.length; at += 3) {
        const [from, label, to] = [edges[at]!, edges[at + 1]!, edges[at + 2]!];
        next[from]! += mix(colours[to]! ^ Math.imul(label, 0x9e3779b1));
        next[to]! += mix(colours[from]! + Math.imul(label, 0x85ebca6b));
      }
      this.work += edges.length / 3 + next.length;
      colours = next;
      const found = new Set(colours).size;
      if (found <= kinds) return colours;
      kinds = found;
    }
  }

  /**
   * An automorphism that gives each node of the first colouring a node of the same colour in the second, or undefined. It
   * guesses without going back, so it may miss one. What it returns has been checked edge by edge.
   */
  automorphism(first: Int32Array, second: Int32Array, mayGoOn: () => boolean): Int32Array | undefined {
    for (let [from, to] = [first, second]; mayGoOn(); ) {
      // Nodes that have one colour in both are tried as staying where they are.
      const images = Int32Array.from(from.keys());
      const moved = images.filter((node) => from[node] !== to[node]);
      const open = new Map<number, number[]>();
      for (const node of moved) open.set(to[node]!, [...(open.get(to[node]!) ?? []), node]);
      if (moved.some((node) => !open.has(from[node]!))) return undefined;
      const unsure = moved.find((node) => open.get(from[node]!)!.length > 1);
      if (unsure !== undefined) {
        [from, to] = [this.refined(from, unsure), this.refined(to, open.get(from[unsure]!)![0])];
        continue;
      }
      for (const node of moved) images[node] = open.get(from[node]!)![0]!;
      return this.isAutomorphism(images) ? images : undefined;
    }
    return undefined;
  }

  isAutomorphism(images: Int32Array): boolean {
    const { edges, colours } = this;
    if (new Set(images).size < images.length || images.some((image, node) => colours[image] !== colours[node]))
      return false;
    const countsUnder = (image: (node: number) => number) => {
      const counts = new Map<string, number>();
      for (let at = 0; at < edges.length; at += 3) {
        const name = `${image(edges[at]!)} ${edges[at + 1]} ${image(edges[at + 2]!)}`;
        counts.set(name, (counts.get(name) ?? 0) + 1);
      }
      this.work += 10 * edges.length;
      return counts;
    };
    this.edgeCounts ??= countsUnder((node) => node);
    return [...countsUnder((node) => images[node]!)].every(([name, count]) => this.edgeCounts!.get(name) === count);
  }

  private numberOf(word: string): number {
    if (!this.words.has(word)) this.words.set(word, this.words.size + 1);
    return this.words.get(word)!;
  }
}
