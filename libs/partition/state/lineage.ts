/** Tells the history and the tracer of each firing and put, and marks the tokens that it makes with their origin. */
import type { Token } from '../../engine/token.js';
import type { Model, PlaceModel, TransitionModel, Value } from '../../net/model.js';
import type { Produced } from '../../net/outputs.js';
import type { Placing } from '../../net/tokens/colour.js';
import type { Result } from '../../net/transition-types.js';
import type { Details } from '../stored/history.js';
import { originOf, traceparentIn } from '../stored/origin.js';
import type { Member } from '../stored/routing-table.js';
import type { Firing } from './firing.js';
import { type History, type Involved, MAX_VALUES } from './history.js';
import type { Ledger } from './ledger.js';
import type { RunningFirings } from './running-firings.js';
import type { Tracer } from './tracer.js';

const MAX_LINKS = 128;

export class Lineage {
  /** By transition index: the places to which every outcome puts. A token taken from one is a resource, such as a proxy. */
  private readonly resources: readonly ReadonlySet<PlaceModel>[];

  constructor(
    private readonly model: Model,
    private readonly self: Member,
    private readonly ledger: Ledger,
    private readonly running: RunningFirings,
    private readonly history: History,
    private readonly tracer: Tracer | undefined,
  ) {
    const isReturned = ({ outcomes }: TransitionModel, place: PlaceModel) =>
      outcomes.every(({ arcs }) => arcs.some((arc) => arc.place === place));
    this.resources = model.transitions.map(
      (transition) => new Set(transition.arcs.flatMap(({ place }) => (isReturned(transition, place) ? place : []))),
    );
  }

  /** A put from outside. */
  accepted(placings: readonly Placing[], traceparent: string | undefined, by: string | undefined): void {
    const { history } = this;
    if (placings.length === 0 || !(history.isOn || (this.tracer && traceparent))) return;
    const id = history.newId();
    const origin = originOf(id, traceparent);
    for (const placing of placings) placing.origin = origin;
    const details: Details = { is: 'put', ...(by && { by }), ...traceOf(traceparent) };
    // A large put becomes several entries, so that each token's value is kept, and no reader gets all of them at once.
    for (let from = 0; history.isOn && from < placings.length; from += MAX_VALUES)
      history.add(id, {}, [], placings.slice(from, from + MAX_VALUES), details);
  }

  launched(firing: Firing): void {
    firing.startedAt ??= this.ledger.marking.now;
    this.startSpan(firing);
  }

  /** Call it before the firing's tokens are put. */
  finished(firing: Firing, result: Result<unknown> | undefined, { outcome, placings }: Produced): void {
    // Taking a retry's ticket is no event of its own: the next try is.
    if (firing.transition.resumes) return;
    const main = this.mainTokenOf(firing);
    const inherited = traceparentIn(main?.origin);
    // A firing with no effect joins a trace, and begins none.
    if (this.tracer && !firing.span && firing.taken.some(isTraced)) this.startSpan(firing);
    const traceparent = firing.span?.traceparent ?? inherited;
    const id = this.running.idOf(firing);
    const origin = originOf(id, traceparent);
    const resources = this.resources[firing.transition.index] as ReadonlySet<PlaceModel>;
    for (const placing of placings) {
      // A resource keeps the trace that it had. Otherwise each piece of work would be linked to the one before it.
      const isResource = traceparent !== undefined && placing.place !== main?.place && resources.has(placing.place);
      const before = isResource ? firing.taken.find(({ place }) => place === placing.place) : undefined;
      placing.origin = before ? originOf(id, traceparentIn(before.origin)) : origin;
    }
    const put = firing.transition.updates.length > 0 ? [...placings, ...updatedBy(firing)] : placings;
    this.record(
      firing,
      id,
      result,
      firing.transition.definition.branches ? outcome.name : null,
      put,
      undefined,
      traceparent,
    );
  }

  /** A try has failed, and another will follow. */
  tried(firing: Firing, result: Result<unknown>): void {
    const id = this.history.isOn ? this.history.newId() : '';
    this.record(firing, id, result, null, [], { is: 'try', tries: firing.attempt }, firing.span?.traceparent);
  }

  becameIncident(firing: Firing, result: Result<unknown> | undefined, fault: string): void {
    // The cause may quote a token.
    const { arcs, outcomes } = firing.transition;
    const isPrivate = [...arcs, ...outcomes.flatMap((outcome) => outcome.arcs)].some(({ place }) => !place.history);
    const incident = isPrivate ? 'The cause is not kept, since one of its places has history: false.' : fault;
    this.record(firing, this.running.idOf(firing), result, null, [], { incident }, firing.span?.traceparent);
  }

  private record(
    firing: Firing,
    id: string,
    result: Result<unknown> | undefined,
    outcome: string | null,
    put: readonly Involved[],
    more: Details | undefined,
    traceparent: string | undefined,
  ): void {
    const { span, startedAt, transition, tries } = firing;
    const error = result?.ok === false ? { kind: result.error.kind, message: result.error.message } : undefined;
    if (span) {
      const attributes = {
        ...(outcome && { 'petrimesh.outcome': outcome }),
        ...(error && { 'error.type': error.kind }),
      };
      // Once it is durable, so that no span shows a firing that a crash has undone.
      this.ledger.work.replies.push(() => span.end(attributes, more?.incident ?? error?.message));
    }
    if (!this.history.isOn) return;
    const isPlain = !error && !more && tries === 1 && traceparent === undefined;
    const details = isPlain
      ? null
      : { ...(error && { error }), ...(tries > 1 && { tries }), ...traceOf(traceparent), ...more };
    const tookMs = startedAt === undefined ? null : Math.round(this.ledger.marking.now - startedAt);
    this.history.add(id, { transition: transition.name, outcome, tookMs }, firing.taken, put, details);
  }

  private startSpan(firing: Firing): void {
    if (!this.tracer) return;
    const { transition, taken, key, attempt } = firing;
    const parent = traceparentIn(this.mainTokenOf(firing)?.origin);
    const links = new Set(taken.flatMap(({ origin }) => traceparentIn(origin) ?? []));
    if (parent) links.delete(parent);
    const attributes = {
      ...{ 'petrimesh.net': this.model.name, 'petrimesh.partition': this.self.name },
      ...{ 'petrimesh.firing': this.running.idOf(firing), 'petrimesh.attempt': attempt },
      ...(key != null && { 'petrimesh.key': String(key) }),
    };
    firing.span = this.tracer.start(transition.name, attributes, parent, [...links].slice(0, MAX_LINKS));
  }

  /** The token whose trace the firing continues: the first that has one, and a resource only if it takes nothing else. */
  private mainTokenOf({ taken, transition }: Firing): Token | undefined {
    if (!this.tracer && !taken.some(isTraced)) return undefined;
    const work = taken.filter(({ place }) => !this.resources[transition.index]?.has(place));
    const candidates = work.length > 0 ? work : taken;
    return candidates.find(isTraced) ?? candidates[0];
  }
}

function isTraced({ origin }: Token): boolean {
  return origin?.includes(' ') === true;
}

function traceOf(traceparent: string | undefined): Details | undefined {
  return traceparent === undefined ? undefined : { trace: traceparent.split('-')[1] };
}

/** The tokens that its own `update` arcs have left. */
function updatedBy({ transition, binding }: Firing): Involved[] {
  return transition.updates.flatMap(({ use, place, as }) => (use ? [] : { place, value: binding[as] as Value }));
}
