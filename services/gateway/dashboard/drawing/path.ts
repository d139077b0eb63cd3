/** The way that some tokens have gone through the net, for the drawing to light. */
import type { HistoryEntry } from '../../../../libs/admin/history/history.js';
import type { EntryToken } from '../widgets/timeline.js';

export class Path {
  readonly places = new Set<string>();
  readonly transitions = new Set<string>();
  /** The places that hold one of the tokens now. */
  readonly here = new Set<string>();
  private readonly arcs = new Set<string>();

  constructor(private readonly net: string) {}

  add(entries: readonly HistoryEntry[], matters: (token: EntryToken) => boolean = () => true): void {
    for (const { is, net, transition, taken, put } of entries) {
      if (net !== this.net || is === 'action') continue;
      if (transition !== null) this.transitions.add(transition);
      for (const { place } of [...taken, ...put].filter(matters)) {
        this.places.add(place);
        this.arcs.add(JSON.stringify([place, transition]));
      }
    }
  }

  addPresent(place: string): void {
    this.places.add(place);
    this.here.add(place);
  }

  hasArc(place: string | undefined, transition: string | undefined): boolean {
    return this.arcs.has(JSON.stringify([place, transition]));
  }
}
