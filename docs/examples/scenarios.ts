// Small cases of the two examples, for `petrimesh verify scenarios.ts --scenario gateway` and `petrimesh simulate`.
import { mock, scenario, tokens } from 'petrimesh';
import llm, { answers, asks, call, cancels } from './llm-gateway.js';
import shop, { approvals, charge, orders, refund, results, stock, webhooks } from './order-saga.js';

const idsOf = (length: number) => Array.from({ length }, (_, i) => `r${i}`);

export const gateway = scenario({ size: 1, tenants: 1, cancel: true }, ({ size, tenants, cancel }) => ({
  net: llm,
  marking: [
    tokens(
      asks,
      idsOf(size).map((id, i) => ({ id, tenant: `t${i % tenants}`, prompt: 'Hello', maxTokens: 500 })),
    ),
    tokens(cancels, cancel ? [{ id: 'r0' }] : []),
  ],
  mocks: [
    mock(call, () => [
      { value: { text: 'Hi', unused: 400 }, takes: '2s', weight: 30 },
      { error: 'HTTP 429', retryAfterMs: 5000 },
    ]),
  ],
  invariants: {
    'no request has two answers': (m) => new Set(m.all(answers).map(({ id }) => id)).size === m.all(answers).length,
  },
  done: (m) => m.all(answers).length === size,
}));

export const saga = scenario({ size: 2, count: 1 }, ({ size, count }) => ({
  net: shop,
  marking: [
    tokens(
      stock,
      ['nut', 'bolt'].map((sku) => ({ sku, count })),
    ),
    tokens(
      orders,
      idsOf(size).map((id, i) => ({ id, lines: { nut: 1, bolt: 1 }, cents: i % 2 ? 200_000 : 500 })),
    ),
    tokens(
      approvals,
      idsOf(size).flatMap((id, i) => (i % 2 ? { id, ok: true } : [])),
    ),
    tokens(
      webhooks,
      idsOf(size).map((id, i) => ({ id, ok: i % 3 !== 1 })),
    ),
  ],
  mocks: [
    mock(charge, () => [
      { value: undefined, takes: '1s', weight: 9 },
      { error: 'HTTP 402', code: 402 },
      { error: 'HTTP 503' },
    ]),
    mock(refund, () => [{ value: undefined, takes: '1s' }]),
  ],
  invariants: { 'nothing is oversold': (m) => m.all(stock).every((item) => item.count >= 0) },
  done: (m) => {
    const sold = m.all(results).filter(({ status }) => status === 'paid').length;
    return m.all(results).length === size && m.all(stock).every((item) => item.count === count - sold);
  },
}));
