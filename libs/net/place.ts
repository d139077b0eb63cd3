import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkCount, checkDuration, checkFunction, checkOptions, isKind, isRecord } from './checks.js';
import { type Duration, milliseconds, signedMilliseconds } from './duration.js';
import { refuse } from './errors.js';
import { scoped } from './flatten/scope.js';
import { unstorableIn } from './tokens/shape.js';

export type Scalar = string | number | boolean;
export type Frozen<T> = T extends Uint8Array ? T : T extends object ? { readonly [K in keyof T]: Frozen<T[K]> } : T;
/** The fields of a colour that always hold a string, number or boolean. */
export type Field<T> = { [F in keyof T & string]: T[F] extends Scalar ? F : never }[keyof T & string];

/** Nothing is of this type unless every `T` is a `U`. */
type Accepting<T, U> = [T] extends [U] ? unknown : 'The colours differ. Convert the token with `as`';

export interface PlaceOptions<T, Expired = T, Made = Frozen<Expired>> {
  /** The field whose value decides which partition owns a token. Without it the place is a pool. */
  key?: Field<T>;
  /** Which token is taken first; oldest first by default and among equals. */
  order?: { by: Field<T>; direction?: 'asc' | 'desc' };
  /** Fields that identify a token within its key; `[]` means one token a key. A second one is absorbed. */
  unique?: readonly Field<T>[];
  /** Back pressure: a partition's producers wait while it holds this many tokens here. */
  capacity?: number;
  /** Delays here (expiries, recrawls) do not keep the net from counting as finished. */
  background?: boolean;
  /** Tokens leave memory for durable storage, where they can be read but not taken. */
  archive?: boolean;
  /** For an archive: tokens are deleted some time after they are this old. */
  keep?: Duration;
  /** Its tokens may live on disk, so that it can hold far more than fits in memory. It changes no rule, and needs no migration. */
  disk?: boolean;
  /** With false, history keeps only the keys of its tokens, and none of their other fields. */
  history?: boolean;
  /** Every key has exactly one token here: this one, until an `update` arc changes it. Only those that differ are stored. */
  default?: (key: never) => Frozen<T>;
  /** A token that has been available for so long leaves: for `to`, as it is or as `as` makes it, or else for good. */
  ttl?:
    | { after: Duration; to?: Place<Expired> & Accepting<T, NoInfer<Expired>>; as?: undefined }
    | { after: Duration; to: Place<Expired>; as: (token: Frozen<T>) => Made };
  /** Starts at 1. In the store, a new version is a different place, so a `migration` must move the old one's tokens. */
  version?: number;
}

/** `T` is what its tokens are. `Input` is what its colour accepts, which may leave out fields that have defaults. */
export interface Place<T, Input = unknown> {
  readonly name: string;
  readonly colour: StandardSchemaV1<Input, T>;
  /** The field that holds a token's key, unless it is a pool. */
  readonly key?: string | undefined;
}

/** What may be put to a place from outside the net. */
export type Accepted<T, Input> = Frozen<T> | (unknown extends Input ? never : Frozen<Input>);

export interface PlaceDefinition extends Place<unknown> {
  readonly kind: 'petrimesh.place';
  readonly options: PlaceOptions<Record<string, Scalar>>;
  readonly subnet?: string | undefined;
}

export function place<
  T extends object,
  Input = unknown,
  Expired = T,
  const Made extends Frozen<Expired> = Frozen<Expired>,
>(
  own: string,
  colour: StandardSchemaV1<Input, T>,
  options: PlaceOptions<NoInfer<T>, Expired, Made> = {},
): Place<T, Input> {
  const { name, subnet } = scoped('a place', own);
  const where = `Place '${name}'`;
  if (typeof colour?.['~standard']?.validate !== 'function') {
    refuse(`${where}: its colour must be a Standard Schema, such as z.object({ … }) from zod.`);
  }
  checkOptions(where, options, [
    'key',
    'order',
    'unique',
    'capacity',
    'background',
    'archive',
    'keep',
    'disk',
    'history',
    'default',
    'ttl',
    'version',
  ]);
  const { key, order, unique, capacity, archive, keep, disk, version } = options;
  if (key !== undefined && typeof key !== 'string') refuse(`${where}: key must be the name of one field.`);
  if (order !== undefined) {
    checkOptions(`${where}, order`, order, ['by', 'direction']);
    if (typeof order.by !== 'string' || !['asc', 'desc', undefined].includes(order.direction)) {
      refuse(`${where}: write order as { by: 'field', direction: 'asc' or 'desc' }.`);
    }
  }
  if (unique !== undefined && !(Array.isArray(unique) && unique.every((field) => typeof field === 'string'))) {
    refuse(`${where}: unique must be a list of field names; [] means one token a key.`);
  }
  if (capacity !== undefined) checkCount(where, 'capacity', capacity);
  if (version !== undefined) checkCount(where, 'version', version);
  if (keep !== undefined && !(archive && milliseconds(keep) > 0))
    refuse(`${where}: keep is for an archive, and more than 0.`);
  if (archive && unique) {
    refuse(`${where}: an archive cannot be unique (S11). Keep a second, unique place as the register.`);
  }
  if (archive && capacity) refuse(`${where}: an archive never drains, so it cannot have a capacity. Remove one.`);
  for (const name of ['disk', 'history'] as const)
    if (typeof (options[name] ?? false) !== 'boolean') refuse(`${where}: ${name} must be true or false.`);
  if (archive && disk) refuse(`${where}: an archive's tokens are never in memory (S11). Remove disk.`);
  checkDefault(where, options as never);
  checkTtl(where, options as never);
  for (const warning of unstorableIn(name, colour)) process.emitWarning(warning, 'PetrimeshWarning');
  const { default: fallback, ttl, ...data } = options;
  const copy = { ...structuredClone(data), default: fallback, ttl: ttl && { ...ttl } };
  const definition = { kind: 'petrimesh.place', name, colour, key, subnet, options: copy };
  return Object.freeze(definition);
}

