/** Why a transition does not fire, as far as one partition can tell. It scans the places, since the engine's search would change the indexes. */

import type { Engine } from '../../engine/engine.js';
import { type Bound, valueAt } from '../../engine/join-key.js';
import { checkedKeys } from '../../engine/search/key-lists.js';
import { ask, checkedCount } from '../../engine/search/plan.js';
import type { Sliced } from '../../engine/slices.js';
import { oldestOf, type Token } from '../../engine/token.js';
import { messageOf, unhandled } from '../../net/errors.js';
import type { ArcModel, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { StartRule } from '../firing/start-rule.js';
import { fits, type Where } from '../messaging/messages.js';
import type { Incidents } from '../state/incidents.js';
import type { RunningFirings } from '../state/running-firings.js';
import { CopyDamaged } from '../stored/manifest.js';
import type { Member } from '../stored/routing-table.js';
import type { Answers, Obstacle, WhyRequest } from './requests.js';
import { Effort } from './scans.js';

/** Tokens tried for each arc. */
export const MAX_CANDIDATES = 100;
/** Tokens looked at in all. */
export const MAX_LOOKS = 3_000_000;
const MAX_SHOWN = 10;
/** In looks at a token: what it costs to try a candidate, and to look at a firing or an incident. */
const LOOKS_PER_TRY = 100;
const LOOKS_PER_HOLDER = 4;

type Candidate = Pick<Token, 'value' | 'at'> & { readonly id?: number };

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

/** Where this partition's tokens with certain values are. */
export function* whereabouts(
  { marking, defaults }: Engine,
  self: Member,
  firings: RunningFirings,
  incidents: Incidents,
  place: PlaceModel,
  { where, early }: { readonly where: Where; readonly early: boolean },
): Sliced<Answers['whereabouts']> {
  const found = { available: 0, delayed: 0, locked: 0, wakesAt: Infinity, samples: [] as Value[] };
  const locked = new Set<number>();
  const effort = new Effort();
  const stoppedAt = yield* effort.scan(marking, place, where, 0, MAX_LOOKS, (token) => {
    if (!fits(token.value, where)) return;
    found[token.state === 'locked' || token.state === 'delayed' ? token.state : 'available']++;
    if (token.state === 'locked') locked.add(token.id);
    if (token.state === 'delayed') found.wakesAt = Math.min(found.wakesAt, token.at);
    if (isFree(token, early) && found.samples.length < MAX_CANDIDATES) found.samples.push(token.value);
  });
  for (const value of unstoredIn(defaults, place, where)) found.available = found.samples.push(value);
  const running: Answers['whereabouts']['holders'][number][] = [];
  const faulty: typeof running = [];
  if (locked.size > 0) {
    yield* effort.each([...firings.all], LOOKS_PER_HOLDER, (firing) => {
      if (!firing.finished && firing.taken.some(({ id }) => locked.has(id)))
        running.push({
          is: 'firing',
          id: firings.idOf(firing),
          transition: firing.transition.name,
          ...(firing.isWaiting && { waiting: true }),
        });
      return running.length === MAX_SHOWN;
    });
    yield* effort.each(incidents.all(), LOOKS_PER_HOLDER, ({ id, tokens }) => {
      if (tokens.some(([, token]) => locked.has(token)))
        faulty.push({ is: 'incident', id: `${self.id}-${id}`, transition: null });
      return faulty.length === MAX_SHOWN;
    });
  }
  return { ...found, holders: [...running, ...faulty], partial: stoppedAt !== undefined };
}

/** A default token is there although it is not stored (S19). */
function unstoredIn(defaults: Engine['defaults'], place: PlaceModel, where: Where): Value[] {
  const [, key] = where.find(([field]) => field === place.key) ?? [];
  try {
    const value = key === undefined ? undefined : defaults?.unstored(place, key);
    return value && fits(value, where) ? [value] : [];
  } catch {
    return [];
  }
}

function isFree({ state }: Token, early: boolean): boolean {
  return state !== 'locked' && (early || state !== 'delayed');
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

  constructor(
    private readonly engine: Engine,
    private readonly transition: TransitionModel,
    private readonly request: WhyRequest,
  ) {}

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
    const free = yield* this.candidates(arc, where, tried);
    const waitMs = arc.count?.kind === 'batch' ? arc.count.waitMs : arc.waitedMs;
    const wakesAt = oldestOf(free as Token[]) + (waitMs ?? Infinity);
    if ((free.length < size || arc.waitedMs !== undefined) && wakesAt > engine.now)
      return this.stop(at, { is: 'arc', ...aboutArc(arc, where, size), wakesAt });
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
    for (const key of checkedKeys(arc, this.binding())) {
      const where: Where = [[arc.place.key as string, key], ...this.whereOf(arc)];
      const [first, second] = yield* this.candidates(arc, where, 1);
      if (!first) return this.stop(at, { is: 'arc', ...aboutArc(arc, where, 1) });
      if (second) this.complete = false;
      list.push(first);
    }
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
    const bound = new Set(this.chosen.flat().map(identityOf));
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
    ];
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
