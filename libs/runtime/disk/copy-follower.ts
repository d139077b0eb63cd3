import type { Replica } from '../../partition/replica.js';
import { cacheBytesOf } from '../../partition/state/checkpoints.js';
import type { DurableState } from '../../partition/stored/durable-state.js';
import type { Manifest } from '../../partition/stored/manifest.js';
import { steadyTime } from '../clock.js';
import type { Environment } from '../environment.js';
import type { Retrier } from '../retrier.js';
import type { Slicer } from '../slicer.js';
import type { Stream } from '../storage/stream.js';
import type { LocalCopy } from './local-copy.js';
import { catchUp } from './pieces.js';

/** A replica cannot go on from here, and the state must be read again. */
export class Outdated extends Error {}

/** Keeps a local copy up with the manifests that another owner logs. */
export class CopyFollower {
  /** Since when the copy cannot be written, by the steady clock. */
  failingSince = Infinity;
  /** The manifest that the copy has caught up with. */
  private adopted: Manifest | undefined;
  private costAtSave = 0;

  constructor(
    private readonly environment: Environment,
    private readonly copy: LocalCopy,
    private readonly snapshots: Stream,
    private readonly retrier: Retrier,
    private readonly slicer: Slicer,
  ) {}

  /** For when the state is read anew. */
  reset(): void {
    this.adopted = undefined;
    this.costAtSave = 0;
  }

  /** Brings the copy up to the state's manifest. Returns whether it had to be rebuilt, which may have taken long. */
  async adopt({ disk: { manifest, generation } }: DurableState, replica: Replica | undefined): Promise<boolean> {
    const { copy, environment } = this;
    if (manifest === this.adopted || manifest.tables.length === 0) return false;
    const now = environment.clock.now();
    const isFirst = this.adopted === undefined;
    let misfit: string | undefined;
    await this.write(async () => {
      misfit = copy.misfit(manifest, generation, now);
    });
    if (misfit && replica && !isFirst) throw new Outdated();
    if (misfit) await this.write(async () => copy.erase());
    const isRebuilt = !replica && isFirst && copy.applied[0] === 0 && manifest.segments.length > 0;
    const count = manifest.tables.reduce((sum, table) => sum + table.count, 0);
    if (isRebuilt)
      environment.log.info(
        {},
        `Copying ${count} token(s) from the store to ${copy.store.name}, since ${misfit ?? 'it is empty'}`,
      );
    // First, since the pieces remove rows that a restart would need to bring an older progress up to date.
    if (replica) await this.saveProgress(replica);
    await catchUp(copy, this.snapshots, manifest, now, this.write);
    replica?.adopt(copy);
    this.adopted = manifest;
    return isRebuilt;
  }

  /** For when the replica has searched. Much searching is saved, and so are ranges that would fill the memory. */
  async searched(replica: Replica): Promise<void> {
    const { cost = 0, unsavedBytes = 0 } = replica.engine.pager ?? {};
    if (Math.max(unsavedBytes, cost - this.costAtSave) > cacheBytesOf(this.environment.limits) / 4)
      await this.saveProgress(replica);
  }

  private async saveProgress(replica: Replica): Promise<void> {
    const { generation, tables } = replica.durable.disk.manifest;
    if (!replica.engine.pager || tables.length === 0) return;
    await this.slicer.run(replica.lockHeld());
    await replica.saveProgress((update) => this.write(() => this.copy.saveProgress(update, generation)));
    this.costAtSave = replica.engine.pager.cost;
  }

  private readonly write = async (change: () => Promise<void>): Promise<void> => {
    await this.retrier.retry(change, () => {
      this.failingSince = Math.min(this.failingSince, steadyTime(this.retrier.clock));
    });
    this.failingSince = Infinity;
    await this.slicer.pauseIfDue();
  };
}
