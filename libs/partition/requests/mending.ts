/** What operators do that changes no pause: it releases incidents, and notes actions that were carried out elsewhere. */
import { nameInId } from '../../net/compile/compile.js';
import type { Arrivals } from '../messaging/arrivals.js';
import type { History } from '../state/history.js';
import type { Incidents } from '../state/incidents.js';
import type { Request } from './requests.js';

export class Mending {
  constructor(
    private readonly incidents: Incidents,
    private readonly arrivals: Arrivals,
    private readonly history: History,
  ) {}

  release({ incident: id, discard, by }: Extract<Request, { is: 'release' }>): void {
    const incident = this.incidents.get(id);
    const tokens = incident ? this.incidents.heldBy(incident) : [];
    this.arrivals.release(id, discard);
    const transition = incident?.transition ? nameInId(incident.transition) : undefined;
    const discarded = tokens.filter((token) => discard.includes(token.id));
    if (discard.length > 0) this.history.action('discard', by, { transition, tokens: discarded });
    if (discard.length === 0 || discarded.length < tokens.length)
      this.history.action('release', by, { transition, tokens: tokens.filter((token) => !discard.includes(token.id)) });
  }

  note({ action, by, key }: Extract<Request, { is: 'action' }>): void {
    this.history.action(action, by, { key });
  }
}
