import { PetrimeshError } from '../net/errors.js';
import type { Random } from './random.js';
import type { SimProcess } from './sim-process.js';
import type { VirtualTime } from './virtual-time.js';

/** Chances for each call to the store. */
export interface Faults {
  /** It is refused, and does nothing. */
  readonly refusal: number;
  /** It is done, and the caller is told that it failed. */
  readonly lostAnswer: number;
  /** The caller is told that it failed, and it is done later, perhaps after the retry. */
  readonly lateArrival: number;
  /** It takes far longer than usual. */
  readonly delay: number;
  /** The caller dies: before the call arrives, before the answer does, or just after acting on it. */
  readonly crash: number;
}

export const NO_FAULTS: Faults = { refusal: 0, lostAnswer: 0, lateArrival: 0, delay: 0, crash: 0 };

const LONG_DELAY_MS = 1500;
const SLOW_LINK_MS = 400;

/** Carries calls from processes to the store and back, with latency and faults. */
export class Network {
  faults = NO_FAULTS;
  /** Until then every call is refused. */
  awayUntil = 0;
  /** The share of links that are slow for good, so that what goes round them overtakes what goes over them. */
  slowLinks = 0;
  private readonly lags = new Map<string, number>();

  constructor(
    private readonly time: VirtualTime,
    private readonly random: Random,
    private readonly latencyMs: number,
    private readonly count: (what: string) => void,
  ) {}

  latency(): number {
    return this.random.next() * (this.random.chance(this.faults.delay) ? LONG_DELAY_MS : this.latencyMs);
  }

  lagOf(link: string): number {
    const lag = this.lags.get(link) ?? (this.random.chance(this.slowLinks) ? this.random.next() * SLOW_LINK_MS : 0);
    this.lags.set(link, lag);
    return lag;
  }

  call<T>(caller: SimProcess, operation: () => Promise<T>): Promise<T> {
    const { random, faults, time } = this;
    const refused = random.chance(faults.refusal);
    const late = !refused && random.chance(faults.lateArrival);
    const lost = !refused && random.chance(faults.lostAnswer);
    const crashAt = random.chance(faults.crash) ? random.pick(['sent', 'done', 'answered']) : undefined;
    const crashIf = (step: string) => {
      if (step !== crashAt || !caller.alive) return;
      this.count(`crash once ${step}`);
      caller.end('crashes');
    };
    return new Promise((resolve, reject) => {
      const answer = (deliver: () => void) =>
        time.after(this.latency(), () => {
          caller.wake(deliver);
          if (crashAt) time.after(0, () => crashIf('answered'));
        });
      const fail = (why: string) => {
        this.count(why);
        answer(() => reject(new PetrimeshError('unavailable', why)));
      };
      if (crashAt) time.after(0, () => crashIf('sent'));
      if (late) fail('late arrival');
      time.after(this.latency() + (late ? random.next() * 200 : 0), () => {
        if (refused || time.now < this.awayUntil) return void fail('store away');
        operation().then(
          (value) => {
            crashIf('done');
            if (lost) fail('lost answer');
            else if (!late) answer(() => resolve(value));
          },
          (error) => answer(() => reject(error)),
        );
      });
    });
  }
}
