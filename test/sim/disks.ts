/** The simulated workers' local disks: real SQLite stores that outlive a process, and are sometimes lost, damaged or full. */
import { temporaryStore } from '../../libs/backends/sqlite/sqlite-ordered-store.js';
import { checkDiskArcs } from '../../libs/net/compile/disk-rules.js';
import { PetrimeshError } from '../../libs/net/errors.js';
import { CopyDamaged } from '../../libs/partition/stored/manifest.js';

/** Puts some places on disk, as far as the net's arcs allow that. Returns their names. */
export function putOnDisk(model, random) {
  for (const place of model.places.filter(({ archive, external }) => !archive && !external)) {
    place.disk = random.chance(0.7);
    try {
      for (const transition of model.transitions) checkDiskArcs(transition);
    } catch {
      place.disk = false;
    }
  }
  return model.places.flatMap(({ disk, name }) => (disk ? name : []));
}

export class Disks {
  /** The chance that a call fails. */
  faults = 0;
  private readonly files = [];

  constructor(
    private readonly random,
    private readonly count,
  ) {}

  readonly open = (worker, partition, process) => {
    const name = `${worker}/${partition}`;
    const file = this.files.find((each) => each.name === name && !each.user?.alive) ?? {
      name,
      store: temporaryStore(),
    };
    if (!this.files.includes(file)) this.files.push(file);
    else if (this.random.chance(0.3)) {
      this.count('lost local copy');
      file.store.erase();
    } else this.count('reopened local copy');
    file.user = process;
    const { store } = file;
    const overrides = {
      close(discard) {
        if (discard) store.erase();
        file.user = undefined;
      },
      scan: (...args) => {
        if (!this.random.chance(this.faults / 10)) return store.scan(...args);
        this.count('damaged local copy');
        store.erase();
        throw new CopyDamaged('The simulated copy is damaged.');
      },
      transact: (write) =>
        store.transact(() => {
          write();
          if (!this.random.chance(this.faults)) return;
          this.count('full local disk');
          throw new PetrimeshError('full', 'The simulated disk is full.');
        }),
    };
    return new Proxy(store, { get: (_, name) => overrides[name] ?? store[name]?.bind?.(store) ?? store[name] });
  };

  close() {
    for (const { store } of this.files) store.close(true);
  }
}
