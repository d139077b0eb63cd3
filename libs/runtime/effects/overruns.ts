import type { Model } from '../../net/model.js';
import type { Measured } from '../../partition/requests/requests.js';
import type { Firing } from '../../partition/state/firing.js';
import { steadyTime } from '../clock.js';
import type { Retrier } from '../retrier.js';

/** How long an effect that heeds its signal may take to end. */
const GRACE_MS = 100;
const REPEAT_WARNING_MS = 10_000;

interface Tally {
  count: number;
  running: number;
  warnedAt: number;
}

/** Counts and reports effects that go on after they have been told to stop. */
export class Overruns {
  private readonly byTransition: ReadonlyMap<string, Tally>;
  /** Weak, since an effect may never end. */
  private readonly counted = new WeakSet<Firing>();

  constructor(
    { transitions }: Model,
    private readonly retrier: Retrier,
    private readonly warn: (message: string) => void,
  ) {
    this.byTransition = new Map(
      transitions
        .filter(({ effect }) => effect)
        .map(({ name }) => [name, { count: 0, running: 0, warnedAt: -Infinity }]),
    );
  }

  async aborted(firings: readonly Firing[]): Promise<void> {
    const launched = firings.filter(({ launchedAt }) => launchedAt !== undefined);
    if (launched.length === 0) return;
    await this.retrier.sleep(GRACE_MS);
    if (this.retrier.stopped) return;
    for (const firing of launched) if (!firing.effectEnded) this.count(firing);
  }

  ended(firing: Firing): void {
    const tally = firing.cutShort && this.counted.delete(firing) && this.byTransition.get(firing.transition.name);
    if (tally) tally.running--;
  }

  report(): Measured['overruns'] {
    return Array.from(this.byTransition, ([transition, { count, running }]) => ({ transition, count, running }));
  }

  private count(firing: Firing): void {
    const { name, effect } = firing.transition;
    const tally = this.byTransition.get(name) as Tally;
    this.counted.add(firing);
    tally.count++;
    tally.running++;
    const now = steadyTime(this.retrier.clock);
    if (now - tally.warnedAt < REPEAT_WARNING_MS) return;
    tally.warnedAt = now;
    const remedy = effect?.holdUntilEnded
      ? 'Its tokens are held until it ends. Pass its signal on to what it awaits'
      : 'Its tokens are free again, so another may run beside it. Pass its signal on to what it awaits, or give it holdUntilEnded: true';
    this.warn(
      `An effect of '${name}' ignores its signal and is still running (${firing.cutShort?.message}); ${tally.count} so far. ${remedy}.`,
    );
  }
}
