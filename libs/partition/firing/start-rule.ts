/** The one rule for whether a firing may start, given that its tokens are there. The search and `why` both ask it. */

import type { Engine } from '../../engine/engine.js';
import type { Query } from '../../engine/search/query.js';
import type { TransitionModel } from '../../net/model.js';
import type { Loans } from '../loans/loans.js';
import type { Memory } from '../messaging/memory.js';
import type { Pressure } from '../messaging/pressure.js';
import type { Directory } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import type { Checkpoints } from '../state/checkpoints.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Pauses } from './pauses.js';
import type { Reruns } from './reruns.js';

export interface Hindrance {
  readonly is: 'pause' | 'full' | 'congestion' | 'concurrency' | 'incident' | 'move' | 'start';
  readonly text: string;
  readonly place?: string | undefined;
}

/** Bits, so that asking before every firing allocates nothing. */
enum Blocker {
  Paused = 1,
  Pressure = 2,
  Memory = 4,
  Concurrency = 8,
  RunningEffects = 16,
  Isolating = 32,
  Incident = 64,
  Moving = 128,
  NotBegun = 256,
  Unrouted = 512,
}

/** With one of these, a binding that the search finds does not count as enabled. */
const HALTING = Blocker.Incident | Blocker.Moving | Blocker.Unrouted;

export class StartRule {
  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly running: RunningFirings,
    private readonly incidents: Incidents,
    private readonly pauses: Pauses,
    private readonly pressure: Pressure,
    private readonly memory: Memory,
    private readonly reruns: Reruns,
    private readonly loans: Loans,
    private readonly checkpoints: Checkpoints,
  ) {}

  /** The part of the rule that is the same for every key. It is asked before the search. */
  readonly allows = (transition: TransitionModel): boolean => this.blockersOf(transition) === 0;

  /** The part that depends on the key. It is asked of each binding that is found, so it needs no pass over the others. */
  allowsKeyOf(query: Query): boolean {
    const key = this.directory.changing || this.pauses.any ? query.key : undefined;
    return key === undefined || key === null || this.blockersOfKey(query.transition, key) === 0;
  }

  isHalted(transition: TransitionModel): boolean {
    return (this.blockersOf(transition) & HALTING) !== 0;
  }

  /** `key` is the binding's, if it is known. */
  explain(transition: TransitionModel, key: unknown): Hindrance[] {
    const { pressure, loans, memory } = this;
    const blockers = this.blockersOf(transition) | (key === undefined ? 0 : this.blockersOfKey(transition, key));
    const place = pressure.fullPlaceOf(transition)?.name;
    const borrowing = loans.attemptsOf(transition);
    const running = `${this.running.countOf(transition)} running${borrowing > 0 ? ` and ${borrowing} borrowing` : ''}`;
    const hindrances: Record<Blocker, Hindrance> = {
      [Blocker.Paused]: { is: 'pause', text: 'It is paused. Resume it.' },
      [Blocker.Pressure]: place
        ? {
            is: 'full',
            text: `It puts to '${place}', which is at its capacity here or in a partition that it feeds.`,
            place,
          }
        : { is: 'congestion', text: 'A partition that it puts to is down or far behind.' },
      [Blocker.Memory]: { is: 'full', text: memory.explain(transition) },
      [Blocker.Concurrency]: { is: 'concurrency', text: `It has ${running} here, which is its concurrency.` },
      [Blocker.RunningEffects]: { is: 'concurrency', text: 'The limit runningEffects is reached.' },
      [Blocker.Isolating]: {
        is: 'concurrency',
        text: 'The worker has crashed repeatedly, and first reruns the interrupted firings one at a time to find the cause.',
      },
      [Blocker.Incident]: { is: 'incident', text: 'An incident has stopped it. Release that.' },
      [Blocker.Moving]: { is: 'move', text: 'Its key is moving between partitions.' },
      [Blocker.NotBegun]: { is: 'start', text: 'The net begins once all its partitions are up.' },
      [Blocker.Unrouted]: { is: 'start', text: 'It uses a net that is not deployed.' },
    };
    const blocking = Object.entries(hindrances).flatMap(([bit, hindrance]) =>
      blockers & Number(bit) ? hindrance : [],
    );
    return [...blocking, ...this.diskHindrances(transition)];
  }

  /** These end a step before the rule is asked. */
  private diskHindrances(transition: TransitionModel): Hindrance[] {
    const { checkpoints, engine } = this;
    const left = [...checkpoints.migrating.values()].reduce((sum, { count }) => sum + count, 0);
    const hindrances: [boolean | undefined, Hindrance][] = [
      [left > 0, { is: 'start', text: `The partition first migrates ${left} more token(s) on disk.` }],
      [
        checkpoints.areBehind,
        { is: 'congestion', text: "The worker's local disk is full, or behind with its writes." },
      ],
      [
        engine.pager?.holds(transition),
        { is: 'start', text: 'Tokens that might have to go first are still being read from disk.' },
      ],
    ];
    return hindrances.flatMap(([holds, hindrance]) => (holds ? hindrance : []));
  }

  private blockersOfKey(transition: TransitionModel, key: unknown): number {
    return (this.pauses.stops(transition, key) ? Blocker.Paused : 0) | (this.ownership.holds(key) ? 0 : Blocker.Moving);
  }

  private blockersOf(transition: TransitionModel): number {
    const { engine, ledger, directory, ownership, running, incidents, pauses, pressure, memory, reruns, loans } = this;
    // Another try is held back by what would hold the first back.
    const own = transition.resumes ?? transition;
    const { effect } = own;
    let blockers = 0;
    if (pauses.any && pauses.stops(transition)) blockers |= Blocker.Paused;
    if (pressure.holds(transition) && !(memory.refusesMail && pressure.holdsByPeersAlone(transition)))
      blockers |= Blocker.Pressure;
    if (memory.holds(transition)) blockers |= Blocker.Memory;
    if (effect) {
      const started = running.countOf(own) + loans.attemptsOf(transition);
      if (started >= (effect.concurrency ?? Infinity)) blockers |= Blocker.Concurrency;
      if (own === transition && running.all.length >= engine.limits.runningEffects) blockers |= Blocker.RunningEffects;
      if (reruns.isolating) blockers |= Blocker.Isolating;
    }
    if (incidents.halts(transition)) blockers |= Blocker.Incident;
    if (!directory.member || (directory.changing && !transition.key && !ownership.holds(null)))
      blockers |= Blocker.Moving;
    if (ledger.phase !== 'begun') blockers |= Blocker.NotBegun;
    if (directory.unrouted.size > 0 && directory.unrouted.has(transition)) blockers |= Blocker.Unrouted;
    return blockers;
  }
}
