// An order takes the stock of all its lines at once, wherever their products' keys live, or waits.
import { many, net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Order = z.object({ ref: z.string(), lines: z.array(z.object({ sku: z.string(), count: z.number() })) });
export const orders = place('orders', Order, { key: 'ref' });
export const stock = place('stock', z.object({ sku: z.string(), count: z.number() }), { key: 'sku' });
export const picked = place('picked', Order, { key: 'ref' });

const wanted = (order, sku) => order.lines.reduce((sum, line) => sum + (line.sku === sku ? line.count : 0), 0);

export const pick = transition('pick')
  .take('order', orders)
  .take('items', stock, { keys: ({ order }) => order.lines.map(({ sku }) => sku) })
  .guard('all is in stock', ({ order, items }) => items.every(({ sku, count }) => count >= wanted(order, sku)))
  .put({ items: many(stock), order: picked }, ({ order, items }) => ({
    items: items.map(({ sku, count }) => ({ sku, count: count - wanted(order, sku) })),
    order,
  }));

const stockroom = net('stockroom', { transitions: [pick], inputs: [orders, stock] });
export default stockroom;

const line = (sku) => ({ sku, count: 1 });

/** Each order wants its own product and the next, so that taking them one by one could deadlock. */
export const ring = scenario({ n: 3, each: 2 }, ({ n, each }) => {
  const skus = Array.from({ length: n }, (_, i) => `s${i}`);
  return {
    net: stockroom,
    marking: [
      tokens(
        stock,
        skus.map((sku) => ({ sku, count: each })),
      ),
      tokens(
        orders,
        skus.map((sku, i) => ({ ref: `r${i}`, lines: [line(sku), line(skus[(i + 1) % n])] })),
      ),
    ],
    invariants: { 'no stock is negative': (m) => m.all(stock).every(({ count }) => count >= 0) },
    done: (m) => m.all(orders).length === 0,
  };
});
