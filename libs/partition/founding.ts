import { Colours, type Placing } from '../net/colour.js';
import { messageOf, PetrimeshError } from '../net/errors.js';
import type { Limits } from '../net/limits.js';
import type { Model } from '../net/model.js';
import { wirePlacing } from './dispatch.js';
import type { Link } from './links.js';
import type { Share } from './messages.js';
import type { Parts } from './parts.js';
import { Fact, type Phase } from './stored/facts.js';

const LANE = 'founding';

export function initialPlacings(model: Model, limits: Limits): Placing[] {
  const colours = new Colours(limits);
  try {
    return model.initial.flatMap(({ place, values }) => colours.placings(place, values));
  } catch (error) {
    throw new PetrimeshError('input', `The initial marking of net '${model.name}' is wrong. ${messageOf(error)}`);
  }
}

/** The start of a net (S13): the first partition puts `initial`, and tells the others to begin once it has landed. */
export class Founding {
  private readonly waiting: (() => void)[] = [];

  constructor(
    public phase: Phase,
    private readonly parts: Parts,
  ) {}

  resume(initial: () => readonly Placing[]): void {
    const { directory, links, confirmations } = this.parts;
    const [founder, ...others] = directory.own.layout.partitions.map((member) => member.id);
    if (this.phase === 'begun' || founder !== directory.self.id) return;
    if (this.phase === 'new') {
      this.seed(initial(), [founder, ...others]);
      this.enter('seeded');
    }
    confirmations.ask(others, () => {
      for (const peer of others) links.send(links.to(peer), { is: 'begin' });
      this.begin();
    });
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

  private seed(placings: readonly Placing[], members: readonly string[]): void {
    const { ledger, directory, links } = this.parts;
    const { now } = ledger.marking;
    if (ledger.observer) ledger.observe({ is: 'seed', tokens: placings.map((each) => wirePlacing(each, now)) });
    let dealt = 0;
    for (const placing of placings) {
      const { place, value, delayMs } = placing;
      // A lent pool is dealt round, so that every partition can start without borrowing.
      const pooled = place.lent && place.key === undefined;
      const owner = pooled ? (members[dealt++ % members.length] as string) : directory.destinationOf(place, value);
      if (owner === directory.self.id) ledger.put(place, value, now + delayMs);
      else links.send(links.to(owner), { is: 'seed', tokens: [wirePlacing(placing, now)] });
    }
  }

  private enter(phase: Phase): void {
    this.phase = phase;
    this.parts.ledger.record([Fact.Phase, phase]);
  }
}
