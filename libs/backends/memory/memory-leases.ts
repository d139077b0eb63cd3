import type { Leases, StoredLease } from '../../runtime/backend.js';

export class MemoryLeases implements Leases {
  private readonly leases = new Map<string, { readonly value: StoredLease; readonly revision: number }>();
  private readonly connected = new Set<string>();

  async read(partition: string) {
    return this.leases.get(partition) ?? { value: undefined, revision: 0 };
  }

  async swap(partition: string, value: StoredLease, revision: number): Promise<number | undefined> {
    if (revision !== (this.leases.get(partition)?.revision ?? 0)) return undefined;
    this.leases.set(partition, { value, revision: revision + 1 });
    return revision + 1;
  }

  connect(holder: string): () => void {
    this.connected.add(holder);
    return () => this.connected.delete(holder);
  }

  async isConnected(holder: string): Promise<boolean> {
    return this.connected.has(holder);
  }
}
