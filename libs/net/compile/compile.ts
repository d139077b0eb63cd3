/** Builds the model of a net from its definitions, refusing one that breaks a rule. */
import { quoted } from '../checks.js';
import { milliseconds } from '../duration.js';
import { PetrimeshError, refuse } from '../errors.js';
import { type FlatTransition, placesOf } from '../flatten/flatten.js';
import type { Migration } from '../migration.js';
import type { Model, PlaceModel, TransitionModel } from '../model.js';
import type { Component } from '../net.js';
import { anyRecord, type Place, type PlaceDefinition } from '../place.js';
import { checkDiskArcs } from './disk-rules.js';
import { joinArcs, requireScalar } from './joins.js';
import { applyRules, checkDefaults } from './rules.js';

/** The places that one part of a composed net can name, by their definitions. */
type Scope = ReadonlyMap<Place<unknown>, PlaceModel>;

export function compile(name: string, parts: readonly Component[]): Model {
  checkDistinct(`Net '${name}' is composed of two nets named`, parts);
  const places: PlaceModel[] = [];
  const scopes = new Map(parts.map((part) => [part, ownPlaces(part, places)]));
  const transitions: TransitionModel[] = [];
  const initial: Model['initial'][number][] = [];
  const migrations = new Map<string, { to: PlaceModel | undefined; convert: Migration['convert'] }>();
  for (const [part, scope] of scopes) {
    for (const { owner, place } of part.imports) scope.set(place, importedPlace(part, owner, place, parts, places));
    const resolve = (place: Place<unknown>) => scope.get(place) as PlaceModel;
    const own = (what: string, place: Place<unknown>) =>
      resolve(place).net === part.name
        ? resolve(place)
        : refuse(`Net '${part.name}': '${place.name}' is imported, so it cannot be in its ${what}. Remove it there.`);
    for (const place of part.inputs) own('inputs', place).input = true;
    for (const place of part.outputs) own('outputs', place).output = true;
    for (const { place, values } of part.initial) initial.push({ place: own('initial', place), values });
    for (const { from, to, convert } of part.migrations) {
      const id = idOf(part.name, from.name, from.version);
      if (migrations.has(id)) refuse(`Net '${part.name}' has two migrations from '${from.name}'. Keep one.`);
      if (places.some((place) => place.id === id))
        refuse(
          `Net '${part.name}' has a migration from '${from.name}', and still has that place. Give the place version: ${from.version + 1}.`,
        );
      migrations.set(id, { to: to ? own('migrations', to) : undefined, convert });
      if (to?.options.default)
        refuse(
          `Net '${part.name}': no migration can lead to '${to.name}', which has a default (S19). Lead it to a place that a transition applies.`,
        );
    }
    checkDistinct(`Net '${part.name}' has two transitions named`, part.transitions);
    for (const definition of part.transitions) {
      transitions.push(transitionModel(transitions, part.name, definition, resolve));
    }
  }
  qualifySharedNames(name, places);
  qualifySharedNames(name, transitions);
  applyRules(places, transitions);
  checkDefaults(places, transitions, initial);
  for (const transition of transitions) checkDiskArcs(transition);
  const setups = parts.flatMap((part) => part.setup ?? []);
  const silenced = parts.flatMap((part) => part.silence.map((name) => ({ net: part.name, name })));
  return {
    name,
    places,
    transitions,
    initial,
    migrations,
    setups,
    silenced,
    placeOf: placeFinder(name, [...scopes.values()]),
  };
}

/** The places that a net names outside its transitions. */
export function listedPlaces({ inputs, outputs, migrations, initial }: Component): PlaceDefinition[] {
  return [
    ...inputs,
    ...outputs,
    ...migrations.flatMap(({ to }) => to ?? []),
    ...initial.map(({ place }) => place as PlaceDefinition),
  ];
}

function ownPlaces(part: Component, places: PlaceModel[]): Map<Place<unknown>, PlaceModel> {
  const mentioned = new Set([...part.transitions.flatMap(placesOf), ...listedPlaces(part)]);
  for (const { place } of part.imports) mentioned.delete(place);
  checkDistinct(`Net '${part.name}' has two places named`, [...mentioned]);
  return new Map([...mentioned].map((place) => [place, addPlace(places, part.name, place, false)]));
}

function importedPlace(
  part: Component,
  owner: string,
  place: PlaceDefinition,
  parts: readonly Component[],
  places: PlaceModel[],
): PlaceModel {
  const where = `Net '${part.name}' imports '${place.name}' from '${owner}'`;
  if (owner === part.name) refuse(`${where}, which is itself. Remove the import.`);
  if (part.imports.some((other) => other.place === place && other.owner !== owner)) {
    refuse(`${where} and from another net too. Define a place for each owner.`);
  }
  const found = places.find((other) => other.net === owner && other.ownName === place.name);
  if (!found && parts.some((other) => other.name === owner)) {
    refuse(`${where}, which has no such place (S12). Add it to that net's inputs or outputs.`);
  }
  if (found && found.key !== place.options.key) {
    refuse(`${where} ${describeKey(place.options.key)}, but it is defined ${describeKey(found.key)}. Make them agree.`);
  }
  return found ?? addPlace(places, owner, place, true);
}

