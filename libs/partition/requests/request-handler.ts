import { quoted } from '../../net/checks.js';
import { nameInId } from '../../net/compile.js';
import { isPetrimeshError, PetrimeshError } from '../../net/errors.js';
import type { PlaceModel } from '../../net/model.js';
import type { Parts } from '../parts.js';
import type { Work } from '../state/work.js';
import type { Key } from '../stored/routing-table.js';
import { cancelFiring, LOOKS_PER_FIRING, LOOKS_PER_ITEM, listFirings, listTokens } from './listings.js';
import {
  type Answers,
  ELSEWHERE,
  MAX_SCANNED,
  type PauseRequest,
  type PlaceCounts,
  type Report,
  type Request,
  type Routed,
  type Status,
} from './requests.js';
import { Scans } from './scans.js';
import { MAX_CANDIDATES, MAX_LOOKS, whereabouts, why } from './why.js';

export type Reply = (answer: Answers[keyof Answers] | PetrimeshError) => void;

/** Requests that wait on other partitions, such as puts for one that is down. */
const MAX_UNANSWERED = 10_000;
const HOLD_MS = 2000;

/** Answers requests. Every answer is part of a step's work, so none is given before what it shows is durable. */
export class RequestHandler {
  private reporting: Reply[] = [];
  private unanswered = 0;

  private readonly scans: Scans;

  constructor(private readonly parts: Parts) {
    this.scans = new Scans(parts.engine.limits.scanTokens);
  }

  get scanning(): boolean {
    return this.scans.busy;
  }

