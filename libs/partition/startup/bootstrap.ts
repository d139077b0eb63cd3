import type { Engine } from '../../engine/engine.js';
import { forEach, type Sliced } from '../../engine/slices.js';
import type { Model } from '../../net/model.js';
import type { Placing } from '../../net/tokens/colour.js';
import type { Confirmations } from '../messaging/confirmations.js';
import type { Dispatch } from '../messaging/dispatch.js';
import type { Lanes } from '../messaging/lanes.js';
import type { Link } from '../messaging/link.js';
import type { Links } from '../messaging/links.js';
import type { Pressure } from '../messaging/pressure.js';
import type { Directory } from '../routing/directory.js';
import type { Ledger } from '../state/ledger.js';
import { type AnyFact, Fact, type StoredInitial } from '../stored/facts.js';
import type { Share } from '../stored/parcel.js';
import { wirePlacing } from '../stored/parcel.js';
import { checkVersion } from '../stored/records.js';
import { formatOf, type RoutingTable } from '../stored/routing-table.js';
import { changesOfInitial, hashInitial, initialPlacings } from '../upgrade/initial.js';

/** This name is stored. */
const LANE = 'founding';

/** The start of a net (S13): the first partition puts `initial`, and tells the others to begin once it has landed. */
export class Bootstrap {
  private readonly waiting: (() => void)[] = [];
  private initial: StoredInitial | undefined;

  constructor(
    private readonly model: Model,
    private readonly engine: Engine,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly links: Links,
    private readonly confirmations: Confirmations,
    private readonly lanes: Lanes,
    private readonly pressure: Pressure,
    private readonly dispatch: Dispatch,
  ) {}

  get hasBegun(): boolean {
    return this.ledger.phase === 'begun';
  }

  /** Goes on from the phase in the log. `stored` is the hash of the `initial` that was put, which the home key's owner keeps. */
  *resume(stored: StoredInitial | undefined): Sliced<void> {
    const { model, engine, ledger, directory, links, confirmations } = this;
    this.initial = stored;
    if (directory.own.home.id === directory.self.id && ledger.work.facts) {
      const current = yield* hashInitial(model);
      for (const warning of changesOfInitial(stored, current)) ledger.warn(warning);
      this.initial ??= current;
      this.logInitial();
    }
    const [founder, ...others] = directory.own.layout.partitions.map((member) => member.id);
    if (this.hasBegun || founder !== directory.self.id) return;
    if (this.ledger.phase === 'new') {
      yield* this.seed(yield* initialPlacings(model, engine.limits), [founder, ...others]);
      this.ledger.enter('seeded');
    }
    confirmations.ask(others, () => {
      for (const peer of others) links.send(links.to(peer), { is: 'begin' });
      this.begin();
    });
  }

  /** Takes up the stored format that the routing table allows, and logs what the earlier format had no fact for. */
  followFormat(table: RoutingTable): void {
    const format = formatOf(table);
    checkVersion(format, `Net '${table.net}'`);
    if (format <= this.ledger.format) return;
    this.ledger.raiseFormat(format);
    this.logInitial();
  }

  snapshot(): AnyFact[] {
    return [[Fact.Phase, this.ledger.phase], ...this.initialFacts()];
  }

  begin(): void {
    const { lanes, dispatch } = this;
    this.ledger.enter('begun');
    for (const share of lanes.take(LANE)) dispatch.relay(share, {});
    for (const then of this.waiting.splice(0)) then();
  }

  /** Another net's put must wait until this net has begun. In a `unique` place it could otherwise displace an initial token. */
  setAside(link: Link, share: Share): void {
    this.lanes.add(LANE, share);
    this.pressure.setAside({ link });
  }

  whenBegun(then: () => void): void {
    if (this.hasBegun) then();
    else this.waiting.push(then);
  }

  private logInitial(): void {
    for (const fact of this.initialFacts()) this.ledger.record(fact);
  }

  private initialFacts(): AnyFact[] {
    return this.initial && this.ledger.mayRecord(Fact.Initial) ? [[Fact.Initial, this.initial]] : [];
  }

  private *seed(placings: readonly Placing[], members: readonly string[]): Sliced<void> {
    const { ledger, directory, links } = this;
    const { now } = ledger.marking;
    if (ledger.observer) ledger.observe({ is: 'seed', tokens: placings.map((each) => wirePlacing(each, now)) });
    let dealt = 0;
    yield* forEach(placings, (placing) => {
      const { place, value, delayMs } = placing;
      // A lent pool's tokens go to the partitions in turn, so that every partition can start without borrowing.
      const pooled = place.lent && place.key === undefined;
      const owner = pooled ? (members[dealt++ % members.length] as string) : directory.destinationOf(place, value);
      if (owner === directory.self.id) ledger.put(place, value, now + delayMs);
      else links.send(links.to(owner), { is: 'seed', tokens: [wirePlacing(placing, now)] });
    });
  }
}