export function describeKey(key: string | undefined | null): string {
  return key == null ? 'as a pool' : `with key '${key}'`;
}

function addPlace(places: PlaceModel[], net: string, definition: PlaceDefinition, external: boolean): PlaceModel {
  const { key, order, unique, capacity, background = false, archive = false, keep, disk, version } = definition.options;
  const keys = key === undefined ? [] : [key];
  const place: PlaceModel = {
    index: places.length,
    id: idOf(net, definition.name, version),
    net,
    ownName: definition.name,
    name: definition.name,
    colour: definition.colour,
    key,
    order: order && { by: order.by, descending: order.direction === 'desc' },
    identity: unique && [...new Set([...keys, ...unique])],
    // The owner of an external place counts its tokens, and says when it is full.
    capacity: external ? Infinity : (capacity ?? Infinity),
    background,
    archive,
    keepMs: keep === undefined ? undefined : milliseconds(keep),
    disk: disk === true && !external,
    history: definition.options.history !== false,
    defaults: undefined,
    subnet: definition.subnet,
    external,
    input: false,
    output: false,
    lent: external,
    tested: false,
    scalars: [],
  };
  for (const field of [...keys, ...(unique ?? []), ...(order ? [order.by] : [])])
    requireScalar(`Place '${place.name}'`, place, field);
  places.push(place);
  const of = definition.options.default as ((key: unknown) => unknown) | undefined;
  if (of && !external) {
    const options = { key, unique: [], version };
    const keys = { ...definition, name: `${definition.name}.keys`, colour: anyRecord(), options };
    place.defaults = { of, register: addPlace(places, net, keys, false) };
  }
  return place;
}

function transitionModel(
  earlier: readonly TransitionModel[],
  net: string,
  definition: FlatTransition,
  resolve: (place: PlaceDefinition) => PlaceModel,
): TransitionModel {
  const joined = joinArcs(definition, net, resolve);
  const outcomes = definition.outcomes.map(({ name, arcs }) => ({
    name,
    arcs: arcs.map((arc) => ({ ...arc, place: resolve(arc.place) })),
  }));
  const fills = new Set(outcomes.flatMap(({ arcs }) => arcs.map((arc) => arc.place)));
  for (const arc of joined.arcs) if (arc.kind === 'take') fills.delete(arc.place);
  const { name, effect, source = definition, tickets, resumes } = definition;
  return {
    ...{ index: earlier.length, id: idOf(net, name), net, ownName: name, name, definition: source },
    ...{ ...joined, effect, outcomes, fills: [...fills] },
    updates: joined.arcs.filter(({ kind }) => kind === 'update'),
    uses: joined.arcs.filter(({ use }) => use),
    tickets: tickets && { ...tickets, place: resolve(tickets.place) },
    resumes: earlier.find(({ id }) => resumes !== undefined && id === idOf(net, resumes)),
  };
}

/** A newline is a safe separator, since no name may hold a control character. */
function idOf(net: string, name: string, version = 1): string {
  return `${net}\n${name}${version > 1 ? `\n${version}` : ''}`;
}

export function netInId(id: string): string {
  return id.split('\n')[0] as string;
}

export function nameInId(id: string): string {
  return id.split('\n')[1] ?? id;
}

function checkDistinct(complaint: string, named: readonly { readonly name: string }[]): void {
  const seen = new Set<string>();
  for (const { name } of named) {
    if (seen.has(name)) refuse(`${complaint} '${name}'. Rename one, or use it only once.`);
    seen.add(name);
  }
}

function qualifySharedNames(net: string, nodes: readonly (PlaceModel | TransitionModel)[]): void {
  const uses = new Map<string, number>();
  for (const { ownName } of nodes) uses.set(ownName, (uses.get(ownName) ?? 0) + 1);
  for (const node of nodes) if (uses.get(node.ownName) !== 1) node.name = `${node.net}.${node.ownName}`;
  checkDistinct(`Net '${net}' has two parts that would both be called`, nodes);
}

function placeFinder(net: string, scopes: readonly Scope[]): Model['placeOf'] {
  return (place) => {
    const [found, ...others] = new Set(scopes.flatMap((scope) => scope.get(place) ?? []));
    if (found && others.length === 0) return found;
    const owners = quoted([found, ...others].map((each) => each?.net ?? ''));
    throw new PetrimeshError(
      'not-found',
      found
        ? `Place '${place.name}' is used as their own by nets ${owners}. Define one for each, or import it.`
        : `Net '${net}' does not use the place '${place?.name}' given here. Pass the very place that its arcs name.`,
    );
  };
}

/** A place's id without its version, and so the same for all its versions. */
export function withoutVersion(id: string): string {
  return id.split('\n', 2).join('\n');
}
