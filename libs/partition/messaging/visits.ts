/**
 * Lets a firing's puts to a borrowed key stay here until the step ends, on loan, so that further firings can use them. A key
 * that many bindings want so travels once for all of them.
 *
 * Such a put counts as landed at once. That keeps S7 only if every earlier put to the key has landed too. A *visit* lasts from
 * the fetch of a key until its tokens go back. What was put before the fetch has landed when the grant comes, since links
 * keep their order. So it is enough that nothing has been sent to the key during the visit.
 */
import type { Token } from '../../engine/token.js';
import type { Placing } from '../../net/tokens/colour.js';
import { keyOf } from '../routing/directory.js';
import type { Firing } from '../state/firing.js';

interface Visit {
  fetches: number;
  granted: boolean;
  /** Whether a put to the key has been sent since the visit began. */
  overtaken: boolean;
}

export class Visits {
  /** Every token that is here on loan, by whichever protocol. */
  readonly borrowed = new Set<Token>();
  private readonly byKey = new Map<unknown, Visit>();

  get any(): boolean {
    return this.byKey.size > 0;
  }

  begin(key: unknown): void {
    const visit = this.byKey.get(key);
    if (visit) visit.fetches++;
    else this.byKey.set(key, { fetches: 1, granted: false, overtaken: false });
  }

  granted(key: unknown): void {
    (this.byKey.get(key) as Visit).granted = true;
  }

  end(key: unknown): void {
    if (--(this.byKey.get(key) as Visit).fetches === 0) this.byKey.delete(key);
  }

  sent({ place, value }: Placing): void {
    const visit = this.byKey.get(keyOf(place, value));
    if (visit) visit.overtaken = true;
  }

  /** The keys whose puts may all stay. One that could not stay must land together with the others, so then none does. */
  keptKeys({ taken, transition }: Firing, placings: readonly Placing[]): Set<unknown> | undefined {
    let keys: Set<unknown> | undefined;
    for (const { tenure, place, value } of taken) {
      const visit = tenure === 'borrowed' ? this.byKey.get(keyOf(place, value)) : undefined;
      if (visit?.granted && !visit.overtaken) keys = (keys ?? new Set()).add(keyOf(place, value));
    }
    for (const { place, value, delayMs } of keys ? placings : []) {
      const mayStay = place.lent && !place.external && delayMs === 0 && !transition.fills.includes(place);
      if (!mayStay && !place.archive) keys?.delete(keyOf(place, value));
    }
    return keys;
  }
}
