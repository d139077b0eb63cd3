/** When each step of a net's state can be taken, and how a step changes the clocks. */
import { JITTER } from '../../net/flatten/retry.js';
import type { PlaceModel } from '../../net/model.js';
import type { Apart } from '../../net/scenarios/promises.js';
import { showSpan } from '../../net/scenarios/trace.js';
import { timeoutOf } from '../../partition/state/firing.js';
import type { FiringAtom, OwedAtom, TokenAtom } from '../net/atoms.js';
import { Choice } from '../net/choices.js';
import type { Match } from '../net/match.js';
import type { NetSpace } from '../net/net-space.js';
import { broken } from '../net/state-checker.js';
import { type Clocks, type Mark, removeMark, timesOf } from './clocks.js';

/** The names of marks: when a token is available, when a try began, since when something is owed, and a start that `apart` counts. */
const NAMES = {
  token: ({ id }: TokenAtom) => `token ${id}`,
  try: ({ match, progress }: FiringAtom) => `try ${match.name} ${progress?.attempt ?? 1}`,
  owed: ({ id }: OwedAtom) => `owed ${id}`,
  start: (promise: number, group: string) => `start ${promise} ${group}`,
};

export class Timetable {
  readonly aparts: readonly Apart[];
  /** By place: for how long after a token is available its age still matters, to a time to live or to a batch. */
  private readonly ageMatters = new Map<PlaceModel, number>();
  /** By place of tickets. */
  private readonly jitters = new Map<PlaceModel, number>();

  constructor(private readonly space: NetSpace) {
    const { model, promises } = space.scenario;
    for (const { tickets, effect } of model.transitions)
      if (tickets) this.jitters.set(tickets.place, effect?.retry?.jitter ?? JITTER);
    this.aparts = promises.filter((each) => each.is === 'apart');
    for (const { place, waitedMs = 0, count } of model.transitions.flatMap(({ arcs }) => arcs))
      this.ageMatters.set(
        place,
        Math.max(this.ageMatters.get(place) ?? 0, waitedMs, count?.kind === 'batch' ? count.waitMs : 0),
      );
  }

  isDelayed(clocks: Clocks, token: TokenAtom): boolean {
    return this.copiesOf(clocks, token)[0]! > 0;
  }

  /** How long until the binding's delays, time to live and batches allow it to start. 0 or less if they do. */
  waitOf(clocks: Clocks, { transition, tokens }: Match): number {
    const used: TokenAtom[] = [];
    const waits = tokens.map((bound, slot) => {
      const { early, waitedMs = 0, count, place } = transition.arcs[slot]!;
      if (place.defaults) return 0;
      const times = [bound].flat().map((token) => {
        used.push(token);
        return this.copiesOf(clocks, token)[used.filter((each) => each === token).length - 1]!;
      });
      const batchWait = count?.kind === 'batch' && times.length < count.size ? Math.min(...times) + count.waitMs : 0;
      return Math.max(0, batchWait, ...(early ? [] : times.map((at) => at + waitedMs)));
    });
    return Math.max(0, ...waits);
  }

  /** For another try: how much longer its jitter may make it wait. */
  jitterOf(clocks: Clocks, { transition, tokens: [ticket] }: Match): number {
    return transition.resumes
      ? this.copiesOf(clocks, ticket as TokenAtom)[0]! + this.ageMattersFor(ticket as TokenAtom)
      : 0;
  }

  /** How long until the next delay outside the `background` places ends. */
  nextDelayOf(clocks: Clocks): number {
    const tokens = this.space.state.free.flat().filter(({ place, delayMs }) => delayMs > 0 && !place.background);
    return Math.min(...tokens.flatMap((token) => timesOf(clocks, NAMES.token(token))).filter((at) => at > 0));
  }

  /** For how long each running copy of the firing has run. One that waits for another try has no clock, and counts as 0. */
  agesOf(clocks: Clocks, firing: FiringAtom): number[] {
    return firing.ticket ? [0] : [...new Set(timesOf(clocks, NAMES.try(firing)).map((at) => 0 - at))];
  }

  /** How long the effect runs at most as its mock has it, and at most at all: until its time-out, if it has one. */
  limitsOf(firing: FiringAtom): { mockedMs: number; longestMs: number } {
    const { transition, binding } = firing.match;
    const timeoutMs = timeoutOf(transition, binding);
    const endings = this.space.choices.endingsOf(firing).map(({ ending }) => ending!);
    const mocked = endings.flatMap(({ isAdded, afterMs }) => (isAdded ? [] : afterMs));
    const mockedMs = Math.min(transition.effect?.holdUntilEnded ? Infinity : timeoutMs, Math.max(0, ...mocked));
    return { mockedMs, longestMs: timeoutMs < Infinity ? Math.max(timeoutMs, mockedMs) : mockedMs };
  }

