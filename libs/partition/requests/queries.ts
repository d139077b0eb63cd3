import type { Engine } from '../../engine/engine.js';
import type { Sliced } from '../../engine/slices.js';
import { unhandled } from '../../net/errors.js';
import type { Model, PlaceModel } from '../../net/model.js';
import type { Firings } from '../firing/firings.js';
import type { StartRule } from '../firing/start-rule.js';
import type { Firing } from '../state/firing.js';
import type { History } from '../state/history.js';
import type { Incidents } from '../state/incidents.js';
import type { RunningFirings } from '../state/running-firings.js';
import type { Member } from '../stored/routing-table.js';
import type { Claims } from './claims.js';
import { cancelFiring, LOOKS_PER_FIRING, LOOKS_PER_ITEM, listFirings, listIncidents, listTokens } from './listings.js';
import type { Names } from './names.js';
import { partUses } from './part-use.js';
import type { Request } from './requests.js';
import { type Answer, MAX_SCANNED, type Reply } from './requests.js';
import { Scans } from './scans.js';
import { findToken, MAX_CANDIDATES, MAX_LOOKS, whereabouts } from './whereabouts.js';
import { why } from './why.js';

type ScanRequest = Extract<
  Request,
  { is: 'tokens' | 'claim' | 'why' | 'whereabouts' | 'firings' | 'incidents' | 'cancel' | 'token' | 'parts' }
>;

/** Answers the requests that may have to look at many tokens or firings. Each is queued as a scan, with an estimate of its cost. */
export class Queries {
  readonly scans: Scans;

  constructor(
    private readonly model: Model,
    private readonly engine: Engine,
    private readonly self: Member,
    private readonly names: Names,
    private readonly running: RunningFirings,
    private readonly firings: Firings,
    private readonly incidents: Incidents,
    private readonly startRule: StartRule,
    private readonly claims: Claims,
    private readonly history: History,
  ) {
    this.scans = new Scans(engine.limits.scanTokens);
  }

  add(request: ScanRequest, reply: Reply): void {
    const { work, looks } = this.scanFor(request);
    this.scans.add(work, looks, reply);
  }

  private scanFor(request: ScanRequest): { work: Sliced<Answer<ScanRequest>>; looks: number } {
    const { engine, self, names, running } = this;
    const { marking } = engine;
    const sizeOf = (place: PlaceModel) => marking.stock(place).size;
    const firingLooks = running.all.length * LOOKS_PER_FIRING;
    switch (request.is) {
      case 'tokens': {
        const place = names.place(request.place);
        const looks = request.where?.length ? sizeOf(place) : request.limit * LOOKS_PER_ITEM;
        return { work: listTokens(marking, self, place, request), looks: Math.min(MAX_SCANNED, looks) };
      }
      case 'claim': {
        const place = names.place(request.place);
        return { work: this.claims.claim(place, request), looks: sizeOf(place) };
      }
      case 'why': {
        const transition = names.transition(request.transition);
        const sizes = transition.steps.map((step) => (step.kind === 'guard' ? 0 : sizeOf(step.place)));
        // Without a key, a place may be scanned for each candidate of an earlier arc.
        const rescans = request.key === undefined && sizes.length > 1;
        const looks = rescans ? MAX_CANDIDATES * Math.max(...sizes) : sizes.reduce((a, b) => a + b, 0);
        return { work: why(engine, this.startRule, transition, request), looks: Math.min(MAX_LOOKS, looks) };
      }
      case 'whereabouts': {
        const place = names.place(request.place);
        const work = whereabouts(engine, self, running, this.incidents, place, request);
        return { work, looks: Math.min(MAX_LOOKS, sizeOf(place)) + firingLooks };
      }
      case 'firings':
        return { work: listFirings(running, engine, self, request), looks: firingLooks };
      case 'incidents':
        return { work: listIncidents(this.incidents, request), looks: this.incidents.size * LOOKS_PER_FIRING };
      case 'token':
        return {
          work: findToken(engine, self, running, this.incidents, names.transition(request.transition), request.id),
          looks: firingLooks,
        };
      case 'parts':
        return { work: partUses(this.model, engine), looks: LOOKS_PER_ITEM };
      case 'cancel': {
        const cancel = (firing: Firing) => {
          this.history.action('cancel', request.by, { transition: firing.transition.name, tokens: firing.taken });
          this.firings.cancel(firing);
        };
        return { work: cancelFiring(running, request.firing, cancel), looks: firingLooks };
      }
      default:
        return unhandled(request);
    }
  }
}
