import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkFunction, checkName, checkOptions, isKind, isRecord } from './checks.js';
import { compile, listedPlaces } from './compile/compile.js';
import { refuse } from './errors.js';
import { type FlatTransition, Flattener } from './flatten/flatten.js';
import { seedsOf } from './flatten/generated.js';
import type { Subnet } from './flatten/subnet.js';
import type { Migration } from './migration.js';
import type { Model } from './model.js';
import { definitionOf, type Place, type PlaceDefinition, type Tokens } from './place.js';
import type { Transition } from './transition-types.js';

export interface Net {
  readonly kind: 'petrimesh.net';
  readonly name: string;
}

export interface NetOptions {
  /** The parts that its transitions use need not be listed. */
  transitions: readonly (Transition | Subnet)[];
  /** Put once, when the net first runs on a store. */
  initial?: readonly Tokens[];
  /** Each is put once, when code that has its name first runs. So a deployment can add tokens to a running net. */
  seeds?: Record<string, readonly Tokens[]>;
  /** Places that HTTP callers and other nets may put to. */
  inputs?: readonly Place<unknown>[];
  /** Places that HTTP callers and other nets may take from. */
  outputs?: readonly Place<unknown>[];
  /** Other nets' inputs and outputs that this net's arcs use, by the owner's name. */
  imports?: Record<string, readonly Place<unknown>[]>;
  /** What becomes of the tokens that earlier code has stored in places that are gone. */
  migrations?: readonly Migration[];
  /** Opens what effects need, and returns how to close it. Only a run with real effects calls it. */
  setup?: () => Promise<() => Promise<void>>;
  /** The names of warnings that `check` is not to report, such as 'leak: stock in ship'. */
  silence?: readonly string[];
}

/** One call of `net`. A composed net has several. */
export interface Component {
  readonly name: string;
  readonly transitions: readonly FlatTransition[];
  readonly initial: readonly Tokens[];
  readonly inputs: readonly PlaceDefinition[];
  readonly outputs: readonly PlaceDefinition[];
  readonly imports: readonly { readonly owner: string; readonly place: PlaceDefinition }[];
  readonly migrations: readonly Migration[];
  readonly setup: NetOptions['setup'];
  readonly silence: readonly string[];
}

export interface NetDefinition extends Net {
  readonly parts: readonly Component[];
}

export function net(name: string, definition: NetOptions): Net {
  checkName('a net', name);
  const where = `Net '${name}'`;
  checkOptions(where, definition, [
    'transitions',
    'initial',
    'seeds',
    'inputs',
    'outputs',
    'imports',
    'migrations',
    'setup',
    'silence',
  ]);
  const { transitions, initial = [], inputs = [], outputs = [], imports = {}, migrations = [], setup } = definition;
  const list = (what: string, items: unknown): unknown[] =>
    Array.isArray(items) ? items : refuse(`${where}: ${what} must be a list.`);
  const places = (what: string, items: unknown) =>
    list(what, items).map((item) => definitionOf(`${where}, ${what}`, item));
  if (setup !== undefined) checkFunction(where, 'setup', setup);
  if (!isRecord(imports)) refuse(`${where}: write imports as { otherNet: [place] }.`);
  const flat = new Flattener(where);
  for (const item of list('transitions', transitions)) flat.add(item);
  if (definition.seeds !== undefined) flat.add(seedsOf(where, definition.seeds, checkedMarking));
  const all = [{ initial, inputs }, ...flat.subnets];
  const part: Component = {
    name,
    transitions: flat.transitions,
    initial: all.flatMap(({ initial = [] }) => checkedMarking(`${where}, initial`, initial)),
    inputs: all.flatMap(({ inputs = [] }) => places('inputs', inputs)),
    outputs: places('outputs', outputs),
    imports: Object.entries(imports).flatMap(([owner, items]) =>
      places(`imports of '${owner}'`, items).map((place) => ({ owner, place })),
    ),
    migrations: list('migrations', migrations).map((item) =>
      isKind(item, 'migration')
        ? (item as Migration)
        : refuse(`${where}: make each of its migrations with migration().`),
    ),
    setup,
    silence: list('silence', definition.silence ?? []).map((item) =>
      typeof item === 'string' ? item : refuse(`${where}: silence lists the names of warnings, as check prints them.`),
    ),
  };
  flat.addExpiries(
    listedPlaces(part),
    part.imports.map(({ place }) => place),
  );
  return checkedNet(name, [part]);
}

/** Several nets as the one larger net that they form, to run, verify or simulate. */
export function compose(name: string, nets: readonly Net[]): Net {
  checkName('a net', name);
  if (!Array.isArray(nets) || nets.length === 0) refuse(`Net '${name}': compose needs a list of nets.`);
  return checkedNet(name, [...new Set(nets.flatMap((each) => partsOf(each)))]);
}

export function modelOf(net: Net): Model {
  return compile(net.name, partsOf(net));
}

export function checkedMarking(where: string, marking: unknown): readonly Tokens[] {
  if (Array.isArray(marking) && marking.every((item) => isKind(item?.place, 'place') && Array.isArray(item.values))) {
    return marking;
  }
  return refuse(`${where}: expected a list such as [tokens(place, [ … ])].`);
}

function partsOf(net: unknown): readonly Component[] {
  return isKind(net, 'net') ? (net as NetDefinition).parts : refuse('Expected a net, made with net(name, { … }).');
}

function checkedNet(name: string, parts: readonly Component[]): NetDefinition {
  compile(name, parts);
  return Object.freeze({ kind: 'petrimesh.net', name, parts });
}

export interface Configurable<S = unknown> {
  readonly kind: 'petrimesh.configurable';
  readonly settings: StandardSchemaV1<unknown, S>;
  build(settings: S): Net;
}

/** A default export whose net depends on settings, given by `--set` and checked by the schema. */
export function configurable<S>(settings: StandardSchemaV1<unknown, S>, build: (settings: S) => Net): Configurable<S> {
  if (typeof settings?.['~standard']?.validate !== 'function') {
    refuse('configurable(): the settings must be a Standard Schema, such as z.object({ … }) from zod.');
  }
  checkFunction('configurable()', 'the second argument', build);
  return Object.freeze({ kind: 'petrimesh.configurable', settings, build });
}
