import { net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Order = z.object({ customer: z.string(), item: z.string() });
const orders = place('orders', Order, { key: 'customer' });
const paying = place('paying', Order, { key: 'customer' });
const holds = place('holds', Order, { key: 'item' });
const pickable = place('pickable', Order, { key: 'item' });
const shipped = place('shipped', Order, { archive: true });
const byCard = place('by_card', Order.extend({ card: z.string() }), { key: 'card' });

// A suspect order is put on hold first, and only then charged.
const screen = transition('screen')
  .take('order', orders)
  .put({ hold: holds, order: paying }, ({ order }) => ({ hold: order, order }));

const charge = transition('charge')
  .take('order', paying)
  .put({ order: byCard }, ({ order }) => ({ order: { ...order, card: 'visa' } }));

const charged = transition('charged')
  .take('order', byCard)
  .put({ order: pickable }, ({ order }) => ({ order }));

const ship = transition('ship')
  .take('order', pickable)
  .unless(holds, { on: { customer: 'order.customer' } })
  .put({ order: shipped }, ({ order }) => ({ order }));

export const suspect = scenario({}, () => ({
  net: net('shop', { transitions: [screen, charge, charged, ship], inputs: [orders] }),
  marking: [tokens(orders, [{ customer: 'c1', item: 'lamp' }])],
  invariants: { 'an order on hold is not shipped': (m) => m.all(shipped).length === 0 },
  done: (m) => m.all(pickable).length + m.all(shipped).length === 1,
}));
