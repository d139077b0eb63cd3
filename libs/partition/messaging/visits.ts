/**
 * Lets a firing's puts to a borrowed key stay here until the step ends, on loan, so that further firings can use them. A key
 * that many bindings want so travels once for all of them.
 *
 * Such a put counts as landed at once. That keeps S7 only if every earlier put to the key has landed too. A *visit* lasts from
 * the fetch of a key until its tokens go back. What was put before the fetch has landed when the grant comes, since links
 * keep their order. So it is enough that nothing has been sent to the key during the visit. A later put that is
 * sent must not arrive first, so what has stayed goes back before it.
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
  /** The puts that have stayed since the last step ended, by key. */
  private readonly kept = new Map<unknown, Token[]>();

  get any(): boolean {
    return this.byKey.size > 0 || this.kept.size > 0;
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

  keep(token: Token): void {
    const key = keyOf(token.place, token.value);
    this.borrowed.add(token);
    if (!this.kept.get(key)?.push(token)) this.kept.set(key, [token]);
  }

  /** Notes that the put is about to be sent. Returns the tokens that must go back before it. */
  sending({ place, value }: Placing): Token[] | undefined {
    const key = keyOf(place, value);
    const [visit, earlier] = [this.byKey.get(key), this.kept.get(key)];
    if (visit) visit.overtaken = true;
    this.kept.delete(key);
    return earlier?.filter(({ state }) => state === 'available');
  }

  /** What has stayed is on its way back now, so a visit that goes on must not keep a later put. */
  endStep(): void {
    for (const key of this.kept.keys()) {
      const visit = this.byKey.get(key);
      if (visit?.granted) visit.overtaken = true;
    }
    this.kept.clear();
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
