/** What can be wrong with one state. */
import { quoted } from '../../net/checks.js';
import { MarkingChecker } from '../../net/scenarios/marking-checker.js';
import { type Flaw, incidentIn } from '../../net/scenarios/trace.js';
import { Restart } from '../search/space.js';
import type { IncidentAtom, OwedAtom } from './atoms.js';
import type { NetSpace } from './net-space.js';
import { Reads } from './view.js';

export class StateChecker {
  /** What the invariants, and `done`, have read so far. */
  readonly reads = { invariants: new Reads(), done: new Reads() };
  private readonly checker: MarkingChecker;

  constructor(private readonly space: NetSpace) {
    this.checker = new MarkingChecker(space.scenario, space.view);
  }

  /** Returns whether the loaded state is a proper end. */
  check(found: (flaw: Flaw) => void): boolean {
    const { state, scenario, hasEnds } = this.space;
    for (const [i, message] of this.whyBroken().entries())
      if (message) found({ kind: 'invariant', name: scenario.invariants[i]![0], message });
    for (const incident of state.incidents) found(flawOf(incident));
    // An incident counts as an end here. It is reported already, and should not be reported as an endless run too.
    if (state.incidents.length > 0) return true;
    if (this.hasWork()) return false;
    const waiting = this.waitingForPart();
    const hasTimers = this.someStep((step) => !this.space.isAdded(step));
    // Without a `done`, the net is taken to run as a service, whose timers do fire.
    if (hasTimers && (waiting || !hasEnds)) return false;
    const stuck = this.space.fullPlace && 'work that it holds back is left';
    const why = waiting ? `'${waiting}' waits for a part for ever (S20)` : (this.whyNotDone() ?? stuck);
    if (why) found({ kind: 'deadlock', name: 'deadlock', message: `${this.whyStopped(hasTimers)}, and ${why}.` });
    for (const owed of state.owed)
      found({ kind: 'invariant', name: owed.promise.name, message: broken(owed, 'the net has stopped') });
    return !why;
  }

  /** Whether a run that goes on until the net is finished stops here (S13). */
  isAtRest(): boolean {
    return !this.hasWork() && !this.waitingForPart();
  }

  /** A net that seems at rest is still running while a token is delayed, which an untimed state does not show. */
  mayHaveDelayedWork(): boolean {
    const { state, options } = this.space;
    return !options.isTimed && state.free.flat().some(({ place, mayBeDelayed }) => mayBeDelayed && !place.background);
  }

  hasWork(): boolean {
    return this.someStep((step) => this.space.isWork(step)) || this.space.hasDelayedWork();
  }

  /** By invariant. */
  whyBroken(): (string | undefined)[] {
    return this.reading(this.reads.invariants, () =>
      this.space.scenario.invariants.map((each) => this.checker.whyBroken(each)),
    );
  }

  whyNotDone(): string | undefined {
    return this.reading(this.reads.done, () => this.checker.whyNotDone());
  }

  /** If it reads an archive that the states leave out, the search must begin again with that. */
  private reading<T>(reads: Reads, read: () => T): T {
    const { view, options } = this.space;
    view.reads = reads;
    const result = read();
    if (!view.missingArchive) return result;
    options.archives.add(view.missingArchive);
    throw new Restart();
  }

  private someStep(test: (step: number) => boolean): boolean {
    for (let step = 0; step < this.space.stepCount; step++) if (test(step)) return true;
    return false;
  }

  /** In a state with no work: a transition that lacks only a part. */
  private waitingForPart(): string | undefined {
    const { matcher, isDelayed, fullPlace } = this.space;
    const { transition } = matcher.atParts.find((match) => !match.awaitsTimer(isDelayed)) ?? {};
    return fullPlace ? undefined : (transition?.resumes ?? transition)?.name;
  }

  private whyStopped(hasTimers: boolean): string {
    const { fullPlace, state, isDelayed } = this.space;
    const timers = state.free.flatMap((tokens) =>
      tokens[0]?.place.background && (tokens.some(isDelayed) || hasTtl(this.space, tokens[0].place))
        ? tokens[0].place.name
        : [],
    );
    const rest = hasTimers
      ? `only background timers in ${quoted(timers)} are left, which a run does not wait for (S13)`
      : `nothing ${fullPlace ? 'else' : 'more'} can happen`;
    return fullPlace
      ? `Place '${fullPlace.name}' is at its capacity, ${rest}`
      : `${rest[0]!.toUpperCase()}${rest.slice(1)}`;
  }
}

export function broken({ promise, subject }: OwedAtom, how: string): string {
  const to = promise.to.map(({ name }) => `'${name}'`).join(' or ');
  return `The promise '${promise.name}' is broken: ${how}, and ${subject} of '${promise.from.name}' has not reached ${to}.`;
}

function hasTtl({ scenario }: NetSpace, place: unknown): boolean {
  return scenario.model.transitions.some(({ arcs: [arc] }) => arc?.place === place && arc?.waitedMs !== undefined);
}

function flawOf({ match: { transition }, cause, isImpure }: IncidentAtom): Flaw {
  if (!isImpure) return incidentIn(transition, cause);
  return {
    kind: 'incident',
    name: `impure code in ${transition.name}`,
    message: `'${transition.name}' is not pure, so nothing can be proved of it. ${cause}. Use the \`now\`, \`random\` and \`id\` of an output function's context, or move the call into an effect.`,
  };
}