function checkDefault(where: string, options: PlaceDefinition['options']): void {
  if (options.default === undefined) return;
  checkFunction(where, 'default', options.default);
  if (options.key === undefined) refuse(`${where}: default gives each key a token, so the place needs a key.`);
  const other = (['order', 'unique', 'capacity', 'archive', 'disk', 'ttl'] as const).find((name) => options[name]);
  if (other)
    refuse(`${where}: with default it holds exactly one token for each key, in memory (S19). Remove ${other}.`);
}

function checkTtl(where: string, { ttl, archive, disk, order }: PlaceDefinition['options']): void {
  if (ttl === undefined) return;
  checkOptions(`${where}, ttl`, ttl, ['after', 'to', 'as']);
  checkDuration(`${where}, ttl.after`, ttl.after);
  if (ttl.to !== undefined || ttl.as !== undefined) definitionOf(`${where}, ttl.to`, ttl.to);
  if (ttl.as !== undefined) checkFunction(where, 'ttl.as', ttl.as);
  if (archive) refuse(`${where}: nothing is taken from an archive (S11). Use keep in place of ttl.`);
  if (disk && order)
    refuse(`${where}: on disk, its order would hide which token is oldest. Remove ttl, order or disk.`);
}

/** The colour of places whose tokens only Petrimesh makes. */
export function anyRecord<T>(): StandardSchemaV1<T, T> {
  return { '~standard': { version: 1, vendor: 'petrimesh', validate: (value) => ({ value: value as T }) } };
}

export function definitionOf(where: string, candidate: unknown): PlaceDefinition {
  if (isKind(candidate, 'place')) return candidate as PlaceDefinition;
  return refuse(`${where}: expected a place, made with place(name, colour).`);
}

// A symbol, so that no JSON from outside can pose as a delayed token.
export const DELAY: unique symbol = Symbol.for('petrimesh.delay');

export interface Timed<T> {
  readonly [DELAY]: number;
  readonly token: T;
}

/** A token that is in its place at once, but can be taken only after the delay. A negative delay counts as 0. */
export function after<const T>(delay: Duration, token: T): Timed<T> {
  // Not a literal with a computed key, which V8 builds by its slow path.
  const timed = { token } as { token: T; [DELAY]: number };
  timed[DELAY] = Math.max(0, signedMilliseconds(delay));
  return timed;
}

export type Put<T> = Frozen<T> | Timed<Frozen<T>>;

export interface Tokens {
  readonly place: Place<unknown>;
  readonly values: readonly unknown[];
}

/** Tokens for one place, as part of a net's `initial` or a scenario's `marking`. */
export function tokens<T>(place: Place<T>, values: Iterable<Put<NoInfer<T>>>): Tokens {
  const { name } = definitionOf('tokens()', place);
  if (typeof values?.[Symbol.iterator] !== 'function') refuse(`tokens() for '${name}': give a list of tokens.`);
  return { place, values: Array.from(values) };
}

export interface OwnKey<T> {
  readonly ownKey: Place<T>;
}

/** An output arc whose tokens must have the firing's own key, so that `check` can prove invariants for each key. */
export function ownKey<T>(place: Place<T>): OwnKey<T> {
  const { name, key } = definitionOf('ownKey()', place);
  if (key === undefined) refuse(`ownKey(): '${name}' has no key. Give it one, or name the place without ownKey().`);
  return { ownKey: place };
}

export interface Many<T> {
  readonly many: Place<T>;
  readonly count?: number | undefined;
  /** @internal */
  readonly keepsKey?: boolean;
}

/** An output arc that carries a list of tokens: exactly `count` of them if given. */
export function many<T>(place: Place<T> | OwnKey<T>, count?: number): Many<T> {
  if (isRecord(place) && 'ownKey' in place) return { ...many(place.ownKey as Place<T>, count), keepsKey: true };
  const { name } = definitionOf('many()', place);
  if (count !== undefined) checkCount(`many() for '${name}'`, 'count', count, 0);
  return { many: place as Place<T>, count };
}
