// The three shapes of a large marking. With VAULT=memory the same net has no place on disk.
import { net, place, transition } from 'petrimesh';
import { z } from 'zod';

const disk = process.env.VAULT !== 'memory';
const Job = z.object({ queue: z.string(), n: z.number(), text: z.string() });
const Url = z.object({ host: z.string(), url: z.string() });
const Order = z.object({ id: z.string(), text: z.string() });

export const jobs = place('jobs', Job, { key: 'queue', disk });
export const slots = place('slots', z.object({ queue: z.string() }), { key: 'queue' });
export const seen = place('seen', Url, { key: 'host', unique: ['url'], disk });
export const lookups = place('lookups', Url, { key: 'host' });
export const orders = place('orders', Order, { key: 'id', disk, background: true });
export const payments = place('payments', z.object({ id: z.string() }), { key: 'id' });
export const done = place('done', z.object({ what: z.string() }), { archive: true });

const work = transition('work')
  .take('job', jobs)
  .take('slot', slots)
  .put({ done }, ({ job }) => ({ done: { what: `${job.queue} ${job.n}` } }));

const recognise = transition('recognise')
  .take('lookup', lookups)
  .read('known', seen, { on: { url: 'lookup.url' } })
  .put({ done }, ({ known }) => ({ done: { what: known.url } }));

const ship = transition('ship')
  .take('order', orders)
  .take('payment', payments)
  .put({ done }, ({ order }) => ({ done: { what: order.id } }));

export default net('vault', {
  transitions: [work, recognise, ship],
  inputs: [jobs, slots, seen, lookups, orders, payments],
});
