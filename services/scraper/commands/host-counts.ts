/** Counts pages by host. A host is known by a 64-bit hash, and only the leading ones by name, so a million take 40 MB. */

export interface HostCount {
  readonly name: string;
  readonly pages: number;
  readonly failed: number;
  /** 1 for the first host that was counted. */
  readonly order: number;
}

/** The numbers in a slot of the table. A slot is free while its order is 0. */
const [HIGH, LOW, ORDER, PAGES, FAILED, SLOT] = [0, 1, 2, 3, 4, 5];
const MAX_LOAD = 0.75;

export class HostCounts {
  size = 0;
  /** Most failures first, and then most pages. Counts only grow, so a host can join these only when it is counted. */
  leading: HostCount[] = [];
  private table = new Uint32Array(1024 * SLOT);

  constructor(private readonly shown: number) {}

  add(name: string, hasFailed: boolean): void {
    if (this.size >= (this.table.length / SLOT) * MAX_LOAD) this.grow();
    const high = hashOf(name, 0x01000193);
    const low = hashOf(name, 0x5bd1e995);
    const slot = this.slotFor(high, low);
    const order = slot[ORDER] || ++this.size;
    const host = { name, order, pages: (slot[PAGES] ?? 0) + 1, failed: (slot[FAILED] ?? 0) + Number(hasFailed) };
    slot.set([high, low, order, host.pages, host.failed]);
    const last = this.leading[this.shown - 1];
    if (last && byRank(host, last) > 0) return;
    this.leading = [...this.leading.filter((each) => each.order !== order), host].sort(byRank).slice(0, this.shown);
  }

  private slotFor(high: number, low: number): Uint32Array {
    const { table } = this;
    let at = (low % (table.length / SLOT)) * SLOT;
    while (table[at + ORDER] && (table[at + HIGH] !== high || table[at + LOW] !== low)) at = (at + SLOT) % table.length;
    return table.subarray(at, at + SLOT);
  }

  private grow(): void {
    const old = this.table;
    this.table = new Uint32Array(old.length * 2);
    for (let at = 0; at < old.length; at += SLOT)
      if (old[at + ORDER]) this.slotFor(old[at + HIGH] ?? 0, old[at + LOW] ?? 0).set(old.subarray(at, at + SLOT));
  }
}

function byRank(a: HostCount, b: HostCount): number {
  return b.failed - a.failed || b.pages - a.pages || a.order - b.order;
}

function hashOf(text: string, multiplier: number): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) {
    hash = Math.imul(hash ^ text.charCodeAt(i), multiplier);
    hash ^= hash >>> 15;
  }
  return hash >>> 0;
}
