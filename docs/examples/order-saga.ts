// An order saga: reserve, approve if large, charge, and await the webhook. Whatever fails is undone.
import { type Frozen, many, net, place, transition } from 'petrimesh';
import { z } from 'zod';
import { requestCharge, requestRefund } from './payments.js';

const Order = z.object({ id: z.string(), lines: z.record(z.string(), z.int().min(1)), cents: z.int() });
const Failed = Order.extend({ status: z.string() });
const Verdict = z.object({ id: z.string(), ok: z.boolean() });
type Order = Frozen<z.infer<typeof Order>>;
const because = (status: string) => (order: Order) => ({ ...order, status });
const key = 'id';

export const stock = place('stock', z.object({ sku: z.string(), count: z.int() }), { key: 'sku' });
export const results = place('results', Failed, { key });
const failed = place('failed', Failed, { key });
const refunds = place('refunds', Order, { key });
const charged = place('charged', Order, { key, ttl: { after: '30m', to: refunds } });
const approved = place('approved', Order, { key });
const large = place('large', Order, { key, ttl: { after: '1d', to: failed, as: because('not approved') } });
export const orders = place('orders', Order, { key, ttl: { after: '1h', to: results, as: because('sold out') } });
export const approvals = place('approvals', Verdict, { key, background: true, ttl: { after: '1d' } });
export const webhooks = place('webhooks', Verdict, { key, background: true, ttl: { after: '1d' } });

const skus = { keys: ({ order }: { order: Order }) => Object.keys(order.lines) };
const moved = (items: readonly { sku: string; count: number }[], { lines }: Order, sign: number) =>
  items.map(({ sku, count }) => ({ sku, count: count + sign * (lines[sku] ?? 0) }));
const reserve = transition('reserve')
  .take('order', orders)
  .take('items', stock, skus)
  .guard('all is in stock', ({ order, items }) => moved(items, order, -1).every(({ count }) => count >= 0))
  .branch({ small: { order: approved, left: many(stock) }, large: { order: large, left: many(stock) } }, (b, { to }) =>
    to[b.order.cents > 100_000 ? 'large' : 'small']({ order: b.order, left: moved(b.items, b.order, -1) }),
  );
const approve = transition('approve')
  .take('order', large)
  .take('verdict', approvals)
  .branch({ yes: { order: approved }, no: { order: failed } }, ({ order, verdict }, { to }) =>
    verdict.ok ? to.yes({ order }) : to.no({ order: because('not approved')(order) }),
  );
export const charge = transition('charge')
  .take('order', approved)
  .effect(requestCharge, { timeout: '30s', retry: { attempts: 3, final: ({ code }) => code === 402 } })
  .branch({ ok: { order: charged }, unsure: { order: refunds } }, (b, { result, to }) =>
    to[result.ok ? 'ok' : 'unsure'](b),
  );
const confirm = transition('confirm')
  .take('order', charged)
  .take('hook', webhooks)
  .branch({ paid: { order: results }, no: { order: failed } }, ({ order, hook }, { to }) =>
    hook.ok ? to.paid({ order: because('paid')(order) }) : to.no({ order: because('declined')(order) }),
  );
export const refund = transition('refund')
  .take('order', refunds)
  .effect(requestRefund, { timeout: '30s', retry: { attempts: 10 } })
  .put({ order: failed }, ({ order }, { result }) => ({ order: because(result.ok ? 'refunded' : 'owed')(order) }));
const restock = transition('restock')
  .take('order', failed)
  .take('items', stock, skus)
  .put({ order: results, all: many(stock) }, ({ order, items }) => ({ order, all: moved(items, order, 1) }));

export const transitions = [reserve, approve, charge, confirm, refund, restock];
export default net('shop', { transitions, inputs: [orders, stock, approvals, webhooks], outputs: [results] });
