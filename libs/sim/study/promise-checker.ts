/** Checks a scenario's promises against the steps of one run. Times are milliseconds from the start. */
import { quoted } from '../../net/checks.js';
import type { PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Apart, LeadsTo } from '../../net/scenarios/promises.js';
import type { Binding } from '../../net/transition.js';

/** The virtual clock counts from 1970 in floating point, so an exact delay may be measured as off by a little. */
const ROUNDING_MS = 0.01;

interface Progress {
  readonly promise: LeadsTo;
  /** By subject: when it became owed. The oldest is first. */
  readonly owed: Map<string, number>;
  /** Subjects that have landed in the current firing. They are owed once it is over, since it settles first. */
  readonly landed: string[];
  /** Nothing is overdue until then, so `owed` need not be read at every step. */
  nextDeadline: number;
}

interface Spacing {
  readonly promise: Apart;
  /** By group: its starts within the last span. */
  readonly starts: Map<string, number[]>;
}

export class PromiseChecker {
  private progress: readonly Progress[];
  private spacings: readonly Spacing[];
  private slack = { earlyMs: 0, lateMs: 0 };
  /** In order of time, and not overlapping. */
  private readonly outages: { readonly from: number; to: number }[] = [];
  private at = 0;

  /** `broken` is called once at most for each promise. */
  constructor(
    promises: readonly (LeadsTo | Apart)[],
    private readonly broken: (name: string, message: string, at: number) => void,
  ) {
    this.progress = promises.flatMap((promise) =>
      promise.is === 'leadsTo' ? { promise, owed: new Map(), landed: [], nextDeadline: 0 } : [],
    );
    this.spacings = promises.flatMap((promise) => (promise.is === 'apart' ? { promise, starts: new Map() } : []));
  }

  /** By how much a start may come too early, and a put too late, through no fault of the net. */
  allow(slack: { earlyMs: number; lateMs: number }): void {
    this.slack = slack;
  }

  /** This time does not count towards any deadline, since no net can keep one while its workers are down. */
  outage(from: number, ms: number): void {
    const last = this.outages.at(-1);
    if (last && last.to >= from) last.to = from + ms;
    else this.outages.push({ from, to: from + ms });
  }

  advance(at: number): void {
    if (at === this.at) return;
    this.endFiring();
    this.at = at;
    for (const progress of this.progress) if (at > progress.nextDeadline) this.checkDeadline(progress);
  }

  put(place: PlaceModel, value: Value): void {
    for (const { promise, owed } of this.progress) {
      const subject = promise.to.includes(place) ? promise.subjectOf(place, value) : undefined;
      if (subject !== undefined) owed.delete(subject);
    }
  }

  landed(place: PlaceModel, value: Value): void {
    for (const { promise, landed } of this.progress) {
      const subject = promise.from === place ? promise.subjectOf(place, value) : undefined;
      if (subject !== undefined) landed.push(subject);
    }
  }

  endFiring(): void {
    for (const { owed, landed } of this.progress) {
      for (const subject of landed) if (!owed.has(subject)) owed.set(subject, this.at);
      landed.length = 0;
    }
  }

  /** For each try. */
  started(transition: TransitionModel, binding: Binding): void {
    for (const spacing of this.spacings)
      if (spacing.promise.transition === transition) this.checkSpacing(spacing, binding);
  }

  end(at: number, byItself: boolean): void {
    this.endFiring();
    this.advance(at);
    for (const progress of byItself ? this.progress : []) {
      const [subject] = progress.owed.keys();
      const others = progress.owed.size > 1 ? `, nor did ${progress.owed.size - 1} more` : '';
      if (subject !== undefined) this.unsettled(progress, subject, `before the run ended${others}`, at);
    }
  }

  private checkDeadline(progress: Progress): void {
    const { withinMs = Infinity } = progress.promise;
    const [[subject, since] = [undefined, this.at]] = progress.owed;
    let deadline = since + withinMs + this.slack.lateMs;
    for (const { from, to } of this.outages) if (to > since && from < deadline) deadline += to - Math.max(from, since);
    progress.nextDeadline = deadline + ROUNDING_MS;
    if (subject !== undefined && this.at > progress.nextDeadline)
      this.unsettled(progress, subject, `within ${shown(withinMs)} of landing at ${shown(since)}`, deadline);
  }

  private unsettled(progress: Progress, subject: string, when: string, at: number): void {
    const { name, from, to } = progress.promise;
    this.progress = this.progress.filter((other) => other !== progress);
    const targets = `${to.length > 1 ? 'any of ' : ''}${quoted(to.map((place) => place.name))}`;
    this.broken(
      name,
      `The promise '${name}' is broken: ${subject} in '${from.name}' did not lead to ${targets} ${when}.`,
      at,
    );
  }

  private checkSpacing(spacing: Spacing, binding: Binding): void {
    const { promise, starts } = spacing;
    const { name, transition, spanMs, limit } = promise;
    const group = promise.groupOf(binding);
    const times = starts.get(group) ?? [];
    starts.set(group, times);
    times.push(this.at);
    while (times.length > 0 && this.at - times[0]! >= spanMs - this.slack.earlyMs - ROUNDING_MS) times.shift();
    if (times.length <= limit) return;
    this.spacings = this.spacings.filter((other) => other !== spacing);
    const what = `'${transition.name}' started ${times.length} times${group === '""' ? '' : ` for ${group}`}`;
    const allowed = `The limit is ${limit} in ${shown(spanMs)}.`;
    this.broken(
      name,
      `The promise '${name}' is broken: ${what} within ${shown(this.at - times[0]!)}. ${allowed}`,
      this.at,
    );
  }
}

function shown(ms: number): string {
  return `${Number((ms / 1000).toFixed(5))} s`;
}
