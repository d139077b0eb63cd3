/** How much of each part's limit a partition's keys use. */
import type { Engine } from '../../engine/engine.js';
import type { Sliced } from '../../engine/slices.js';
import { WHOLE_NET } from '../../net/flatten/use.js';
import type { ArcModel, Model, Value } from '../../net/model.js';
import type { Scalar } from '../../net/place.js';
import { Effort } from './scans.js';

export const MAX_KEYS_SHOWN = 20;
const MAX_KEYS_SEEN = 100_000;

export interface KeyUse {
  readonly key: Scalar;
  /** Null for a part that is no limit. */
  readonly used: number | null;
  readonly limit: number | null;
  /** Whether a try may start. */
  readonly open: boolean;
  readonly state: Value;
}

export interface PartUse {
  readonly name: string;
  readonly keyed: boolean;
  /** How many keys are in use. */
  readonly count: number;
  /** The fullest. */
  readonly keys: readonly KeyUse[];
}

export function fullness({ used, limit }: KeyUse): number {
  return used === null ? 0 : limit ? used / limit : 1;
}

export function fullest(keys: readonly KeyUse[]): KeyUse[] {
  return keys.toSorted((a, b) => Number(a.open) - Number(b.open) || fullness(b) - fullness(a)).slice(0, MAX_KEYS_SHOWN);
}

export function* partUses({ transitions }: Model, { marking, defaults }: Engine): Sliced<PartUse[]> {
  const uses: PartUse[] = [];
  const effort = new Effort();
  for (const [place, arc] of new Map(
    transitions.flatMap((each) => each.uses.map((arc) => [arc.place, arc] as const)),
  )) {
    const keyed = !arc.constants.some(({ field, value }) => field === place.key && value === WHOLE_NET);
    let keys: KeyUse[] = [];
    yield* effort.scan(marking, place, [], 0, MAX_KEYS_SEEN, ({ value }) => {
      effort.looks += 8;
      if (keys.push(keyUseOf(arc, value)) > 4 * MAX_KEYS_SHOWN) keys = fullest(keys);
      return false;
    });
    const idle = keyed || keys.length > 0 ? undefined : orUndefined(() => defaults?.unstored(place, WHOLE_NET));
    if (idle) keys.push(keyUseOf(arc, idle));
    uses.push({ name: arc.use?.name as string, keyed, count: marking.stock(place).size, keys: fullest(keys) });
  }
  return uses;
}

function keyUseOf({ place, use, constants }: ArcModel, state: Value): KeyUse {
  const { used = null, limit = null } = orUndefined(() => use?.usage?.(state)) ?? {};
  const open = constants.every(({ field, value }) => state[field] === value);
  return { key: state[place.key as string] as Scalar, used, limit, open, state };
}

/** A part's function that throws raises an incident when a firing calls it. Looking must not. */
function orUndefined<T>(call: () => T): T | undefined {
  try {
    return call();
  } catch {
    return undefined;
  }
}
