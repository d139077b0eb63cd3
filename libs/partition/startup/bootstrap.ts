import { forEach, type Sliced } from '../../engine/slices.js';
import type { Placing } from '../../net/colour.js';
import { wirePlacing } from '../messaging/dispatch.js';
import type { Link } from '../messaging/links.js';
import type { Share } from '../messaging/messages.js';
import type { Parts } from '../parts.js';
import { type AnyFact, Fact, type Phase, type StoredInitial } from '../stored/facts.js';
import { changesOfInitial, hashInitial, initialPlacings } from '../upgrade/initial.js';

const LANE = 'founding';

/** The start of a net (S13): the first partition puts `initial`, and tells the others to begin once it has landed. */
export class Bootstrap {
  private readonly waiting: (() => void)[] = [];
  private initial: StoredInitial | undefined;

  constructor(
    public phase: Phase,
    private readonly parts: Parts,
  ) {}

  /** `stored` is what the log knows of the `initial` that was put. The home key's owner keeps that. */
  *resume(stored: StoredInitial | undefined): Sliced<void> {
    const { model, engine, ledger, directory, links, confirmations } = this.parts;
    this.initial = stored;
    if (directory.own.home.id === directory.self.id && ledger.work.facts) {
      const current = yield* hashInitial(model);
      for (const warning of changesOfInitial(stored, current)) ledger.warn(warning);
      this.initial ??= current;
      this.logInitial();
    }
    const [founder, ...others] = directory.own.layout.partitions.map((member) => member.id);
    if (this.phase === 'begun' || founder !== directory.self.id) return;
    if (this.phase === 'new') {
      yield* this.seed(yield* initialPlacings(model, engine.limits), [founder, ...others]);
      this.enter('seeded');
    }
    confirmations.ask(others, () => {
      for (const peer of others) links.send(links.to(peer), { is: 'begin' });
      this.begin();
    });
  }

  /** Does nothing until the format has a fact for it. */
  logInitial(): void {
    for (const fact of this.initialFacts()) this.parts.ledger.record(fact);
  }

  snapshot(): AnyFact[] {
    return [[Fact.Phase, this.phase], ...this.initialFacts()];
  }

  begin(): void {
    const { lanes, dispatch } = this.parts;
    this.enter('begun');
    for (const share of lanes.take(LANE)) dispatch.relay(share, {});
    for (const then of this.waiting.splice(0)) then();
  }

  /** Another net's put waits, or in a unique place it could absorb an initial token that is still on its way. */
  setAside(link: Link, share: Share): void {
    this.parts.lanes.add(LANE, share);
    this.parts.pressure.setAside({ link });
  }

  whenBegun(then: () => void): void {
    if (this.phase === 'begun') then();
    else this.waiting.push(then);
  }

  private initialFacts(): AnyFact[] {
    return this.initial && this.parts.ledger.mayRecord(Fact.Initial) ? [[Fact.Initial, this.initial]] : [];
  }

  private *seed(placings: readonly Placing[], members: readonly string[]): Sliced<void> {
    const { ledger, directory, links } = this.parts;
    const { now } = ledger.marking;
    if (ledger.observer) ledger.observe({ is: 'seed', tokens: placings.map((each) => wirePlacing(each, now)) });
    let dealt = 0;
    yield* forEach(placings, (placing) => {
      const { place, value, delayMs } = placing;
      // A lent pool is dealt round, so that every partition can start without borrowing.
      const pooled = place.lent && place.key === undefined;
      const owner = pooled ? (members[dealt++ % members.length] as string) : directory.destinationOf(place, value);
      if (owner === directory.self.id) ledger.put(place, value, now + delayMs);
      else links.send(links.to(owner), { is: 'seed', tokens: [wirePlacing(placing, now)] });
    });
  }

  private enter(phase: Phase): void {
    this.phase = phase;
    this.parts.ledger.record([Fact.Phase, phase]);
  }
}
