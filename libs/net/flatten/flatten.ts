/** Turns subnets, parts, retries and times to live into plain places and transitions. */
import { givesKey } from '../arcs.js';
import { isKind } from '../checks.js';
import { refuse } from '../errors.js';
import { definitionOf, type PlaceDefinition } from '../place.js';
import type { ArcDefinition, PartUse, TransitionDefinition } from '../transition.js';
import type { Transition } from '../transition-types.js';
import { expiryOf, keyOrder, retryTransition, type Tickets } from './generated.js';
import { within } from './scope.js';
import type { Subnet } from './subnet.js';
import { WHOLE_NET } from './use.js';

export interface FlatTransition extends TransitionDefinition {
  /** What the user wrote, by which mocks and invariants name it. */
  readonly source?: TransitionDefinition;
  /** Given if a firing may have several tries. */
  readonly tickets?: Tickets;
  /** For the transition that takes those tickets: the name of the one whose firings they are. */
  readonly resumes?: string;
}

export class Flattener {
  readonly transitions: FlatTransition[] = [];
  readonly subnets = new Set<Subnet>();

  constructor(private readonly where: string) {}

  add(item: unknown): void {
    if (isKind(item, 'transition')) this.addTransition(item as TransitionDefinition);
    else if (isKind(item, 'unfinished'))
      refuse(
        `${this.where}: transition '${(item as Transition).name}' declares no outputs. End it with .put() or .branch().`,
      );
    else if (!isKind(item, 'subnet'))
      refuse(`${this.where}: transitions may hold only transitions, made with transition(name), and subnets.`);
    else if (!this.subnets.has(item as Subnet)) {
      this.subnets.add(item as Subnet);
      for (const each of (item as Subnet).transitions) this.add(each);
    }
  }

  /** Call it last. `others` are the net's own places that no arc need name. */
  addExpiries(others: readonly PlaceDefinition[], imported: readonly PlaceDefinition[]): void {
    const places = new Set([...this.transitions.flatMap(placesOf), ...others]);
    const included = new Set([
      ...this.transitions.map(({ subnet }) => subnet),
      ...Array.from(this.subnets, ({ name }) => name),
    ]);
    for (const place of places) {
      if (place.subnet !== undefined && !included.has(place.subnet) && !imported.includes(place))
        refuse(
          `${this.where} uses '${place.name}', and lacks the rest of its subnet. List '${place.subnet}' among the transitions.`,
        );
      for (const expiry of imported.includes(place) ? [] : expiryOf(place)) {
        this.transitions.push(expiry);
        for (const next of placesOf(expiry)) places.add(next);
      }
    }
  }

  private addTransition(source: TransitionDefinition): void {
    const { name, subnet = `${name}.retry`, effect } = source;
    if (source.parts.length === 0 && !effect?.retry) {
      this.transitions.push(source);
      return;
    }
    const generated = <T>(build: () => T) => within(`${name}.retry`, subnet, build);
    const bound = source.inputs.filter((input) => input.kind !== 'guard' && input.as !== undefined) as ArcDefinition[];
    const keyArc = bound.find((arc, slot) => givesKey(arc, slot));
    const keyPath = keyArc && `${keyArc.as}.${keyArc.place.key}`;
    const order = effect?.retry?.inOrder ? [{ part: generated(keyOrder), options: { key: keyPath } }] : [];
    const parts = [...order, ...source.parts];
    const arcs = parts.map((each) => arcFor(name, bound[0], each));
    const holdUntilEnded = effect?.holdUntilEnded || arcs.some(({ use }) => use?.holdUntilEnded);
    // A rerun after a crash is another start of the effect, so it too must pass the parts that count starts.
    const mayRepeat =
      effect?.retry || (effect && effect.onInterrupt !== 'fail' && arcs.some(({ use }) => use?.launched));
    const ofEachTry = arcs.filter(({ use }) => !use?.spansRetries);
    const retrying = mayRepeat ? generated(() => retryTransition(source, keyPath, ofEachTry)) : undefined;
    this.transitions.push({
      ...source,
      source,
      inputs: [...source.inputs, ...arcs],
      effect: effect && { ...effect, holdUntilEnded },
      tickets: retrying?.tickets,
    });
    if (retrying) this.transitions.push({ ...retrying.again, resumes: name });
    for (const { part } of parts) this.add(part);
  }
}

export function placesOf({ inputs, outcomes }: TransitionDefinition): PlaceDefinition[] {
  return [
    ...inputs.flatMap((input) => (input.kind === 'guard' ? [] : [input.place, ...(input.use?.puts ?? [])])),
    ...outcomes.flatMap(({ arcs }) => arcs.map((arc) => arc.place)),
  ] as PlaceDefinition[];
}

function arcFor(transition: string, first: ArcDefinition | undefined, { part, options }: PartUse): ArcDefinition {
  const where = `Transition '${transition}', use(${part.name})`;
  if (!first) refuse(`${where}: the transition has no token to use it for. Take one first.`);
  const { key = part.key === undefined ? undefined : `${first.as}.${part.key}`, ...rest } = options;
  const use = part.use(rest);
  const place = definitionOf(where, use?.place);
  for (const each of use.puts ?? []) definitionOf(`${where}, puts`, each);
  const constants = Object.entries(use.when ?? {}).map(([field, is]) => [field, { is }]);
  return {
    kind: 'update',
    as: `use ${part.name}`,
    place,
    on: { [place.key as string]: key ?? { is: WHOLE_NET }, ...Object.fromEntries(constants) },
    use: { ...use, name: part.name },
    update: (token, context) => use.start(token, context as never),
  };
}
