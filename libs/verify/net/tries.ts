/** What a step does beside its outputs: it updates tokens (S19), takes and gives back parts (S20), and begins or awaits a try (S21). */
import { backoffAfter } from '../../net/flatten/retry.js';
import type { PlaceModel } from '../../net/model.js';
import { fingerprint } from '../../net/scenarios/trace.js';
import type { Placing } from '../../net/tokens/colour.js';
import type { Result } from '../../net/transition-types.js';
import { endingWith, heldAfter, heldBetweenTries, type PartsPuts, type UpdateFunctions } from '../../net/updates.js';
import { timeoutOf } from '../../partition/state/firing.js';
import { hashText } from '../../partition/stored/hash.js';
import type { Atom, Atoms, FiringAtom, TokenAtom } from './atoms.js';
import { Match } from './match.js';

/** A step's change while it is worked out. With `adds` or `waits`, the output function is not called. */
export interface Draft {
  match: Match;
  removes: readonly Atom[];
  adds?: Atom;
  waits?: boolean;
  /** New tokens of places with a default. They are never in transit. */
  readonly updated: TokenAtom[];
  readonly placings: Placing[];
}

/** Its methods throw what should become an incident. */
export class Tries {
  /** By ticket: the firing that waits. Firings that are alike are one atom, and have equal tickets. */
  private readonly waiting = new Map<TokenAtom, FiringAtom>();

  constructor(
    private readonly atoms: Atoms,
    private readonly functions: UpdateFunctions,
  ) {}

  readonly defaultOf = (place: PlaceModel, key: unknown): TokenAtom =>
    this.atoms.token(place, this.functions.defaultOf(place, key));

  /** For a binding of the transition that takes tickets. */
  resumedBy({ tokens }: Match): FiringAtom {
    return this.waiting.get(tokens[0] as TokenAtom)!;
  }

  start(step: Draft): void {
    const { functions, atoms } = this;
    const { transition, tokens, values } = step.match;
    const resumed = transition.resumes && this.resumedBy(step.match);
    const updated = functions.update(transition, values, (resumed?.match ?? step.match).binding);
    const own = tokens.slice(0, tokens.length - transition.uses.length);
    if (updated.waits) Object.assign(step, { removes: [], waits: true });
    for (const { arc, value } of updated.changes) {
      const [old, token] = [tokens[arc.slot] as TokenAtom, atoms.token(arc.place, value)];
      if (!functions.isDefault(arc.place, old.value)) step.removes = [...step.removes, old];
      if (!functions.isDefault(arc.place, value)) step.updated.push(token);
      if (!arc.use) own[arc.slot] = token;
    }
    if (updated.waits) return;
    if (resumed) step.removes = [...step.removes, resumed];
    if (transition.updates.length > 0 || resumed) step.match = resumed?.match ?? new Match(transition, own);
    const { match } = step;
    const held = heldAfter(updated, resumed?.progress?.held);
    const { effect, uses } = match.transition;
    const puts: PartsPuts = { placings: step.placings, fault: undefined };
    functions.notify(uses, held, match.binding, undefined, puts);
    if (!effect) functions.notify(uses, held, match.binding, { ok: true, value: undefined }, puts);
    step.placings.push(...this.functions.sums.take());
    if (puts.fault) throw new Error(puts.fault);
    if (!effect) return;
    timeoutOf(match.transition, match.binding);
    const attempt = resumed?.progress?.attempt ?? 1;
    step.adds = atoms.firing(match, [], resumed || uses.length > 0 ? { attempt, stage: 'launched', held } : undefined);
  }

  end(step: Draft, { match, progress, ticket }: FiringAtom, result: Result<unknown>): void {
    const { transition, binding } = match;
    const { attempt = 1, held = {} } = progress ?? {};
    if (ticket) step.removes = [...step.removes, ticket];
    // A timed search adds the jitter.
    const delayMs = result.ok ? undefined : backoffAfter(transition.effect?.retry, attempt, result.error, () => 0);
    const isLast = delayMs === undefined;
    const puts: PartsPuts = { placings: step.placings, fault: undefined };
    this.functions.notify(endingWith(transition, isLast), held, binding, result, puts);
    step.placings.push(...this.functions.sums.take());
    if (puts.fault) throw new Error(puts.fault);
    if (isLast) return;
    const next = { attempt: attempt + 1, stage: 'waiting', held: heldBetweenTries(transition, held) } as const;
    const { place, ticketFor } = transition.tickets!;
    // Made from its data, so that a trace names it alike in every search.
    const delays = match.tokens.flat().map((each) => each.delayMs);
    const text = fingerprint({ binding, next, ...(delays.some(Boolean) && { delays }) });
    const value = ticketFor(`try ${next.attempt} of ${hashText('a', text)}.${hashText('b', text)}`, binding);
    const token = this.atoms.token(place, value, delayMs);
    const firing = this.atoms.firing(match, [], next, token);
    this.waiting.set(token, firing);
    step.placings.push({ place, value, delayMs });
    Object.assign(step, { adds: firing, waits: true });
  }
}
