import { PetrimeshError } from '../../net/errors.js';
import type { Ledger } from '../state/ledger.js';
import type { Claims } from './claims.js';
import type { Mending } from './mending.js';
import type { Metrics } from './metrics.js';
import type { Names } from './names.js';
import type { Queries } from './queries.js';
import type { Reporter } from './reporter.js';
import type { Request } from './requests.js';
import { type Reply, replyingToErrors } from './requests.js';
import type { RoutedRequests } from './routed-requests.js';
import type { Subscriptions } from './subscriptions.js';

/** Requests that wait on other partitions, such as puts for one that is down. */
const MAX_UNANSWERED = 10_000;

/** Hands each request to the part that it is for. An answer is part of a step's work, so it shows only what is durable. */
export class RequestHandler {
  private unanswered = 0;

  constructor(
    private readonly ledger: Ledger,
    private readonly names: Names,
    private readonly routed: RoutedRequests,
    private readonly queries: Queries,
    private readonly subscriptions: Subscriptions,
    private readonly claims: Claims,
    private readonly mending: Mending,
    private readonly reporter: Reporter,
    private readonly metrics: Metrics,
  ) {}

  ask(request: Request, reply: Reply): void {
    if (request.is === 'report') {
      this.reporter.ask(reply);
      return;
    }
    this.unanswered++;
    const afterCommit: Reply = (value) => {
      this.unanswered--;
      this.ledger.work.replies.push(() => reply(value));
    };
    replyingToErrors(afterCommit, () => this.handle(request, afterCommit));
  }

  private handle(request: Exclude<Request, { is: 'report' }>, reply: Reply): unknown {
    switch (request.is) {
      case 'put':
      case 'pause':
        if (this.unanswered <= MAX_UNANSWERED) return this.routed.handle(request, reply);
        throw new PetrimeshError('full', `${MAX_UNANSWERED} puts are waiting for other partitions. Try again later.`);
      case 'pauses':
        return reply(this.routed.listPauses());
      case 'tokens':
      case 'claim':
      case 'why':
      case 'whereabouts':
      case 'firings':
      case 'incidents':
      case 'token':
      case 'parts':
      case 'cancel':
        return this.queries.add(request, reply);
      case 'arrival':
        return this.subscriptions.add(this.names.place(request.place), request.from, reply);
      case 'settle':
        return reply(this.claims.settle(this.names.place(request.place), request));
      case 'release':
        this.mending.release(request);
        return reply(null);
      case 'action':
        this.mending.note(request);
        return reply(null);
      case 'history':
        return reply(this.metrics.reportHistory());
      case 'load':
        return reply(this.metrics.reportLoad(request.keys));
      case 'measures':
        return reply(this.metrics.reportMeasures());
      case 'sync':
      case 'flush':
        return reply(null);
      default:
        // A gateway of a later release may ask for more than this worker knows.
        request satisfies never;
        throw new PetrimeshError('input', 'This worker does not know that request. Upgrade it.');
    }
  }
}
