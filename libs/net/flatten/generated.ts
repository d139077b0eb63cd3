/** The places and transitions that stand for options of the API. */
import { isRecord } from '../checks.js';
import { milliseconds } from '../duration.js';
import { refuse } from '../errors.js';
import type { Value } from '../model.js';
import { anyRecord, many, type PlaceDefinition, place, type Tokens } from '../place.js';
import { type ArcDefinition, type TransitionDefinition, transition } from '../transition.js';
import { within } from './scope.js';
import { type Subnet, subnet } from './subnet.js';
import type { Part, Use } from './use.js';

/** Above any that a user gives, so that nothing takes a token whose time is over. */
const FIRST = Number.MAX_SAFE_INTEGER;

/** For a place's `ttl` (S22). */
export function expiryOf(from: PlaceDefinition): TransitionDefinition[] {
  const { ttl } = from.options;
  if (!ttl) return [];
  const { after, to, as = (token: unknown) => token } = ttl as typeof ttl & { as?: (token: unknown) => unknown };
  const expire = within(from.name, from.subnet, () =>
    transition('expire', { priority: FIRST })
      .take('token', from)
      .put(to ? { expired: to } : {}, ({ token }) => (to ? { expired: as(token) } : {}) as never),
  ) as unknown as TransitionDefinition;
  return [{ ...expire, inputs: [{ ...(expire.inputs[0] as ArcDefinition), waitedMs: milliseconds(after) }] }];
}

/** For a net's `seeds`. Each has a transition that can fire once. */
export function seedsOf(where: string, seeds: unknown, checked: (where: string, given: unknown) => readonly Tokens[]) {
  if (!isRecord(seeds)) refuse(`${where}: write seeds as { name: [tokens(place, [ … ])] }.`);
  return subnet('seeds', () => {
    const sown = place('put', anyRecord<{ name: string; isPut: boolean }>(), {
      key: 'name',
      default: (name) => ({ name, isPut: false }),
    });
    const transitions = Object.entries(seeds).map(([name, given]) => {
      const lists = checked(`${where}, seed '${name}'`, given);
      const arcs = Object.fromEntries(lists.map(({ place, values }, i) => [i, many(place, values.length)]));
      return transition(name, { priority: FIRST })
        .update('seed', sown, { on: { name: { is: name }, isPut: { is: false } } }, () => ({ name, isPut: true }))
        .put(arcs, () => Object.fromEntries(lists.map(({ values }, i) => [i, values])) as never);
    });
    // Listed, so that a net whose last seed has been removed still has the place that remembers them.
    return { transitions, initial: [{ place: sown, values: [] }] };
  });
}

/** For `inOrder`: a part that lets one firing of a key through at a time. */
export function keyOrder(): Part {
  return subnet('order', () => {
    const Turn = anyRecord<{ key: string; free: boolean }>();
    const turns = place('turns', Turn, { key: 'key', default: (key) => ({ key, free: true }) });
    const ended = place('ended', Turn, { key: 'key' });
    const next = transition('next')
      .take('ended', ended)
      .update('turn', turns, ({ ended }) => ({ ...ended, free: true }))
      .put({}, () => ({}));
    const use: Use<{ key: string; free: boolean }> = {
      ...{ place: turns, when: { free: true }, puts: [ended], spansRetries: true, holdUntilEnded: true },
      start: ({ key }) => ({ key, free: false }),
      ended: (turn, { put }) => put(ended, turn),
    };
    return { transitions: [next], key: undefined, use: () => use };
  }) as Subnet as Part;
}

/**
 * How a firing gets another try. It keeps its tokens, and puts a delayed *ticket*, which has its id and the keys of its
 * parts. This transition takes the ticket with those parts, and the partition then runs the firing's effect again.
 */
export function retryTransition(
  { priority }: TransitionDefinition,
  keyPath: string | undefined,
  parts: readonly ArcDefinition[],
): { again: TransitionDefinition; tickets: Tickets } {
  const fields = new Map<string, string>(keyPath === undefined ? [] : [[keyPath, 'key']]);
  const inputs = parts.map((arc): ArcDefinition => {
    const key = arc.place.key as string;
    const path = arc.on?.[key];
    if (typeof path !== 'string') return arc;
    fields.set(path, fields.get(path) ?? path.replace('.', ' '));
    return { ...arc, on: { ...arc.on, [key]: `ticket.${fields.get(path)}` } };
  });
  const waiting = place('waiting', anyRecord<{ key: string }>(), keyPath === undefined ? {} : { key: 'key' });
  const again = transition('again', { priority })
    .take('ticket', waiting)
    .put({}, () => ({})) as unknown as TransitionDefinition;
  const sources = Array.from(fields, ([path, field]) => [field, ...splitPath(path)] as const);
  const tickets: Tickets = {
    place: waiting as PlaceDefinition,
    ticketFor(firing, binding) {
      const values = sources.map(([field, arc, own]) => [field, ([binding[arc]].flat()[0] as Value)[own]]);
      return Object.freeze({ firing, ...Object.fromEntries(values) });
    },
  };
  return { again: { ...again, inputs: [...again.inputs, ...inputs] }, tickets };
}

export interface Tickets<P = PlaceDefinition> {
  readonly place: P;
  ticketFor(firing: string, binding: Value): Value;
}

function splitPath(path: string): [arc: string, field: string] {
  const dot = path.indexOf('.');
  return [path.slice(0, dot), path.slice(dot + 1)];
}
