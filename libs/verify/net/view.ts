import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { MarkingSource } from '../../net/scenarios/marking-checker.js';
import { show, showSpan } from '../../net/scenarios/trace.js';
import type { Binding } from '../../net/transition.js';
import type { Bounds } from '../search/space.js';
import type { TokenAtom } from './atoms.js';
import type { State } from './state.js';

/** What has been asked of `m`, by its method. */
export class Reads {
  readonly in = new Set<PlaceModel>();
  readonly all = new Set<PlaceModel>();
  readonly running = new Set<TransitionModel>();

  get size(): number {
    return this.in.size + this.all.size + this.running.size;
  }
}

/** Reads the loaded state: for invariants, for the report's bounds, and as text for a trace. */
export class StateView implements MarkingSource {
  /** An archive that a check has read, but that is left out of the states. See `ArchiveRead`. */
  missingArchive: PlaceModel | undefined;
  /** If given, it collects what the checks read. */
  reads: Reads | undefined = undefined;
  private readonly inPlace: Float64Array;
  private readonly maxInPlace: Float64Array;
  private alike = 0;
  private total = 0;

  constructor(
    private readonly model: Model,
    private readonly state: State,
    private readonly keeps: (place: PlaceModel) => boolean,
  ) {
    this.inPlace = new Float64Array(model.places.length);
    this.maxInPlace = new Float64Array(model.places.length);
  }

  tokens(place: PlaceModel, all: boolean): Value[] {
    const { state } = this;
    if (!this.keeps(place)) this.missingArchive = place;
    this.reads?.[all ? 'all' : 'in'].add(place);
    const values: Value[] = [];
    const add = (tokens: readonly TokenAtom[], times: number) => {
      for (const token of tokens) for (let n = 0; n < times && token.place === place; n++) values.push(token.value);
    };
    for (const atom of all ? state.atoms : state.free[place.index]!) add(atom.holds, state.count(atom));
    if (all || !place.tested) for (const { shares } of state.transits) for (const { tokens } of shares) add(tokens, 1);
    return values;
  }

  running(transition: TransitionModel): Binding[] {
    this.reads?.running.add(transition);
    const bindings: Binding[] = [];
    for (const firing of this.state.firings) {
      for (
        let n = firing.match.transition === transition && !firing.ticket ? this.state.count(firing) : 0;
        n > 0;
        n--
      ) {
        bindings.push(firing.match.binding);
      }
    }
    return bindings;
  }

  present(place: PlaceModel, test: (token: TokenAtom) => boolean): number {
    let count = 0;
    for (const atom of this.state.atoms) {
      for (const token of atom.holds) if (token.place === place && test(token)) count += this.state.count(atom);
    }
    return count;
  }

  /** The lowest firing id that no atom carries. Reusing ids keeps the state space finite. */
  leastUnusedId(): number {
    const used = new Set(this.state.atoms.flatMap(({ ids }) => ids));
    let id = 1;
    while (used.has(id)) id++;
    return id;
  }

  /** Raises the bounds to cover the loaded state. */
  measure(): void {
    const { state, inPlace, maxInPlace } = this;
    let total = 0;
    inPlace.fill(0);
    for (const atom of state.atoms) {
      const count = state.count(atom);
      if (atom.is === 'token' && count > this.alike) this.alike = count;
      for (const { place } of atom.holds) {
        total += count;
        inPlace[place.index]! += count;
        if (inPlace[place.index]! > maxInPlace[place.index]!) maxInPlace[place.index] = inPlace[place.index]!;
      }
    }
    if (total > this.total) this.total = total;
  }

  bounds(): Bounds {
    const kept = this.model.places.filter(this.keeps);
    const places = Object.fromEntries(kept.map(({ name, index }) => [name, this.maxInPlace[index]!]));
    return { places, alike: this.alike, total: this.total };
  }

  marking(): Record<string, string[]> {
    const { state } = this;
    const places = new Map<string, string[]>(this.model.places.map(({ name }) => [name, []]));
    for (const atom of state.atoms) {
      const times = state.count(atom) > 1 ? `${state.count(atom)} × ` : '';
      const tokens = atom.is === 'transit' ? atom.shares.flatMap((share) => share.tokens) : atom.holds;
      const holder = atom.is === 'firing' ? `, locked by ${atom.match.transition.name}` : '';
      const where = {
        token: '',
        spent: '',
        owed: '',
        firing: holder,
        transit: ', in transit',
        incident: ', locked by an incident',
      }[atom.is];
      for (const { place, value, delayMs } of tokens) {
        const delay = atom.is === 'token' && delayMs > 0 ? `, put with a delay of ${showSpan(delayMs)}` : '';
        places.get(place.name)!.push(`${times}${show(value)}${where}${delay}`);
      }
    }
    return Object.fromEntries([...places].filter(([, tokens]) => tokens.length > 0));
  }
}
