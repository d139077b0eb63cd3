import type { PlaceModel, Value } from './model.js';
import { DELAY } from './place.js';
import { type Colours, isTimed, type Placing } from './tokens/colour.js';

interface Sum extends Placing {
  readonly field: string;
  total: number;
}

/** The tokens that parts have put with `add`, and that have yet to be sent. */
export class Sums {
  private sums: Sum[] = [];
  /** By place and key. */
  private readonly latest = new Map<PlaceModel, Map<unknown, Sum>>();

  constructor(private readonly colours: Colours) {}

  get any(): boolean {
    return this.sums.length > 0;
  }

  /** Throws if the token does not fit. Only the first of a sum is checked against the colour. */
  add(place: PlaceModel, put: unknown, field: string): void {
    const token = (isTimed(put) ? put.token : put) as Value;
    const amount = token?.[field];
    if (!Number.isFinite(amount)) throw new Error(`It added a token whose '${field}' is not a number.`);
    const byKey = this.latest.get(place) ?? new Map<unknown, Sum>();
    const key = place.key === undefined ? undefined : token[place.key];
    const last = byKey.get(key);
    if (
      last?.field === field &&
      last.delayMs === (isTimed(put) ? put[DELAY] : 0) &&
      differOnlyIn(field, last.value, token)
    ) {
      last.total += amount as number;
      return;
    }
    const { value, delayMs } = this.colours.placing(place, put);
    const sum = { place, value, delayMs, field, total: amount as number };
    this.sums.push(sum);
    this.latest.set(place, byKey.set(key, sum));
  }

  take(): Placing[] {
    const { sums } = this;
    this.sums = [];
    this.latest.clear();
    return sums.map(({ place, value, delayMs, field, total }) => ({
      place,
      value: total === value[field] ? value : Object.freeze({ ...value, [field]: total }),
      delayMs,
    }));
  }
}

function differOnlyIn(field: string, a: Value, b: Value): boolean {
  for (const name in a) if (name !== field && a[name] !== b[name]) return false;
  for (const name in b) if (!(name in a)) return false;
  return true;
}
