import type { Token } from '../engine/token.js';
import { nameInId } from '../net/compile.js';
import { isPetrimeshError, PetrimeshError } from '../net/errors.js';
import type { Model, PlaceModel } from '../net/model.js';
import { sizeOf } from '../net/plain.js';
import type { Arrivals } from './arrivals.js';
import type { Firings } from './firings.js';
import type { Founding } from './founding.js';
import type { Incidents } from './incidents.js';
import type { Intake } from './intake.js';
import type { Ledger } from './ledger.js';
import type { Links } from './links.js';
import type { Answers, PlaceCounts, Report, Request, Status, TokensRequest, TokenView } from './requests.js';
import type { Directory } from './routing.js';
import type { Work } from './work.js';

export type Reply = (answer: Answers[keyof Answers] | PetrimeshError) => void;

/** A page of tokens ends early once it is this large. */
export const PAGE_BYTES = 8 * 2 ** 20;
/** Requests that wait on other partitions, such as puts for one that is down. */
const MOST_UNANSWERED = 10_000;

interface Parts {
  readonly directory: Directory;
  readonly ledger: Ledger;
  readonly links: Links;
  readonly incidents: Incidents;
  readonly firings: Firings;
  readonly arrivals: Arrivals;
  readonly founding: Founding;
  readonly intake: Intake;
}

/** Answers requests. Every answer is part of a step's work, so none is given before what it shows is durable. */
export class Desk {
  private reporting: Reply[] = [];
  private unanswered = 0;

  constructor(
    private readonly model: Model,
    private readonly parts: Parts,
  ) {}

  get wantsReport(): boolean {
    return this.reporting.length > 0;
  }

  ask(request: Request, reply: Reply): void {
    if (request.is === 'report') {
      this.reporting.push(reply);
      return;
    }
    this.unanswered++;
    const answer: Reply = (value) => {
      this.unanswered--;
      this.parts.ledger.work.replies.push(() => reply(value));
    };
    const attempt = () => {
      try {
        this.handle(request, answer);
      } catch (error) {
        if (!isPetrimeshError(error)) throw error;
        answer(error);
      }
    };
    if (request.is !== 'put') attempt();
    else if (this.unanswered <= MOST_UNANSWERED) this.parts.founding.whenBegun(attempt);
    else
      answer(new PetrimeshError('full', `${MOST_UNANSWERED} puts are waiting for other partitions. Try again later.`));
  }

  /** Answers those who asked for a report during the step that made `work`. */
  report(work: Work, epoch: number, status: Status): void {
    const { directory, ledger, links, firings, incidents } = this.parts;
    const report: Report = {
      id: directory.self.id,
      epoch,
      routingEpoch: directory.own.table.epoch,
      status,
      places: this.model.places.map((place) => [place.id, this.countsOf(place)]),
      borrowed: this.borrowed(),
      firings: firings.report(),
      running: firings.running.length,
      incidents: incidents.size,
      links: links.report(),
      version: ledger.nextToken + ledger.nextFiring,
      firedBetween: firings.lastAt >= firings.firstAt ? [firings.firstAt, firings.lastAt] : null,
    };
    for (const reply of this.reporting) work.replies.push(() => reply(report));
    this.reporting = [];
  }

  private handle(request: Exclude<Request, { is: 'report' }>, answer: Reply): void {
    const { incidents, arrivals, intake } = this.parts;
    switch (request.is) {
      case 'put':
        intake.put(this.place(request.place), request, (repeated) => answer({ repeated }));
        break;
      case 'tokens':
        answer(this.tokens(request));
        break;
      case 'incidents':
        answer(incidents.list(request.limit));
        break;
      case 'release':
        for (const [place, , value] of incidents.resolve(request.incident, request.discard))
          arrivals.retry(place, value);
        answer(null);
        break;
      case 'sync':
      case 'flush':
        answer(null);
        break;
      default:
        throw new PetrimeshError('input', 'This worker does not know that request. Upgrade it.');
    }
  }

  private place(id: string): PlaceModel {
    const place = this.parts.directory.place(id);
    if (place) return place;
    const worker = `The worker of partition '${this.parts.directory.self.name}'`;
    throw new PetrimeshError('not-found', `${worker} has no place '${nameInId(id)}'. It may be running other code.`);
  }

  private tokens({ place: id, key, from, limit }: TokensRequest): Answers['tokens'] {
    const place = this.place(id);
    const { self } = this.parts.directory;
    const tokens: TokenView[] = [];
    let bytes = 0;
    for (const token of this.parts.ledger.marking.stock(place).from(from)) {
      if (key !== undefined && token.value[place.key as string] !== key) continue;
      if (tokens.length === limit || bytes > PAGE_BYTES) return { tokens, next: token.id };
      bytes += sizeOf(token.value);
      tokens.push({ id: `${self.id}-${token.id}`, value: token.value, state: stateOf(token), partition: self.name });
    }
    return { tokens, next: null };
  }

  private countsOf(place: PlaceModel): PlaceCounts {
    const { marking, archived } = this.parts.ledger;
    const { size, delayed, locked } = marking.stock(place);
    return { available: size - delayed - locked, delayed, locked, archived: archived[place.index] ?? 0 };
  }

  private borrowed(): Report['borrowed'] {
    const counts = new Map<string, [string, string, number]>();
    for (const { place, value } of this.parts.arrivals.borrowed) {
      const owner = this.parts.directory.destinationOf(place, value);
      const count = counts.get(owner + place.id) ?? [place.id, owner, 0];
      count[2]++;
      counts.set(owner + place.id, count);
    }
    return [...counts.values()];
  }
}

function stateOf({ state }: Token): TokenView['state'] {
  return state === 'delayed' || state === 'locked' ? state : 'available';
}
