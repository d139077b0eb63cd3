import type { Token } from '../../engine/token.js';
import { invariant } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import type { Placing } from '../../net/tokens/colour.js';
import { type Directory, isKeyed, keyOf } from '../routing/directory.js';
import type { Firing } from '../state/firing.js';
import type { Ledger } from '../state/ledger.js';
import type { Share, WireToken } from '../stored/parcel.js';
import { arrivalTime, wirePlacing, wireToken } from '../stored/parcel.js';
import type { Lanes } from './lanes.js';
import type { Links } from './links.js';
import type { Pressure, Source } from './pressure.js';
import type { Visits } from './visits.js';

/** Borrowed tokens go back in messages of about this size. */
const RETURN_BYTES = 256 * 1024;
const NOBODY: readonly string[] = [];

/** Lands puts here or sends them on, each to the partition that owns its key (S7). */
export class Dispatch {
  /** A running total of the memory of the tokens that went to a peer or a lane. It counts towards a firing's growth. */
  sentBytes = 0;

  constructor(
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly links: Links,
    private readonly lanes: Lanes,
    private readonly pressure: Pressure,
    private readonly visits: Visits,
  ) {}

  /** Returns the peers that were sent any. */
  put(placings: readonly Placing[], firing?: Firing): readonly string[] {
    const { ledger, directory, visits } = this;
    const { now } = ledger.marking;
    const landed: WireToken[] | undefined = ledger.observer && [];
    const kept = firing && visits.any ? visits.keptKeys(firing, placings) : undefined;
    let others: WireToken[] | undefined;
    for (const placing of placings) {
      const { place, value } = placing;
      if (directory.changing ? this.landsAtOnce(placing, firing) : directory.isOwn(place, value)) {
        ledger.put(place, value, now + placing.delayMs, 'own', placing.origin);
        landed?.push(wirePlacing(placing, now));
      } else if (kept?.has(keyOf(place, value))) {
        visits.keep(ledger.put(place, value, now, 'borrowed', placing.origin) as Token);
        landed?.push(wirePlacing(placing, now));
      } else {
        const earlier = visits.any ? visits.sending(placing) : undefined;
        if (earlier) this.giveBack(earlier);
        others ??= [];
        others.push(wirePlacing(placing, now));
        this.sentBytes += ledger.marking.bytesFor(place, value);
      }
    }
    if (landed?.length) ledger.observe({ is: 'land', tokens: landed });
    return others ? this.relay({ is: 'put', tokens: others }, { feeder: firing?.transition }) : NOBODY;
  }

  /** Sends borrowed tokens back to the partitions that own their keys. */
  giveBack(tokens: readonly Token[]): void {
    let wires: WireToken[] = [];
    let bytes = 0;
    for (const token of tokens) {
      invariant(token.tenure === 'borrowed' && token.state !== 'locked', 'only an unused loan is given back');
      this.ledger.remove(token);
      wires.push(wireToken(token, this.ledger.marking.now));
      bytes += token.bytes;
      if (bytes < RETURN_BYTES && token !== tokens.at(-1)) continue;
      this.relay({ is: 'return', tokens: wires }, {});
      [wires, bytes] = [[], 0];
    }
  }

  /**
   * Routes checked tokens. Each peer or lane gets its part in one piece, so what is for one key lands in one step.
   * `waited` is for a share that comes out of its lane. Returns the peers that were sent any.
   */
  relay({ is, tokens }: Share, source: Source, waited = false): string[] {
    const { directory } = this;
    const sent = new Map<string, WireToken[]>();
    const kept = new Map<string, WireToken[]>();
    for (const wire of tokens) {
      const place = directory.place(wire[0]) as PlaceModel;
      const lane = directory.changing && !waited ? directory.laneOf(place, wire[1]) : undefined;
      const parts = lane === undefined ? sent : kept;
      const name = lane ?? directory.destinationOf(place, wire[1]);
      if (!parts.get(name)?.push(wire)) parts.set(name, [wire]);
    }
    for (const [lane, part] of kept) {
      this.lanes.add(lane, { is, tokens: part });
      this.pressure.setAside(source);
    }
    const here = sent.get(directory.self.id);
    if (here) this.land({ is, tokens: here }, source);
    sent.delete(directory.self.id);
    for (const [peer, part] of sent) {
      const link = this.links.to(peer);
      if (source.feeder) link.feeders.add(source.feeder);
      this.links.send(link, { is, tokens: part });
    }
    return [...sent.keys()];
  }

  /** Puts checked tokens in this partition's marking, whatever the routes say. */
  land({ is, tokens }: Share, { link }: Source): void {
    const { ledger } = this;
    if (is === 'put') ledger.observe({ is: 'land', tokens });
    for (const wire of tokens) {
      const place = this.directory.place(wire[0]) as PlaceModel;
      const token = ledger.put(place, wire[1], arrivalTime(wire, ledger.marking.now), 'own', wire[4]);
      if (token && link && is === 'put') this.pressure.landed(link, place);
    }
  }

  /** A firing's puts to its own key land at once, also while that key is on its way out or in. */
  private landsAtOnce({ place, value }: Placing, firing: Firing | undefined): boolean {
    if (firing && !place.external && isKeyed(place) && keyOf(place, value) === firing.key) return true;
    return this.directory.isOwn(place, value) && this.directory.laneOf(place, value) === undefined;
  }
}
