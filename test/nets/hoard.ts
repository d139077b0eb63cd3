// Items wait until a gate opens. Each kind of item has a way to do harm.
import { appendFileSync } from 'node:fs';
import { net, place, transition } from 'petrimesh';
import { z } from 'zod';

const Item = z.object({ id: z.number(), kind: z.string().default('plain'), text: z.string().default('') });
export const items = place('items', Item, { key: 'id' });
export const gates = place('gates', z.object({ gate: z.number() }));
export const done = place('done', z.object({ id: z.number() }), { key: 'id', archive: true });

function neverReturns(): never {
  for (;;);
}

const work = transition('work')
  .take('item', items)
  .guard('harmless', ({ item }) => {
    if (item.kind === 'loops') neverReturns();
    // Stands in for a long step, such as the first search over a large marking.
    if (item.kind === 'slow') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
    return true;
  })
  .read('gate', gates)
  .effect(async ({ item }, { idempotencyKey }) => {
    if (process.env.EFFECT_LOG)
      appendFileSync(process.env.EFFECT_LOG, `${JSON.stringify([item.id, idempotencyKey])}\n`);
    if (item.kind === 'exits') process.exit(7);
    if (item.kind === 'blocks') neverReturns();
  })
  .put({ done }, ({ item }) => ({ done: { id: item.id } }));

export default net('hoard', { transitions: [work], inputs: [items, gates] });
