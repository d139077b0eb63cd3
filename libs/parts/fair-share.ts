/**
 * Start-time fair queueing. Each job gets a *turn*: the virtual time at which its tenant's earlier jobs will have had their
 * share. Jobs stay with their own keys. Only a small ticket goes to one queue, which hands out the turns in order.
 */
import {
  type Field,
  type Frozen,
  type Place,
  type PlaceOptions,
  place,
  type Subnet,
  subnet,
  transition,
} from 'petrimesh';
import { z } from 'zod';
import { Checks, EARLY, Key, nothing } from './common.js';

interface FairShareOptions<T> {
  from: Place<T>;
  to: Place<NoInfer<T>>;
  /** The field that names a job's tenant. */
  key: Field<NoInfer<T>>;
  /** A field that tells apart the jobs of one partition key. By default that key, which must then not be the tenant. */
  id?: Field<NoInfer<T>>;
  /** How many jobs may be in `to` at once, waiting or running, in the whole net. */
  limit: number;
  /** A tenant with twice the weight gets twice as much. By default 1. */
  weight?: (job: Frozen<NoInfer<T>>) => number;
  /** How much of its tenant's share a job uses. By default 1. */
  cost?: (job: Frozen<NoInfer<T>>) => number;
  /** Keeps the waiting jobs and their tickets on disk. */
  disk?: PlaceOptions<T>['disk'];
}

const Ticket = z.object({ queue: z.string(), owner: Key, id: Key, tenant: Key, turn: z.number() });
const Tenant = z.object({ tenant: Key, jobs: z.number(), start: z.number(), end: z.number() });
const Clock = z.object({ queue: z.string(), turn: z.number(), passed: z.number() });

/** Passes jobs from `from` to `to`, so that tenants with a backlog get shares in proportion to their weights. */
export function fairShare<T>(name: string, options: FairShareOptions<T>): Subnet & { readonly waiting: Place<T> } {
  const checks = new Checks(`Fair share '${name}'`, options, [
    'from',
    'to',
    'key',
    'id',
    'limit',
    'weight',
    'cost',
    'disk',
  ]);
  const [from, to] = [checks.place('from', options.from), checks.place('to', options.to)];
  const owner = from.key as string;
  const { key, id = owner, limit, weight = () => 1, cost = () => 1, disk } = options;
  checks.that(owner !== undefined && owner === to.key, 'from and to must have the same key.');
  checks.that(typeof key === 'string', 'key must name the field that holds the tenant.');
  checks.that(id !== key, "it cannot tell a tenant's jobs apart. Name a field that does in id.");
  checks.count('limit', limit, 1);
  const lengthOf = (job: never) => {
    const length = cost(job) / weight(job);
    if (length >= 0 && length < Infinity) return length;
    throw new Error("A job's cost must be 0 or more, and its weight above 0.");
  };
  const ofTurn = { on: { [id]: 'turn.id', [owner]: 'turn.owner' } } as const;

  return subnet(name, () => {
    const waiting = place('waiting', from.colour, { key: owner, disk });
    // Until it is stamped, a ticket's `turn` is its job's length in virtual time.
    const arrived = place('arrived', Ticket, { key: 'queue', disk });
    const queue = place('queue', Ticket, { key: 'queue', order: { by: 'turn' }, disk });
    const turns = place('turns', Ticket, { key: 'owner' });
    const used = place('used', Ticket, { key: 'owner' });
    const ended = place('ended', Ticket, { key: 'queue' });
    const idle = (tenant: Key) => ({ tenant, jobs: 0, start: 0, end: 0 });
    const tenants = place('tenants', Tenant, { key: 'tenant', default: idle });
    const clock = place('clock', Clock, { key: 'queue', default: (queue) => ({ queue, turn: 0, passed: 0 }) });
    const transitions = [
      transition('arrive', EARLY)
        .take('job', from)
        .put({ job: waiting, ticket: arrived }, ({ job }) => ({
          job,
          ticket: {
            queue: name,
            owner: job[owner] as Key,
            id: job[id] as Key,
            tenant: job[key] as Key,
            turn: lengthOf(job as never),
          },
        })),
      transition('stamp', EARLY)
        .take('ticket', arrived)
        .update('clock', clock, ({ clock }) => clock)
        .update('tenant', tenants, { on: { tenant: 'ticket.tenant' } }, ({ ticket, clock, tenant }) => {
          const start = Math.max(tenant.end, clock.turn);
          return { ...tenant, jobs: tenant.jobs + 1, start, end: start + ticket.turn };
        })
        .put({ ticket: queue }, ({ ticket, tenant }) => ({ ticket: { ...ticket, turn: tenant.start } })),
      transition('grant')
        .take('ticket', queue)
        .update('clock', clock, ({ ticket, clock }) => ({
          ...clock,
          turn: Math.max(clock.turn, ticket.turn),
          passed: clock.passed + 1,
        }))
        .guard('there is room', ({ clock }) => clock.passed < limit)
        .put({ turn: turns }, ({ ticket }) => ({ turn: ticket })),
      transition('pass', EARLY)
        .take('turn', turns)
        .take('job', waiting, ofTurn as never)
        .put({ job: to, turn: used }, ({ job, turn }) => ({ job: job as never, turn })),
      // Its job has been cancelled.
      transition('skip', EARLY)
        .take('turn', turns)
        .unless(waiting, ofTurn as never)
        .put({ ticket: ended }, ({ turn }) => ({ ticket: turn })),
      transition('end', EARLY)
        .take('turn', used)
        .unless(to, ofTurn as never)
        .put({ ticket: ended }, ({ turn }) => ({ ticket: turn })),
      transition('free', EARLY)
        .take('ticket', ended)
        .update('clock', clock, ({ clock }) => ({ ...clock, passed: clock.passed - 1 }))
        .update('tenant', tenants, { on: { tenant: 'ticket.tenant' } }, ({ tenant }) =>
          tenant.jobs > 1 ? { ...tenant, jobs: tenant.jobs - 1 } : idle(tenant.tenant),
        )
        .put({}, nothing),
    ];
    return { transitions, waiting: waiting as Place<T> };
  });
}
