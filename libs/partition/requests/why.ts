/** Why a transition does not fire, as far as one partition can tell. It scans the places, since the engine's search would change the indexes. */

import type { Engine } from '../../engine/engine.js';
import { type Bound, valueAt } from '../../engine/join-key.js';
import { checkedKeys } from '../../engine/search/key-lists.js';
import { ask, checkedCount } from '../../engine/search/plan.js';
import type { Sliced } from '../../engine/slices.js';
import { oldestOf, type Token } from '../../engine/token.js';
import { messageOf, unhandled } from '../../net/errors.js';
import type { ArcModel, TransitionModel } from '../../net/model.js';
import type { StartRule } from '../firing/start-rule.js';
import { fits, type Where } from '../messaging/messages.js';
import { CopyDamaged } from '../stored/manifest.js';
import type { Answers, Obstacle, WhyRequest } from './requests.js';
import { Effort } from './scans.js';
import { isFree, MAX_CANDIDATES, MAX_LOOKS, unstoredIn } from './whereabouts.js';

/** In looks at a token: what it costs to try a candidate. */
const LOOKS_PER_TRY = 100;

type Candidate = Pick<Token, 'value' | 'at'> & { readonly id?: number | undefined };

/** A token on disk is a new object each time that it is read. One from another partition has no id. */
const identityOf = (candidate: Candidate) => candidate.id ?? candidate;

export function* why(
  engine: Engine,
  startRule: StartRule,
  transition: TransitionModel,
  request: WhyRequest,
): Sliced<Answers['why']> {
  const search = new Search(engine, transition, request);
  const obstacle = (yield* search.passes(0)) ? null : (search.furthest as Obstacle);
  const key = request.key ?? search.key;
  return {
    obstacle,
    key: key ?? null,
    complete: !search.cutOff && (search.complete || !obstacle),
    hindrances: startRule.explain(transition, key),
  };
}

class Search {
  furthest: Obstacle | undefined;
  /** Of the binding that got furthest. */
  key: unknown;
  complete = true;
  /** Whether a place had more tokens than could be looked at. Then even a binding that passed may not. */
  cutOff = false;
  private readonly chosen: (readonly Candidate[])[] = [];
  private readonly values: Bound[number][] = [];
  private readonly matches = new Map<string, readonly Token[]>();
  private readonly effort = new Effort();
  private readonly implied: readonly (Where | undefined)[];

  constructor(
    private readonly engine: Engine,
    private readonly transition: TransitionModel,
    private readonly request: WhyRequest,
  ) {
    this.implied = request.pinned ? impliedBy(transition, request.pinned) : [];
  }

  *passes(at: number): Sliced<boolean> {
    const step = this.transition.steps[at];
    if (!step) this.key = this.keyNow();
    if (!step) return true;
    try {
      switch (step.kind) {
        case 'guard':
          return ask(step, this.binding())
            ? yield* this.passes(at + 1)
            : this.stop(at, { is: 'guard', name: step.name });
        case 'take':
        case 'read':
        case 'update':
          return yield* step.count?.kind === 'keys' ? this.bindKeys(at, step) : this.bind(at, step);
        case 'unless':
          return yield* this.passUnless(at, step);
        // It only ends firings that run, and so is never among the steps.
        case 'cancelledBy':
          return yield* this.passes(at + 1);
        default:
          return unhandled(step);
      }
    } catch (error) {
      if (error instanceof CopyDamaged) throw error;
      return this.stop(at, {
        is: 'guard',
        name: `${step.kind === 'guard' ? step.name : step.as}, which throws: ${messageOf(error)}`,
      });
    }
  }

  private *passUnless(at: number, arc: ArcModel): Sliced<boolean> {
    const where = this.whereOf(arc);
    return (yield* this.find(arc, where, 1)).length === 0
      ? yield* this.passes(at + 1)
      : this.stop(at, { is: 'unless', ...aboutArc(arc, where, 0) });
  }

  private *bind(at: number, arc: ArcModel): Sliced<boolean> {
    const { engine } = this;
    const where = this.whereOf(arc);
    const size = arc.count ? checkedCount(this.transition, arc, this.binding(), engine.limits) : 1;
    const tried = arc.count ? size : MAX_CANDIDATES;
    const pinned = this.pinnedAt(arc);
    const unmet = pinned ? where.filter((condition) => !fits(pinned.value, [condition])) : [];
    if (unmet.length > 0) return this.stop(at, { is: 'token', ...aboutArc(arc, unmet, 1) });
    const others = pinned && !arc.count ? [] : yield* this.candidates(arc, where, tried);
    const free = pinned ? [pinned, ...others] : others;
    const waitMs = arc.count?.kind === 'batch' ? arc.count.waitMs : arc.waitedMs;
    const wakesAt = oldestOf(free as Token[]) + (waitMs ?? Infinity);
    if ((free.length < size || arc.waitedMs !== undefined) && wakesAt > engine.now)
      return this.stop(at, { is: 'arc', ...aboutArc(arc, where, size), wakesAt, isYoung: free.length >= size });
    const choices = arc.count ? [free.slice(0, size)] : free.slice(0, MAX_CANDIDATES).map((one) => [one]);
    if (free.length > tried) this.complete = false;
    for (const choice of choices) {
      this.chosen.push(choice);
      this.values.push(arc.count ? choice.map(({ value }) => value) : (choice[0] as Candidate).value);
      if (yield* this.passes(at + 1)) return true;
      this.chosen.pop();
      this.values.pop();
      if (this.effort.spend(LOOKS_PER_TRY + free.length)) yield;
      if (this.effort.looks < MAX_LOOKS) continue;
      this.complete = false;
      break;
    }
    return false;
  }

