/** A net after its definition has been checked: what the engine, and any other reader of nets, works from. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Tickets } from './flatten/generated.js';
import type { NetOptions } from './net.js';
import type { Place, Scalar, Tokens } from './place.js';
import type { ArcDefinition, Binding, Effect, Guard, TransitionDefinition } from './transition.js';

/** A token's checked, frozen data. */
export type Value = Readonly<Record<string, unknown>>;

export interface PlaceModel {
  readonly index: number;
  /** Identifies the place in logs and between nets, whatever it is composed with. */
  readonly id: string;
  /** The owning net, and the name that it gave. */
  readonly net: string;
  readonly ownName: string;
  /** What users call it: `ownName`, or `net.ownName` where two nets of a composition share one. */
  name: string;
  readonly colour: StandardSchemaV1;
  readonly key: string | undefined;
  readonly order: { readonly by: string; readonly descending: boolean } | undefined;
  /** The fields, the key first, that identify a token in a unique place. */
  readonly identity: readonly string[] | undefined;
  readonly capacity: number;
  readonly background: boolean;
  readonly archive: boolean;
  readonly keepMs: number | undefined;
  /** Its tokens may live on disk. Never true of an external place, whose tokens are only borrowed. */
  readonly disk: boolean;
  /** Whether history keeps its tokens' values. */
  readonly history: boolean;
  /** For a place with a `default` (S19). `register` has a token for each key whose own is stored, here or on loan. */
  defaults: { readonly register: PlaceModel; of(key: unknown): unknown } | undefined;
  /** The outermost subnet that it was made in. */
  readonly subnet: string | undefined;
  /** It belongs to a net that is deployed separately, so this net can only borrow its tokens. */
  readonly external: boolean;
  /** Whether it is among its net's `inputs`, and `outputs`. */
  input: boolean;
  output: boolean;
  /** Another key may take or read its tokens, so they may be on loan to another partition (S8). */
  lent: boolean;
  /** It is unique, or an `unless` or `cancelledBy` arc names it (S8). No place is both tested and lent. */
  tested: boolean;
  /** Fields that a key, an order or a join uses, which must therefore hold scalars. */
  readonly scalars: string[];
}

/** A field of the token that an earlier arc bound. */
export interface Source {
  readonly slot: number;
  readonly field: string;
}

export type CountModel =
  | { readonly kind: 'fixed'; readonly size: number }
  | { readonly kind: 'computed'; readonly size: (binding: Binding) => number }
  | { readonly kind: 'batch'; readonly size: number; readonly waitMs: number }
  /** One token from each of the keys that the function names (S18). The arc has no join on its place's key. */
  | { readonly kind: 'keys'; readonly keys: (binding: Binding) => unknown };

/**
 * The kinds of input arc. `take`, `read` and `update` bind tokens; `unless` and `cancelledBy` only test whether any is present.
 *
 * To add a kind, add it here, and give it a method in `transition.ts` and `transition-types.ts`. The compiler then
 * stops in:
 * - the definition: `net/transition.ts` and `net/arcs.ts`;
 * - the engine: `engine/search/plan.ts`, which leads on to `Query.solve`;
 * - the verifier and the simulator: `verify/net/match.ts` and `sim/study/recorder.ts`;
 * - `why`, which has a search of its own: `partition/requests/why.ts`;
 * - the drawings: `draw/dot.ts` and `draw/mermaid.ts`.
 *
 * It does not stop in these, so read them: `net/compile/`, `engine/disk/`, `partition/stored/structure.ts`, `draw/layout.ts` and the
 * gateway's `answers.ts`. Code that tests `slot < 0` treats every arc that binds nothing as an `unless`.
 *
 * A kind that removes tokens concerns more. Read `partition/firing/firings.ts` and `verify/net/rules.ts`, which carry
 * firings out, and every use of `takesOf` and of `'take'`: `check`'s invariants, migrations and backups count on those.
 */
export type ArcKind = 'take' | 'read' | 'update' | 'unless' | 'cancelledBy';

export interface ArcModel {
  readonly kind: ArcKind;
  readonly as: string;
  /** Its position among the arcs that bind tokens; -1 for `unless` and `cancelledBy`. */
  readonly slot: number;
  readonly place: PlaceModel;
  readonly joins: readonly { readonly field: string; readonly source: Source }[];
  readonly constants: readonly { readonly field: string; readonly value: Scalar }[];
  readonly early: boolean;
  readonly count: CountModel | undefined;
  readonly update: ArcDefinition['update'];
  readonly use: ArcDefinition['use'];
  /** The places that its part puts to. */
  readonly puts: ReadonlyMap<Place<unknown>, PlaceModel> | undefined;
  readonly waitedMs: number | undefined;
  /** Whether its tokens may belong to another key, and so be held by another partition. */
  remote: boolean;
}

export interface OutputModel {
  readonly as: string;
  readonly place: PlaceModel;
  readonly many: boolean;
  readonly count: number | undefined;
  /** It is declared with `ownKey`, so a token with another key than the firing's raises an incident (S10). */
  readonly keepsKey: boolean;
}

export interface OutcomeModel {
  readonly name: string;
  readonly arcs: readonly OutputModel[];
}

export interface TransitionModel {
  readonly index: number;
  readonly id: string;
  readonly net: string;
  readonly ownName: string;
  name: string;
  readonly definition: TransitionDefinition;
  /** Arcs and guards in the order in which they are tried. */
  readonly steps: readonly (ArcModel | Guard)[];
  /** The arcs that bind tokens, by slot. Those of parts come last. */
  readonly arcs: readonly ArcModel[];
  readonly cancels: readonly ArcModel[];
  /** Its `update` arcs, and those among them that stand for parts. */
  readonly updates: readonly ArcModel[];
  readonly uses: readonly ArcModel[];
  /** Given if a firing may have several tries. See `flatten/generated.ts`. */
  readonly tickets: Tickets<PlaceModel> | undefined;
  /** Given if it takes the tickets of another transition's firings. */
  readonly resumes: TransitionModel | undefined;
  /** Where its key comes from. Without one it fires at the home key. */
  readonly key: Source | undefined;
  readonly effect: Effect | undefined;
  readonly outcomes: readonly OutcomeModel[];
  /** Places that it puts to and does not take from. It waits while one of them is at its capacity (S16). */
  readonly fills: readonly PlaceModel[];
}

export interface Model {
  readonly name: string;
  readonly places: readonly PlaceModel[];
  readonly transitions: readonly TransitionModel[];
  readonly initial: readonly { readonly place: PlaceModel; readonly values: Tokens['values'] }[];
  /** By the id of the place that they are from. */
  readonly migrations: ReadonlyMap<string, { readonly to: PlaceModel | undefined; convert(old: Value): unknown }>;
  readonly setups: readonly NonNullable<NetOptions['setup']>[];
  /** The warnings that `check` is not to report, each with the net that says so. */
  readonly silenced: readonly { readonly net: string; readonly name: string }[];
  /** Throws if the place is not part of the net, or if two composed nets both use it as their own. */
  placeOf(place: Place<unknown>): PlaceModel;
}