  /** The clocks at the start, or after a move that has just been followed. `age` picks the copy of a firing that ends. */
  after(clocks: Clocks, landed: readonly TokenAtom[], move?: unknown, age = 0): Clocks {
    const { choices, atoms } = this.space;
    const marks = [...clocks.marks];
    let flaw: Clocks['broken'];
    if (move instanceof Choice) {
      const change = choices.changeOf(move);
      const taken: TokenAtom[] = [];
      for (const atom of change.removes) {
        if (atom.is === 'firing' && !atom.ticket) removeMark(marks, NAMES.try(atom), 0 - age);
        // The oldest copy goes, and that may be one whose mark has been dropped.
        if (
          atom.is === 'token' &&
          this.copiesOf(clocks, atom)[taken.filter((each) => each === atom).length]! > -Infinity
        )
          removeMark(marks, NAMES.token(atom));
        if (atom.is === 'token') taken.push(atom);
      }
      if (change.adds?.is === 'firing' && !change.adds.ticket) marks.push([NAMES.try(change.adds), 0]);
      for (const owed of choices.settledBy(change)) removeMark(marks, NAMES.owed(owed));
      if (!move.firing && !change.waits && change.adds?.is !== 'incident')
        flaw = this.countStart(marks, change.adds?.is === 'firing' ? change.adds.match : move.match);
    }
    for (const token of landed) {
      if (token.delayMs + this.ageMattersFor(token) > 0) marks.push([NAMES.token(token), token.delayMs]);
      for (const owed of atoms.owedFor(token))
        if (owed.promise.withinMs !== undefined && !clocks.isLate && timesOf({ marks }, NAMES.owed(owed)).length === 0)
          marks.push([NAMES.owed(owed), 0]);
    }
    return { ...clocks, marks, hasCaughtUp: clocks.isLate, broken: flaw };
  }

  /** The clocks once time has passed, without the marks that no longer matter. */
  later(clocks: Clocks, ms: number, isLate: boolean, keepsNow: boolean): Clocks {
    const { atoms, state } = this.space;
    const marks = clocks.marks.flatMap(([name, before]): Mark[] => {
      const [kind, number] = name.split(' ');
      const at = before - ms;
      if (kind === 'token' && at + this.ageMattersFor(atoms.all[Number(number)] as TokenAtom) <= 0) return [];
      if (kind === 'start' && at + this.aparts[Number(number)]!.spanMs <= 0) return [];
      return kind === 'owed' && isLate ? [] : [[name, at]];
    });
    const overdue = state.owed.find((owed) =>
      timesOf({ marks }, NAMES.owed(owed)).some((at) => -at > owed.promise.withinMs!),
    );
    const flaw =
      overdue &&
      ([overdue.promise.name, broken(overdue, `more than ${showSpan(overdue.promise.withinMs!)} has passed`)] as const);
    return { ...clocks, now: keepsNow ? clocks.now + ms : 0, marks, isLate, broken: flaw };
  }

  private ageMattersFor({ place, delayMs }: TokenAtom): number {
    return Math.max(this.ageMatters.get(place) ?? 0, Math.ceil(delayMs * (this.jitters.get(place) ?? 0)));
  }

  /** When each free copy of the token is available, the oldest first. */
  private copiesOf(clocks: Clocks, token: TokenAtom): number[] {
    const marked = timesOf(clocks, NAMES.token(token));
    return [...Array(Math.max(0, this.space.state.count(token) - marked.length)).fill(-Infinity), ...marked];
  }

  private countStart(marks: Mark[], { transition, binding }: Match): Clocks['broken'] {
    let flaw: Clocks['broken'];
    for (const [i, { name, transition: watched, limit, spanMs, groupOf }] of this.aparts.entries()) {
      if (watched !== transition || spanMs === 0) continue;
      const group = groupOf(binding);
      const earlier = timesOf({ marks }, NAMES.start(i, group));
      marks.push([NAMES.start(i, group), 0]);
      if (earlier.length < limit) continue;
      const starts = `'${transition.name}' starts ${limit + 1} times${group === '""' ? '' : ` for ${group}`}`;
      flaw = [
        name,
        `The promise '${name}' is broken: ${starts} within ${showSpan(0 - earlier[0]!)}, which is less than ${showSpan(spanMs)}.`,
      ];
    }
    return flaw;
  }
}