  /** Names the first key that has no token. It tries only the first token of each. */
  private *bindKeys(at: number, arc: ArcModel): Sliced<boolean> {
    const list: Candidate[] = [];
    const pinned = this.pinnedAt(arc);
    for (const key of checkedKeys(arc, this.binding())) {
      const where: Where = [[arc.place.key as string, key], ...this.whereOf(arc)];
      const [first, second] = pinned && fits(pinned.value, where) ? [pinned] : yield* this.candidates(arc, where, 1);
      if (!first) return this.stop(at, { is: 'arc', ...aboutArc(arc, where, 1) });
      if (second) this.complete = false;
      list.push(first);
    }
    if (pinned && !list.includes(pinned)) return this.stop(at, { is: 'token', ...aboutArc(arc, [], 1) });
    this.chosen.push(list);
    this.values.push(list.map(({ value }) => value));
    if (yield* this.passes(at + 1)) return true;
    this.chosen.pop();
    this.values.pop();
    return false;
  }

  /** Those that no earlier arc has bound, here or elsewhere. It looks for one more than `tried`, to know whether any is left out. */
  private *candidates(arc: ArcModel, where: Where, tried: number): Sliced<Candidate[]> {
    const foreign = arc.remote
      ? this.request.elsewhere.filter(({ place, value }) => place === arc.place.id && fits(value, where))
      : [];
    const { pinned } = this.request;
    const bound = new Set([...this.chosen.flat(), ...(pinned ? [pinned] : [])].map(identityOf));
    const here = yield* this.find(arc, where, bound.size + tried + 1);
    const unstored = unstoredIn(this.engine.defaults, arc.place, where).map((value) => ({ value, at: 0 }));
    return [...here, ...unstored, ...foreign].filter((each) => !bound.has(identityOf(each)));
  }

  private whereOf({ slot, joins, constants }: ArcModel): Where {
    const { key } = this.transition;
    return [
      ...(slot === key?.slot && this.request.key !== undefined ? [[key.field, this.request.key] as const] : []),
      ...joins.map(({ field, source }) => [field, valueAt(source, this.values)] as const),
      ...constants.map(({ field, value }) => [field, value] as const),
      ...(this.implied[slot] ?? []),
    ];
  }

  private pinnedAt({ slot }: ArcModel): Candidate | undefined {
    return this.request.pinned?.slot === slot ? this.request.pinned : undefined;
  }

  /** The first `most` tokens that the arc could bind, or that an `unless` arc would see. */
  private *find(arc: ArcModel, where: Where, most: number): Sliced<readonly Token[]> {
    const name = JSON.stringify([this.transition.steps.indexOf(arc), where, most]);
    const known = this.matches.get(name);
    if (known) return known;
    const found: Token[] = [];
    const stoppedAt = yield* this.effort.scan(this.engine.marking, arc.place, where, 0, MAX_LOOKS, (token) => {
      return fits(token.value, where) && (arc.slot < 0 || isFree(token, arc.early)) && found.push(token) === most;
    });
    if (stoppedAt !== undefined && found.length < most) this.cutOff = true;
    this.matches.set(name, found);
    return found;
  }

  private binding() {
    const own = this.transition.arcs.slice(0, this.values.length).filter(({ use }) => !use);
    return Object.freeze(Object.fromEntries(own.map(({ as, slot }) => [as, this.values[slot]])));
  }

  private keyNow(): unknown {
    const { key } = this.transition;
    return key && key.slot < this.values.length ? valueAt(key, this.values) : undefined;
  }

  private stop(step: number, obstacle: Partial<Obstacle> & Pick<Obstacle, 'is' | 'name'>): false {
    if (step <= (this.furthest?.step ?? -1)) return false;
    const rest = { place: null, where: [], early: false, remote: false, need: 0, wakesAt: Infinity };
    this.furthest = { ...rest, ...obstacle, step, binding: this.binding() };
    this.key = this.keyNow();
    return false;
  }
}

function aboutArc({ as, place, early, remote, use }: ArcModel, where: Where, need: number) {
  return { name: as, place: place.id, where, early, remote, need, part: use?.name };
}

/** By slot: the values that earlier arcs' tokens must have if the pinned token is to join them. */
function impliedBy({ arcs }: TransitionModel, pinned: NonNullable<WhyRequest['pinned']>): (Where | undefined)[] {
  const implied: [string, unknown][][] = [];
  const follow = (slot: number, field: string, value: unknown) => {
    const { source } = arcs[slot]?.joins.find((join) => join.field === field) ?? {};
    if (!source) return;
    implied[source.slot] = [...(implied[source.slot] ?? []), [source.field, value]];
    follow(source.slot, source.field, value);
  };
  for (const { field } of arcs[pinned.slot]?.joins ?? []) follow(pinned.slot, field, pinned.value[field]);
  return implied;
}
