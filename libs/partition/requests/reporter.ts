import type { Token } from '../../engine/token.js';
import type { Model, PlaceModel } from '../../net/model.js';
import type { Completions } from '../firing/completions.js';
import type { Firings } from '../firing/firings.js';
import type { Lanes } from '../messaging/lanes.js';
import type { Links } from '../messaging/links.js';
import type { Moves } from '../moves/moves.js';
import type { Directory } from '../routing/directory.js';
import type { Ownership } from '../routing/ownership.js';
import type { Checkpoints } from '../state/checkpoints.js';
import type { Incidents } from '../state/incidents.js';
import type { Ledger } from '../state/ledger.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Work } from '../state/work.js';
import type { PlaceCounts, Reply, Report, Status } from './requests.js';

/** Makes the report from which a client tells the marking's counts, and whether the whole net has come to rest. */
export class Reporter {
  private waiting: Reply[] = [];

  constructor(
    private readonly model: Model,
    private readonly ledger: Ledger,
    private readonly directory: Directory,
    private readonly ownership: Ownership,
    private readonly running: RunningFirings,
    private readonly firings: Firings,
    private readonly completions: Completions,
    private readonly incidents: Incidents,
    private readonly links: Links,
    private readonly lanes: Lanes,
    private readonly borrowed: ReadonlySet<Token>,
    private readonly moves: Moves,
    private readonly checkpoints: Checkpoints,
  ) {}

  get isAsked(): boolean {
    return this.waiting.length > 0;
  }

  /** It is answered at the end of the step, when the links' counts include all that the step has sent. */
  ask(reply: Reply): void {
    this.waiting.push(reply);
  }

  answer(work: Work, status: Status): void {
    const { directory, ledger, links, firings } = this;
    const report: Report = {
      id: directory.self.id,
      epoch: links.ownerEpoch,
      routes: directory.routes.map(({ router }) => [router.layout.net, router.layout.epoch]),
      move: this.moves.report(),
      gone: this.ownership.gone,
      aside: this.lanes.tokens,
      status,
      places: [
        ...this.model.places.map((place) => [place.id, this.countsOf(place)] as const),
        ...Array.from(
          this.checkpoints.migrating,
          ([id, { count }]) => [id, { available: count, delayed: 0, locked: 0, archived: 0 }] as const,
        ),
      ],
      borrowed: this.countLoans(),
      firings: this.completions.report(),
      running: this.running.all.length,
      incidents: this.incidents.size,
      links: links.report(),
      version: ledger.nextToken + ledger.nextFiring,
      firedBetween: this.completions.lastAt >= firings.firstAt ? [firings.firstAt, this.completions.lastAt] : null,
    };
    for (const reply of this.waiting) work.replies.push(() => reply(report));
    this.waiting = [];
  }

  private countsOf(place: PlaceModel): PlaceCounts {
    const { marking, archived } = this.ledger;
    const { size, delayed, locked } = marking.stock(place);
    return { available: size - delayed - locked, delayed, locked, archived: archived[place.index] ?? 0 };
  }

  private countLoans(): Report['borrowed'] {
    const counts = new Map<string, [string, string, number]>();
    for (const { place, value } of this.borrowed) {
      const owner = this.directory.destinationOf(place, value);
      const count = counts.get(owner + place.id) ?? [place.id, owner, 0];
      count[2]++;
      counts.set(owner + place.id, count);
    }
    return [...counts.values()];
  }
}
