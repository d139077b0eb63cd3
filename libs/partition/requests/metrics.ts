import type { Links } from '../messaging/links.js';
import type { Memory } from '../messaging/memory.js';
import type { Moves } from '../moves/moves.js';
import type { Ownership } from '../routing/ownership.js';
import type { Checkpoints } from '../state/checkpoints.js';
import type { History } from '../state/history.js';
import type { Load } from '../state/load.js';
import type { Measures } from '../state/measures.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Answers } from './requests.js';

/** Gathers the figures behind `/metrics` and `petrimesh partitions list`. */
export class Metrics {
  constructor(
    private readonly ownership: Ownership,
    private readonly running: RunningFirings,
    private readonly load: Load,
    private readonly measures: Measures,
    private readonly links: Links,
    private readonly memory: Memory,
    private readonly moves: Moves,
    private readonly checkpoints: Checkpoints,
    private readonly history: History,
  ) {
    const restartLoad = () => {
      load.restart();
      ownership.onNextChange(restartLoad);
    };
    ownership.onNextChange(restartLoad);
  }

  reportLoad(keys: number | undefined): Answers['load'] {
    return {
      ...this.load.report((key) => this.ownership.holds(key), keys),
      running: this.running.all.length,
      memory: this.memory.use,
      move: this.moves.report(),
    };
  }

  reportMeasures(): Answers['measures'] {
    return {
      ...this.measures.report((transition) => this.running.countOf(transition)),
      lent: this.links.lent,
      outboxBytes: this.links.all.reduce((sum, link) => sum + link.outboxBytes, 0),
      memory: this.memory.use,
      disk: this.checkpoints.report(),
      ...(this.history.isOn && { historyEntries: this.history.count }),
    };
  }

  reportHistory(): Answers['history'] {
    return { isOn: this.history.isOn, linked: [...new Set(this.links.all.map(({ stored }) => stored.net))] };
  }
}
