import type { DiskPlace } from '../../engine/disk/disk-place.js';
import { fieldsOf } from '../../engine/disk/table-layout.js';
import { type Bound, fitsConstants, keyOfFields, keyOfJoins, probeOf } from '../../engine/join-key.js';
import type { Marking, Tally } from '../../engine/marking.js';
import type { Token } from '../../engine/token.js';
import type { ArcModel, Model } from '../../net/model.js';
import type { Firing } from '../state/firing.js';

/** One `cancelledBy` arc: the matching tokens that are in memory, and the firings that run, both by joined values. */
class CancelArc implements Tally {
  private readonly present = new Map<unknown, number>();
  private readonly running = new Map<unknown, Set<Firing>>();
  private readonly fields: readonly string[];

  constructor(
    readonly arc: ArcModel,
    private readonly due: Map<Firing, ArcModel>,
    private readonly disk: DiskPlace | undefined,
  ) {
    this.fields = arc.joins.map((join) => join.field);
  }

  tally(token: Token, change: 1 | -1): void {
    if (!fitsConstants(this.arc, token.value)) return;
    const key = keyOfFields(token.value, this.fields);
    const count = (this.present.get(key) ?? 0) + change;
    if (count === 0) this.present.delete(key);
    else this.present.set(key, count);
    if (change > 0) for (const firing of this.running.get(key) ?? []) this.due.set(firing, this.arc);
  }

  follow(firing: Firing): void {
    const key = this.keyOf(firing);
    this.running.set(key, (this.running.get(key) ?? new Set()).add(firing));
    const { arc, disk } = this;
    if (this.present.has(key) || disk?.hasAbsent(disk.lookupFor(fieldsOf(arc)), probeOf(arc, boundOf(firing))))
      this.due.set(firing, arc);
  }

  forget(firing: Firing): void {
    const key = this.keyOf(firing);
    const firings = this.running.get(key);
    if (firings?.delete(firing) && firings.size === 0) this.running.delete(key);
  }

  private keyOf(firing: Firing): unknown {
    return keyOfJoins(this.arc.joins, boundOf(firing));
  }
}

function boundOf({ transition, binding }: Firing): Bound {
  return transition.arcs.map((arc) => binding[arc.as]) as Bound;
}

/** Finds the running firings that a `cancelledBy` token has come for. */
export class Cancellations {
  /** Collected while tokens land and cancelled afterwards, so that no output function runs in the middle of a landing. */
  readonly due = new Map<Firing, ArcModel>();
  private readonly arcs: readonly (readonly CancelArc[])[];

  /** The marking must be empty still. */
  constructor(model: Model, marking: Marking) {
    this.arcs = model.transitions.map(({ cancels }) =>
      cancels.map((arc) => new CancelArc(arc, this.due, marking.diskOf(arc.place))),
    );
    for (const cancel of this.arcs.flat()) marking.addTally(cancel.arc.place, cancel);
  }

  follow(firing: Firing): void {
    for (const arc of this.arcs[firing.transition.index] ?? []) arc.follow(firing);
  }

  forget(firing: Firing): void {
    if (firing.transition.cancels.length === 0) return;
    for (const arc of this.arcs[firing.transition.index] ?? []) arc.forget(firing);
    this.due.delete(firing);
  }
}
