/**
 * Runs interrupted effects again, and finds one that ends the process (S9).
 *
 * A crash interrupts every running firing, so it says nothing of which was the cause. Firings that have been through
 * several are *suspects*, and are *isolated*: they run one at a time, and no other effect starts. One that was running
 * alone at its last permitted crash becomes an incident. Harmless effects may take long, so the number that may run at
 * once doubles with each window that passes. A crash among several narrows the suspects, who then get longer windows.
 */

import type { Engine } from '../../engine/engine.js';
import type { Directory } from '../routing/directory.js';
import type { Firing } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Firings } from './firings.js';

const FIRST_WINDOW_MS = 2000;
const WINDOW_GROWTH = 4;
/** Once the process has lived this long with a rerun, the firing's earlier crashes are forgotten. */
const RESET_CRASHES_MS = 600_000;

export class Reruns {
  /** While it is set, only suspects are launched. */
  isolating = false;
  /** Not launched yet. The next to go is last. */
  private waiting: Firing[] = [];
  /** Suspects that have been launched, and may still be running. */
  private active: Firing[] = [];
  /** Launched with earlier crashes on their record. */
  private withCrashes: Firing[] = [];
  private resetAt = Infinity;
  /** The suspects being launched have been through this many crashes. */
  private round = { crashes: 0, began: 0, windowMs: 0 };
  private lastLaunchAt = 0;

  constructor(
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly running: RunningFirings,
    private readonly firings: Firings,
  ) {}

  /** By the steady clock. */
  get nextWake(): number {
    if (!this.isolating) return this.withCrashes.length > 0 ? this.resetAt : Infinity;
    const { began, windowMs } = this.round;
    return this.hasSuspectWaiting ? began + (this.windowsPassed + 1) * windowMs : this.lastLaunchAt + windowMs;
  }

  /** The firings count as running, and their effects have yet to be launched. */
  add(interrupted: readonly Firing[]): void {
    const { running, ledger, engine } = this;
    const { crashesPerFiring } = engine.limits;
    for (const firing of interrupted) {
      if (firing.alone && firing.crashes >= crashesPerFiring)
        this.firings.abandon(firing, this.describeCulprit(firing));
      else this.waiting.push(firing);
    }
    this.waiting.sort((a, b) => a.crashes - b.crashes || b.number - a.number);
    if (!this.isolating && this.hasSuspectWaiting) {
      const suspects = this.waiting.filter((firing) => this.isSuspect(firing)).length;
      const next = this.waiting.at(-1) as Firing;
      ledger.warn(
        `${suspects} firing(s) have been interrupted by repeated crashes. They run one at a time now, to find an effect that ends ` +
          `the process. The first is ${running.idOf(next)}, of '${next.transition.name}'.`,
      );
      this.isolating = true;
    }
    if (!this.isolating) this.launchRest();
  }

  step(): void {
    const { steady } = this.engine;
    while (this.withCrashes.at(-1)?.finished) this.withCrashes.pop();
    if (steady >= this.resetAt) this.resetCrashes();
    if (!this.isolating) return;
    this.active = this.active.filter(({ finished }) => !finished);
    while (this.hasSuspectWaiting) {
      const next = this.waiting.at(-1) as Firing;
      if (next.crashes !== this.round.crashes) this.beginRound(next.crashes);
      if (!next.finished && this.active.length >= 2 ** this.windowsPassed) return;
      this.waiting.pop();
      if (!next.finished) this.launchSuspect(next);
    }
    if (this.active.length > 0 && steady < this.lastLaunchAt + this.round.windowMs) return;
    this.clearAlone();
    this.active = [];
    this.isolating = false;
    this.launchRest();
  }

  /** The process is stopping on purpose, which must not count as a crash of the firings that it interrupts. */
  discountStop(): void {
    for (const firing of this.running.all) {
      // The count of one that still waits for its rerun has not been raised, so there is nothing to undo.
      if (firing.launchedAt !== undefined) this.running.setCrashes(firing, Math.max(0, firing.crashes - 1), false);
    }
  }

  private get hasSuspectWaiting(): boolean {
    const next = this.waiting.at(-1);
    return next !== undefined && this.isSuspect(next);
  }

  private get windowsPassed(): number {
    return Math.floor((this.engine.steady - this.round.began) / this.round.windowMs);
  }

  private get suspectFrom(): number {
    return Math.ceil(this.engine.limits.crashesPerFiring / 2);
  }

  isSuspect({ crashes }: Firing): boolean {
    return crashes >= this.suspectFrom;
  }

  private beginRound(crashes: number): void {
    const windowMs = Math.min(RESET_CRASHES_MS, FIRST_WINDOW_MS * WINDOW_GROWTH ** (crashes - this.suspectFrom));
    this.round = { crashes, began: this.engine.steady, windowMs };
  }

  private launchSuspect(firing: Firing): void {
    this.clearAlone();
    this.active.push(firing);
    this.lastLaunchAt = this.engine.steady;
    this.launch(firing, this.active.length === 1);
  }

  private launchRest(): void {
    for (const firing of this.waiting.splice(0).reverse()) if (!firing.finished) this.launch(firing, false);
  }

  /** The count is in the batch that must be durable before the effect runs, so the crash that it causes is counted. */
  private launch(firing: Firing, alone: boolean): void {
    const { engine, running, ledger } = this;
    running.setCrashes(firing, firing.crashes + 1, alone);
    ledger.work.launches.push(firing);
    if (firing.crashes === 1) return;
    this.withCrashes.push(firing);
    this.resetAt = engine.steady + RESET_CRASHES_MS;
  }

  /** Another effect is about to start, so a crash could no longer be blamed on the first suspect. */
  private clearAlone(): void {
    const [first] = this.active;
    if (first?.alone && !first.finished) this.running.setCrashes(first, first.crashes, false);
  }

  private describeCulprit({ crashes, key, taken: [first] }: Firing): string {
    const withKey = key == null ? '' : `, with key ${JSON.stringify(key)}`;
    const holds = first
      ? ` It holds token ${this.directory.self.id}-${first.id} of '${first.place.name}'${withKey}.`
      : '';
    return (
      `The process has ended ${crashes} times while this firing's effect ran, the last time with no other effect running.${holds} ` +
      'The effect probably exits, throws outside its promise or runs out of memory. Mend it and release the incident, or discard the tokens.'
    );
  }

  private resetCrashes(): void {
    for (const firing of this.withCrashes.splice(0)) if (!firing.finished) this.running.setCrashes(firing, 1, false);
    this.resetAt = Infinity;
  }
}
