/** What the engine and the mocks guarantee of a run that goes on for ever. `docs/verifying.md` lists it under "Fairness". */
import type { ArcModel } from '../../net/model.js';
import type { Fairness } from '../search/loops.js';
import type { TokenAtom } from './atoms.js';
import { Choice } from './choices.js';
import type { Match } from './match.js';
import type { NetSpace } from './net-space.js';
import type { Move } from './rules.js';

/** A background timer is *slow* if it is at least this long, and this many times any other wait of the scenario. */
export const SLOW = { ms: 60_000, times: 100 };

export class Turns implements Fairness {
  /** Whether a step has been called rare. */
  hasSlowTimers = false;

  constructor(
    private readonly space: NetSpace,
    /** Given by a timed search: whether the step can be taken at once. Then no delay is in doubt. */
    private readonly isDue?: (step: number) => boolean,
  ) {}

  /** A slow timer is taken not to fire again and again while other work waits. */
  isRare(step: number): boolean {
    const isRare = this.isSlow(step) && this.space.checker.hasWork();
    this.hasSlowTimers ||= isRare;
    return isRare;
  }

  isSlow(step: number): boolean {
    const least = Math.max(SLOW.ms, SLOW.times * this.space.choices.longestWaitMs);
    const match = this.space.matchOf(step);
    return (
      match !== undefined &&
      bound(match).some(([arc, token]) => arc.place.background && !arc.early && token.delayMs >= least)
    );
  }

  factsOf(step: number): string[] {
    const { choices, atoms, moves } = this.space;
    const move = moves[step]!;
    if (!(move instanceof Choice)) return [turnOf(move)];
    const { removes, placings = [] } = choices.changeOf(move);
    const puts = placings.flatMap(({ place, value, delayMs }) => {
      if (place.archive) return [];
      const { id } = atoms.token(place, value, delayMs);
      return delayMs > 0 ? [`put ${id}`, `delayed ${id}`] : `put ${id}`;
    });
    return [turnOf(move), ...(move.firing ? [this.resultOf(move)] : removes.map(({ id }) => `took ${id}`)), ...puts];
  }

  duesOf(step: number, facts: ReadonlySet<string>): string[] {
    const { space } = this;
    const taken = space.moves[step]!;
    const started = space.matchOf(step);
    const others = space.moves
      .slice(0, space.stepCount)
      .filter((_, i) => !space.isAdded(i) && (this.isDue?.(i) ?? true));
    const priorityOf = ({ transition }: Match) => transition.definition.priority;
    const starts = others.flatMap((move) => (move instanceof Choice && !move.firing ? move.match : []));
    // Before anything else ends, the engine starts what it can, from the highest priority down.
    const least = started ? priorityOf(started) : Math.max(...starts.map(priorityOf));
    const results =
      taken instanceof Choice && taken.firing ? taken.firing.endings!.filter(({ ending }) => !ending!.isAdded) : [];
    const turns = others.flatMap((move) => {
      if (!(move instanceof Choice) || move.firing) return turnOf(move);
      const { match } = move;
      if (priorityOf(match) < least || !(this.isDue || isSurelyEnabled(match, started, facts))) return [];
      if (match.transition !== started?.transition) return turnOf(move);
      return goesFirstInTime(match, started) ? `took ${(match.tokens[0] as TokenAtom).id}` : [];
    });
    return [...turns, ...results.map((ending) => this.resultOf(ending))];
  }

  /** For the passing of time: the results that a mock could give instead. */
  resultsDue(): string[] {
    const { space } = this;
    const isResult = (move: Move, step: number): move is Choice =>
      move instanceof Choice && move.firing !== undefined && !space.isAdded(step) && Boolean(this.isDue?.(step));
    return space.moves
      .slice(0, space.stepCount)
      .filter(isResult)
      .map((move) => this.resultOf(move));
  }

  private resultOf(choice: Choice): string {
    return `result ${choice.firing!.id} ${choice.firing!.endings!.indexOf(choice)}`;
  }
}

function turnOf(move: Move): string {
  if (!(move instanceof Choice)) return `arrival ${move.shares[0]!.channel}`;
  return move.firing ? `end ${move.match.name}` : `start ${move.match.transition.index}`;
}

function bound({ transition, tokens }: Match): (readonly [ArcModel, TokenAtom])[] {
  return tokens.flatMap((each, slot) => [each].flat().map((token) => [transition.arcs[slot]!, token] as const));
}

/** A token's wait ends unless the loop renews it. One that the step itself needs available has ended its delay too. */
function isSurelyEnabled(match: Match, started: Match | undefined, facts: ReadonlySet<string>): boolean {
  const available = started ? bound(started).flatMap(([arc, token]) => (arc.early ? [] : token)) : [];
  return bound(match).every(([{ early, waitedMs, count, slot }, token]) => {
    const isShortBatch = count?.kind === 'batch' && count.waitMs > 0 && [match.tokens[slot]].flat().length < count.size;
    if (waitedMs !== undefined || isShortBatch) return !facts.has(`put ${token.id}`);
    return early || !facts.has(`delayed ${token.id}`) || available.includes(token);
  });
}

/** Of two bindings of a transition: whether the first arc's token, if left alone, comes to be preferred as the older (S15). */
function goesFirstInTime(waiting: Match, started: Match): boolean {
  const [arc] = waiting.transition.arcs;
  const [mine, other] = [waiting.tokens[0], started.tokens[0]] as (TokenAtom | undefined)[];
  if (arc?.kind !== 'take' || arc.count || !mine || !other) return false;
  const { order } = arc.place;
  const [a, b] = [mine, other].map(({ value }) => (order ? value[order.by] : 0) as number);
  return order?.descending ? a! >= b! : a! <= b!;
}
