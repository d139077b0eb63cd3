/** Which events can affect each other. Two that cannot may be taken in either order, with the same result. */
import type { Atom, TokenAtom } from '../net/atoms.js';
import type { Reads } from '../net/view.js';
import { type Counter, type Event, type Events, landing, listIn, surelyLanding } from './events.js';

/** Events that join a stubborn set together. */
export class Group {
  readonly events: Int32Array;
  /** The number of the last set that it joined. */
  joined = 0;

  constructor(
    events: Iterable<Event>,
    /** For events that compete for a unique token's identity which nothing ever frees: once it is taken, none of them matters. */
    readonly settledBy?: Counter,
  ) {
    this.events = Int32Array.from(new Set(events), ({ index }) => index);
  }
}

export class Dependence {
  /** By event: all that it can disable, be disabled by, or not commute with. */
  readonly conflicts: readonly (readonly Group[])[];
  /** By event: for each thing that it may lack, the events of which one must come first. */
  readonly needs: readonly (readonly { atom: Atom; copies: number; enablers: Group }[])[];
  readonly tests: readonly (readonly { counter: Counter; limit: number; enablers: Group }[])[];
  private readonly groups = new Map<readonly Event[], Group>();

  constructor(
    private readonly events: Events,
    reads: Reads,
  ) {
    const { all } = events;
    const indexed = <K>(keysOf: (event: Event) => Iterable<K>) => {
      const lists = new Map<K, Event[]>();
      for (const event of all) for (const key of new Set(keysOf(event))) listIn(lists, key).push(event);
      return (key: K) => this.groupOf(listIn(lists, key));
    };
    const needing = indexed(({ needs }) => needs);
    const removing = indexed(usedUp);
    const testing = indexed(({ tests }) => tests.map(([counter]) => counter));
    const sharedBy = this.sharedThings();
    const sharing = indexed((event) => sharedBy.get(event) ?? []);
    const adding = indexed((event) => [...event.adds, ...landing(event)]);
    const raised = inverted([...new Set(all.flatMap(({ tests }) => tests.map(([counter]) => counter)))], 'raisers');
    // So that the search still sees the highest value of each: no lowering goes before a raising that could come first.
    const lowered = inverted([...events.copies.values(), ...[...events.fillings.values()].flat()], 'lowerers');
    const visible = all.filter((event) => isVisible(event, reads));
    const isSeen = new Set(visible);
    const identityGroups = new Map<string, Group>();
    const ofShared = (thing: string) => {
      const counter = events.identities.get(thing);
      if (!counter || counter.lowerers.length > 0) return sharing(thing);
      if (!identityGroups.has(thing))
        identityGroups.set(
          thing,
          new Group(
            Array.from(sharing(thing).events, (i) => all[i]!),
            counter,
          ),
        );
      return identityGroups.get(thing)!;
    };

    this.conflicts = all.map((event) => [
      ...new Set([
        ...usedUp(event).map(needing),
        ...event.needs.map(removing),
        ...event.tests.map(([counter]) => this.groupOf(counter.raisers)),
        ...(raised.get(event) ?? []).map(testing),
        ...(lowered.get(event) ?? []).map((counter) => this.groupOf(counter.raisers)),
        ...(sharedBy.get(event) ?? []).map(ofShared),
        ...(isSeen.has(event) ? [this.groupOf(visible)] : []),
      ]),
    ]);
    const enablersOf = (atom: Atom) => {
      if (atom.is === 'transit') return sharing(channelOf(atom.shares[0]!));
      return atom.is === 'firing' && atom.cancelled.length > 0 ? sharing(cancellationOf(atom)) : adding(atom);
    };
    this.needs = all.map(({ needs }) =>
      Array.from(new Set(needs), (atom) => ({
        atom,
        copies: needs.filter((each) => each === atom).length,
        enablers: enablersOf(atom),
      })),
    );
    this.tests = all.map(({ tests }) =>
      tests.map(([counter, limit]) => ({ counter, limit, enablers: this.groupOf(counter.lowerers) })),
    );
  }

  private groupOf(events: readonly Event[]): Group {
    if (!this.groups.has(events)) this.groups.set(events, new Group(events));
    return this.groups.get(events)!;
  }

  /** By event: the things whose state depends on the order of the events that share them. */
  private sharedThings(): Map<Event, string[]> {
    const { all, atoms, identities, cancellers } = this.events;
    const shared = new Map<Event, string[]>();
    const share = (events: readonly Event[], thing: string) => {
      for (const event of events) listIn(shared, event).push(thing);
    };
    const channels = new Set(atoms.flatMap((atom) => (atom.is === 'transit' ? channelOf(atom.shares[0]!) : [])));
    for (const event of all) {
      const { needs, adds, shares, settles } = event;
      const sure = surelyLanding(event);
      const touched = [...needs, ...adds];
      const things = [
        ...[...shares, ...touched.flatMap((atom) => (atom.is === 'transit' ? atom.shares : []))]
          .map(channelOf)
          .filter((each) => channels.has(each)),
        ...touched.flatMap((atom) =>
          atom.is === 'firing' && atom.match.transition.cancels.length > 0 ? cancellationOf(atom) : [],
        ),
        ...landing(event).flatMap((token) => (sure.includes(token) ? [] : (token.identity ?? []))),
        ...[...settles, ...landing(event).flatMap(this.events.owedFor)].map(({ id }) => `owed ${id}`),
      ];
      for (const thing of things) share([event], thing);
    }
    for (const [identity, { lowerers }] of identities) share(lowerers, identity);
    for (const [firing, counters] of cancellers)
      for (const { raisers, lowerers } of counters) share([...raisers, ...lowerers], cancellationOf(firing));
    return shared;
  }
}

export const channelOf = ({ channel }: { channel: string }): string => `channel ${channel}`;
export const cancellationOf = ({ match }: { match: { name: string } }): string => `cancellation ${match.name}`;

/** What it removes and does not put back in the same step. To take a token and return it unchanged is only to read it. */
function usedUp(event: Event): Atom[] {
  const back: Atom[] = surelyLanding(event);
  return event.removes.filter((atom) => !back.includes(atom) || back.splice(back.indexOf(atom), 1).length === 0);
}

function inverted(counters: readonly Counter[], role: 'raisers' | 'lowerers'): Map<Event, Counter[]> {
  const byEvent = new Map<Event, Counter[]>();
  for (const counter of counters) for (const event of counter[role]) listIn(byEvent, event).push(counter);
  return byEvent;
}

/** Whether it may change what an invariant reads. */
function isVisible(event: Event, reads: Reads): boolean {
  const { removes, adds, lands, shares } = event;
  const isRead = ({ place }: TokenAtom) => reads.in.has(place) || reads.all.has(place);
  if (removes[0]?.is === 'transit') return lands.some(isRead);
  const sure = surelyLanding(event);
  const sent = shares.flatMap(({ tokens }) => tokens);
  if ([...lands, ...sent].some((token) => isRead(token) && token.place.tested && !sure.includes(token))) return true;
  const seen = (atoms: readonly Atom[]) =>
    atoms
      .flatMap((atom) => [
        ...(atom.is === 'token' && reads.in.has(atom.place) ? [`in ${atom.place.index} ${atom.text}`] : []),
        ...atom.holds.flatMap(({ place, text }) => (reads.all.has(place) ? `all ${place.index} ${text}` : [])),
        ...(atom.is === 'firing' && !atom.ticket && reads.running.has(atom.match.transition)
          ? [`running ${atom.match.name}`]
          : []),
      ])
      .sort()
      .join('\n');
  return seen(removes) !== seen([...adds, ...lands, ...sent]);
}
