/** Chooses pins that even out the partitions' firings a second. */
import type { Scalar } from '../../net/place.js';
import { MAX_PINS, mayPin, memberNamed } from '../../partition/routing/changes.js';
import { Router } from '../../partition/routing/router.js';
import type { LoadReport } from '../../partition/state/load.js';
import type { Layout } from '../../partition/stored/routing-table.js';

/** How many of each partition's heaviest keys may be moved. */
export const CANDIDATE_KEYS = 200;
/** Of the mean. Below this the differences are mostly noise in the samples, and no key is moved for them. */
const EVEN_ENOUGH = 1.1;

export interface Plan {
  readonly moves: readonly {
    readonly key: Scalar;
    readonly from: string;
    readonly to: string;
    readonly firingsPerSecond: number;
  }[];
  /** Firings a second: as measured, and as expected after the moves. Dedicated partitions are left out. */
  readonly partitions: readonly { readonly name: string; readonly now: number; readonly expected: number }[];
  /** The busiest partition's load, as a multiple of the mean. */
  readonly busiest: { readonly now: number; readonly expected: number };
  /** A key that by itself keeps the busiest partition above the mean, if there is one. */
  readonly limitedBy: Scalar | null;
}

/** `loads` is by partition name. It moves one key at a time from the busiest partition to the idlest, for as long as that helps. */
export function planBalance(layout: Layout, loads: ReadonlyMap<string, LoadReport>): Plan {
  const partitions = Array.from(loads, ([name, { firingsPerSecond: now, heaviestKeys }]) => ({
    ...{ name, now, expected: now },
    keys: heaviestKeys.filter(({ key, firingsPerSecond }) => firingsPerSecond > 0 && mayPin(key)),
  }));
  const mean = partitions.reduce((sum, { now }) => sum + now, 0) / partitions.length;
  const moves: Plan['moves'][number][] = [];
  while (layout.pins.length + moves.length < MAX_PINS) {
    const byLoad = partitions.toSorted((a, b) => b.expected - a.expected);
    const to = byLoad.at(-1) as (typeof partitions)[number];
    // The busiest may have nothing that is worth moving, as when one key is all its load. The next may.
    const candidates = byLoad
      .filter(({ expected }) => expected > EVEN_ENOUGH * mean)
      .flatMap((from) => {
        const gap = from.expected - to.expected;
        const gain = ({ firingsPerSecond }: (typeof from.keys)[number]) =>
          Math.min(firingsPerSecond, gap - firingsPerSecond);
        const [best] = from.keys.filter((each) => gain(each) > 0).sort((a, b) => gain(b) - gain(a));
        return best ? { from, best } : [];
      });
    if (!candidates[0]) break;
    const { from, best } = candidates[0];
    from.keys.splice(from.keys.indexOf(best), 1);
    from.expected -= best.firingsPerSecond;
    to.expected += best.firingsPerSecond;
    moves.push({ key: best.key, from: from.name, to: to.name, firingsPerSecond: best.firingsPerSecond });
  }
  const busiest = (when: 'now' | 'expected') =>
    mean > 0 ? Math.round((100 * Math.max(...partitions.map((each) => each[when]))) / mean) / 100 : 1;
  const keys = [...loads.values()].flatMap(({ heaviestKeys }) => heaviestKeys);
  const [heaviest] = keys.sort((a, b) => b.firingsPerSecond - a.firingsPerSecond);
  return {
    moves,
    partitions: partitions.map(({ name, now, expected }) => ({
      name,
      now,
      expected: Math.max(0, Math.round(expected * 10) / 10),
    })),
    busiest: { now: busiest('now'), expected: busiest('expected') },
    limitedBy: heaviest && heaviest.firingsPerSecond > EVEN_ENOUGH * mean ? heaviest.key : null,
  };
}

/** The layout's pins after the moves. A key that goes to where its hash puts it needs none. */
export function pinsAfter(layout: Layout, { moves }: Plan): Layout['pins'] {
  const unpinned = new Router({ ...layout, pins: [] });
  const pins = new Map(layout.pins);
  for (const { key, to } of moves) {
    if (unpinned.ownerOf(key).name === to) pins.delete(key);
    else pins.set(key, memberNamed(layout, to).id);
  }
  return [...pins];
}