  step(): void {
    this.scans.step();
  }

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
        if (!this.handle(request, answer)) this.hold(attempt, answer);
      } catch (error) {
        if (!isPetrimeshError(error)) throw error;
        answer(error);
      }
    };
    if (request.is !== 'put' && request.is !== 'pause') attempt();
    else if (this.unanswered <= MAX_UNANSWERED) this.parts.founding.whenBegun(attempt);
    else
      answer(new PetrimeshError('full', `${MAX_UNANSWERED} puts are waiting for other partitions. Try again later.`));
  }

  /** Answers those who asked for a report during the step that made `work`. */
  report(work: Work, status: Status): void {
    const { epoch, directory, ledger, links, firings, incidents, moves, lanes } = this.parts;
    const report: Report = {
      id: directory.self.id,
      epoch,
      routes: directory.routes.map(({ router }) => [router.layout.net, router.layout.epoch]),
      move: moves.report(),
      gone: moves.gone,
      aside: lanes.tokens,
      status,
      places: this.parts.model.places.map((place) => [place.id, this.countsOf(place)]),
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

  /** Its caller asks again, so a long move must not collect every try. */
  private hold(attempt: () => void, answer: Reply): void {
    const { engine, moves } = this.parts;
    const timer = engine.timeouts.at(engine.steady + HOLD_MS, () => {
      forget();
      answer(new PetrimeshError('unavailable', 'The keys concerned are moving. Try again.'));
    });
    const forget = moves.whenChanged(() => {
      timer.cancel();
      attempt();
    });
  }

  /** Returns false if it must wait for keys that are moving. */
  private handle(request: Exclude<Request, { is: 'report' }>, answer: Reply): boolean {
    const { model, incidents, arrivals, intake, pauses, load, firings, moves, claims, memory, engine } = this.parts;
    const { scans } = this;
    const sizeOf = (place: PlaceModel) => engine.marking.stock(place).size;
    const firingLooks = firings.running.length * LOOKS_PER_FIRING;
    switch (request.is) {
      case 'put':
        return this.atOwner(request.idempotency?.key ?? null, request, answer, () =>
          intake.put(this.place(request.place), request, (repeated) => answer({ repeated })),
        );
      case 'pause':
        return this.atOwner(null, request, answer, () => this.pause(request, answer));
      case 'pauses': {
        const nameOf = (id: string) => model.transitions.find((each) => each.id === id)?.name ?? nameInId(id);
        answer(pauses.list.map(({ transition, key }) => ({ transition: transition && nameOf(transition), key })));
        break;
      }
      case 'load':
        answer({
          ...load.report((key) => moves.holds(key)),
          running: firings.running.length,
          memory: memory.use,
          move: moves.report(),
        });
        break;
      case 'tokens': {
        const place = this.place(request.place);
        const looks = request.where?.length ? sizeOf(place) : request.limit * LOOKS_PER_ITEM;
        scans.add(listTokens(this.parts, place, request), Math.min(MAX_SCANNED, looks), answer);
        break;
      }
      case 'incidents':
        answer(incidents.list(request.limit));
        break;
      case 'release':
        for (const [place, , value, at] of incidents.resolve(request.incident, request.discard))
          arrivals.retry(place, value, at);
        answer(null);
        break;
      case 'claim': {
        const place = this.place(request.place);
        scans.add(claims.claim(place, request), sizeOf(place), answer);
        break;
      }
      case 'settle':
        answer(claims.settle(this.place(request.place), request));
        break;
      case 'why': {
        const transition =
          model.transitions.find(({ id }) => id === request.transition) ?? this.lacks('transition', request.transition);
        const sizes = transition.steps.map((step) => (step.kind === 'guard' ? 0 : sizeOf(step.place)));
        // Without a key, a place may be scanned for each candidate of an earlier arc.
        const looks =
          request.key === undefined && sizes.length > 1
            ? MAX_CANDIDATES * Math.max(...sizes)
            : sizes.reduce((a, b) => a + b, 0);
        scans.add(why(this.parts, transition, request), Math.min(MAX_LOOKS, looks), answer);
        break;
      }
      case 'whereabouts': {
        const place = this.place(request.place);
        scans.add(
          whereabouts(this.parts, place, request.where, request.early),
          Math.min(MAX_LOOKS, sizeOf(place)) + firingLooks,
          answer,
        );
        break;
      }
      case 'firings':
        scans.add(listFirings(this.parts, request.transition, request.limit), firingLooks, answer);
        break;
      case 'cancel':
        scans.add(cancelFiring(this.parts, request.firing), firingLooks, answer);
        break;
      case 'measures': {
        const { links, measures } = this.parts;
        const outboxBytes = links.all.reduce((sum, link) => sum + link.outboxBytes, 0);
        answer({
          ...measures.report((transition) => firings.runningOf(transition)),
          lent: links.lent,
          outboxBytes,
          memory: memory.use,
        });
        break;
      }
      case 'sync':
      case 'flush':
        answer(null);
        break;
      default:
        throw new PetrimeshError('input', 'This worker does not know that request. Upgrade it.');
    }
    return true;
  }

  private atOwner(key: Key, { epoch = 0 }: Routed, answer: Reply, handle: () => boolean): boolean {
    const { route, own, self } = this.parts.directory;
    if (epoch > own.layout.epoch) return false;
    if (own.ownerOf(key).id === self.id) return route.donorOf(key) === undefined && handle();
    answer(ELSEWHERE);
    return true;
  }

  private pause({ transition: name, key, paused }: PauseRequest, answer: Reply): boolean {
    const { model, pauses } = this.parts;
    const found = model.transitions.find((each) => each.name === name);
    // A pause may outlive its transition's code.
    const id =
      found?.id ?? pauses.list.find(({ transition }) => transition && nameInId(transition) === name)?.transition;
    if (name !== undefined && !id) {
      const names = quoted(model.transitions.map((each) => each.name));
      throw new PetrimeshError('not-found', `There is no transition '${name}'. Use one of: ${names}.`);
    }
    if (paused && found && !found.key && key !== undefined) {
      throw new PetrimeshError('input', `Transition '${name}' has no key. Leave the key out.`);
    }
    pauses.set({ transition: id ?? null, key: key ?? null }, paused, () => answer(null));
    return true;
  }

  private place(id: string): PlaceModel {
    return this.parts.directory.place(id) ?? this.lacks('place', id);
  }

  /** As `unavailable`, since during an upgrade it passes. */
  private lacks(what: string, id: string): never {
    const worker = `The worker of partition '${this.parts.directory.self.name}'`;
    throw new PetrimeshError(
      'unavailable',
      `${worker} runs other code, with no such ${what} '${nameInId(id)}'. Upgrade it.`,
    );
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
