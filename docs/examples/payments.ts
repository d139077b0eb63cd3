// What the saga needs of the outside world. The service at PAYMENTS_URL does the work once for each idempotency key.
import type { EffectContext } from 'petrimesh';

const asking =
  (path: string) =>
  async (
    { order: { id, cents } }: { order: { id: string; cents: number } },
    { idempotencyKey, signal }: EffectContext,
  ) => {
    const { ok, status } = await fetch(`${process.env.PAYMENTS_URL ?? 'http://127.0.0.1:8081'}/${path}`, {
      method: 'POST',
      headers: { 'idempotency-key': idempotencyKey },
      body: JSON.stringify({ id, cents }),
      signal,
    });
    if (!ok) throw Object.assign(new Error(`HTTP ${status}`), { code: status });
  };

export const requestCharge = asking('charges');
/** It refunds whatever was charged for the order, which may be nothing. */
export const requestRefund = asking('refunds');
