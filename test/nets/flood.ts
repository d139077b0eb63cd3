// A producer on one partition, and a consumer a hundred times slower on another.
import { setTimeout as sleep } from 'node:timers/promises';
import { many, net, place, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const source = place('source', z.object({ side: z.string() }), { key: 'side' });
const queue = place('queue', z.object({ side: z.string(), load: z.string() }), { key: 'side', capacity: 200 });

// Of the partitions p1 and p2, the first key belongs to p1 and the second to p2.
const [PRODUCER, CONSUMER] = ['near', 'there'];

const produce = transition('produce')
  .take('source', source)
  .effect(() => sleep(2))
  .put({ source, items: many(queue, 100) }, ({ source }, { id }) => ({
    source,
    items: Array.from({ length: 100 }, () => ({ side: CONSUMER, load: id.repeat(50) })),
  }));

const consume = transition('consume')
  .take('item', queue)
  .effect(() => sleep(2), { concurrency: 1 })
  .put({}, () => ({}));

export default net('flood', { transitions: [produce, consume], initial: [tokens(source, [{ side: PRODUCER }])] });
