/**
 * Runs interrupted effects again, and finds one that ends the process (S9).
 *
 * A crash interrupts every running firing, so it says nothing of which was the cause. Firings that have been through
 * several are *suspects*, and go on *probation*: they run one at a time, and no other effect starts. One that was running
 * alone at its last permitted crash becomes an incident. Harmless effects may take long, so the number that may run at
 * once doubles with each window that passes. A crash among several narrows the suspects, who then get longer windows.
 */

import type { Parts } from '../parts.js';
import type { Firing } from '../state/firing.js';

const FIRST_WINDOW_MS = 2000;
const WINDOW_GROWTH = 4;
/** Once the process has lived this long with a rerun, the firing's earlier crashes are forgotten. */
const FORGIVE_MS = 600_000;

export class Reruns {
  /** While it is set, only suspects are launched. */
  onProbation = false;
  /** Not launched yet. The next to go is last. */
  private waiting: Firing[] = [];
  /** Suspects that have been launched, and may still be running. */
  private active: Firing[] = [];
  /** Launched with earlier crashes on their record. */
  private accused: Firing[] = [];
  private forgiveAt = Infinity;
  /** The suspects being launched have been through this many crashes. */
  private round = { crashes: 0, began: 0, windowMs: 0 };
  private lastLaunchAt = 0;

  constructor(private readonly parts: Parts) {}

  /** By the steady clock. */
  get nextWake(): number {
    if (!this.onProbation) return this.accused.length > 0 ? this.forgiveAt : Infinity;
    const { began, windowMs } = this.round;
    return this.hasSuspectWaiting ? began + (this.windowsPassed + 1) * windowMs : this.lastLaunchAt + windowMs;
  }

  /** The firings count as running, and their effects have yet to be launched. */
  add(interrupted: readonly Firing[]): void {
    const { firings, ledger, engine } = this.parts;
    const { crashesPerFiring } = engine.limits;
    for (const firing of interrupted) {
      if (firing.alone && firing.crashes >= crashesPerFiring) firings.convict(firing);
      else this.waiting.push(firing);
    }
    this.waiting.sort((a, b) => a.crashes - b.crashes || b.number - a.number);
    if (!this.onProbation && this.hasSuspectWaiting) {
      const suspects = this.waiting.filter((firing) => this.isSuspect(firing)).length;
      const next = this.waiting.at(-1) as Firing;
      ledger.warn(
        `${suspects} firing(s) have been interrupted by repeated crashes. They run one at a time now, to find an effect that ends ` +
          `the process. The first is ${firings.idOf(next)}, of '${next.transition.name}'.`,
      );
      this.onProbation = true;
    }
    if (!this.onProbation) this.launchRest();
  }

  step(): void {
    const { steady } = this.parts.engine;
    while (this.accused.at(-1)?.finished) this.accused.pop();
    if (steady >= this.forgiveAt) this.forgive();
    if (!this.onProbation) return;
    this.active = this.active.filter(({ finished }) => !finished);
    while (this.hasSuspectWaiting) {
      const next = this.waiting.at(-1) as Firing;
      if (next.crashes !== this.round.crashes) this.beginRound(next.crashes);
      if (!next.finished && this.active.length >= 2 ** this.windowsPassed) return;
      this.waiting.pop();
      if (!next.finished) this.launchSuspect(next);
    }
    if (this.active.length > 0 && steady < this.lastLaunchAt + this.round.windowMs) return;
    this.endSolitude();
    this.active = [];
    this.onProbation = false;
    this.launchRest();
  }

  excuseRunning(): void {
    for (const firing of this.parts.firings.running) {
      // One that still waits for its rerun has not had this owner counted against it.
      if (firing.launchedAt !== undefined)
        this.parts.firings.setCrashes(firing, Math.max(0, firing.crashes - 1), false);
    }
  }

  private get hasSuspectWaiting(): boolean {
    const next = this.waiting.at(-1);
    return next !== undefined && this.isSuspect(next);
  }

  private get windowsPassed(): number {
    return Math.floor((this.parts.engine.steady - this.round.began) / this.round.windowMs);
  }

  private get suspectFrom(): number {
    return Math.ceil(this.parts.engine.limits.crashesPerFiring / 2);
  }

  private isSuspect({ crashes }: Firing): boolean {
    return crashes >= this.suspectFrom;
  }

  private beginRound(crashes: number): void {
    const windowMs = Math.min(FORGIVE_MS, FIRST_WINDOW_MS * WINDOW_GROWTH ** (crashes - this.suspectFrom));
    this.round = { crashes, began: this.parts.engine.steady, windowMs };
  }

  private launchSuspect(firing: Firing): void {
    this.endSolitude();
    this.active.push(firing);
    this.lastLaunchAt = this.parts.engine.steady;
    this.launch(firing, this.active.length === 1);
  }

  private launchRest(): void {
    for (const firing of this.waiting.splice(0).reverse()) if (!firing.finished) this.launch(firing, false);
  }

  /** The count is in the batch that must be durable before the effect runs, so the crash that it causes is counted. */
  private launch(firing: Firing, alone: boolean): void {
    const { engine, firings, ledger } = this.parts;
    firings.setCrashes(firing, firing.crashes + 1, alone);
    ledger.work.launches.push(firing);
    if (firing.crashes === 1) return;
    this.accused.push(firing);
    this.forgiveAt = engine.steady + FORGIVE_MS;
  }

  private endSolitude(): void {
    const [first] = this.active;
    if (first?.alone && !first.finished) this.parts.firings.setCrashes(first, first.crashes, false);
  }

  private forgive(): void {
    for (const firing of this.accused.splice(0)) if (!firing.finished) this.parts.firings.setCrashes(firing, 1, false);
    this.forgiveAt = Infinity;
  }
}
