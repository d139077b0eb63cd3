import { net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Queue = z.object({ queue: z.string() });
const [arrivals, items, bells] = ['arrivals', 'items', 'bells'].map((name) => place(name, Queue, { key: 'queue' }));
const [awake, drowsy, asleep] = ['awake', 'drowsy', 'asleep'].map((name) => place(name, Queue, { key: 'queue' }));

const enqueue = transition('enqueue')
  .take('item', arrivals)
  .put({ item: items, bell: bells }, ({ item }) => ({ item, bell: item }));

const consume = transition('consume')
  .take('item', items)
  .read('worker', awake)
  .put({}, () => ({}));

const findEmpty = transition('find_empty')
  .take('worker', awake)
  .unless(items)
  .put({ worker: drowsy }, ({ worker }) => ({ worker }));

const sleep = transition('sleep')
  .take('worker', drowsy)
  .put({ worker: asleep }, ({ worker }) => ({ worker }));

const wake = transition('wake')
  .take('bell', bells)
  .take('worker', asleep)
  .put({ worker: awake }, ({ worker }) => ({ worker }));

const ignore = transition('ignore_bell')
  .take('bell', bells)
  .unless(asleep)
  .put({}, () => ({}));

export const oneItem = scenario({}, () => ({
  net: net('queue', { transitions: [enqueue, consume, findEmpty, sleep, wake, ignore], inputs: [arrivals, awake] }),
  marking: [tokens(arrivals, [{ queue: 'q' }]), tokens(awake, [{ queue: 'q' }])],
  done: (m) => m.all(items).length === 0,
}));
