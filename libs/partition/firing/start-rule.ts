/** The one rule for whether a transition may start a firing, whatever its tokens. The search and `why` both ask it. */
import type { TransitionModel } from '../../net/model.js';
import type { Parts } from '../parts.js';
import type { Hindrance } from '../requests/requests.js';

/** Bits, so that asking before every firing allocates nothing. */
enum Blocker {
  Paused = 1,
  Pressure = 2,
  Memory = 4,
  Concurrency = 8,
  RunningEffects = 16,
  Probation = 32,
  Incident = 64,
  Moving = 128,
  NotBegun = 256,
  Unrouted = 512,
}

/** With one of these, a binding that the search finds does not count as enabled. */
const HALTING = Blocker.Incident | Blocker.Moving | Blocker.Unrouted;

export class StartRule {
  constructor(private readonly parts: Parts) {}

  readonly allows = (transition: TransitionModel): boolean => this.blockersOf(transition) === 0;

  isHalted(transition: TransitionModel): boolean {
    return (this.blockersOf(transition) & HALTING) !== 0;
  }

  /** `key` is the binding's, if it is known. */
  explain(transition: TransitionModel, key: unknown): Hindrance[] {
    const { pauses, moves, pressure, firings, borrower, memory } = this.parts;
    let blockers = this.blockersOf(transition);
    if (key !== undefined && pauses.stops(transition, key)) blockers |= Blocker.Paused;
    if (key !== undefined && !moves.holds(key)) blockers |= Blocker.Moving;
    const place = pressure.fullPlaceOf(transition)?.name;
    const borrowing = borrower.claimsOf(transition);
    const running = `${firings.runningOf(transition)} running${borrowing > 0 ? ` and ${borrowing} borrowing` : ''}`;
    const hindrances: Record<Blocker, Hindrance> = {
      [Blocker.Paused]: { is: 'pause', text: 'It is paused. Resume it.' },
      [Blocker.Pressure]: place
        ? {
            is: 'full',
            text: `It puts to '${place}', which is at its capacity here or in a partition that it feeds.`,
            place,
          }
        : { is: 'congestion', text: 'A partition that it puts to is down or far behind.' },
      [Blocker.Memory]: { is: 'full', text: memory.explanation },
      [Blocker.Concurrency]: { is: 'concurrency', text: `It has ${running} here, which is its concurrency.` },
      [Blocker.RunningEffects]: { is: 'concurrency', text: 'The limit runningEffects is reached.' },
      [Blocker.Probation]: {
        is: 'concurrency',
        text: 'The worker has crashed repeatedly, and first reruns the interrupted firings one at a time to find the cause.',
      },
      [Blocker.Incident]: { is: 'incident', text: 'An incident has stopped it. Release that.' },
      [Blocker.Moving]: { is: 'move', text: 'Its key is moving between partitions.' },
      [Blocker.NotBegun]: { is: 'start', text: 'The net begins once all its partitions are up.' },
      [Blocker.Unrouted]: { is: 'start', text: 'It uses a net that is not deployed.' },
    };
    return Object.entries(hindrances).flatMap(([bit, hindrance]) => (blockers & Number(bit) ? hindrance : []));
  }

  private blockersOf(transition: TransitionModel): number {
    const { engine, borrower, firings, pressure, pauses, memory, reruns } = this.parts;
    const { incidents, doors, directory, moves, founding } = this.parts;
    const { effect } = transition;
    let blockers = 0;
    if (pauses.any && pauses.stops(transition)) blockers |= Blocker.Paused;
    if (pressure.holds(transition)) blockers |= Blocker.Pressure;
    if (memory.holds(transition)) blockers |= Blocker.Memory;
    if (effect) {
      const started = firings.runningOf(transition) + borrower.claimsOf(transition);
      if (started >= (effect.concurrency ?? Infinity)) blockers |= Blocker.Concurrency;
      if (firings.running.length >= engine.limits.runningEffects) blockers |= Blocker.RunningEffects;
      if (reruns.onProbation) blockers |= Blocker.Probation;
    }
    if (incidents.halts(transition)) blockers |= Blocker.Incident;
    if (!directory.member || (directory.changing && !transition.key && !moves.holds(null))) blockers |= Blocker.Moving;
    if (founding.phase !== 'begun') blockers |= Blocker.NotBegun;
    if (doors.unrouted.size > 0 && doors.unrouted.has(transition)) blockers |= Blocker.Unrouted;
    return blockers;
  }
}
