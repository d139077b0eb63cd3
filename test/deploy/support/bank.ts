/** The bank, deployed by the chart, with a client that makes transfers. */
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'petrimesh/client';
import { expect, onTestFinished } from 'vitest';
import bank, { accounts, orders, settled } from '../../nets/bank.js';
import { eventually, range } from '../../support/scratch.js';
import { CHART, startControlPlane } from './control-plane.js';
import { Kubelet } from './kubelet.js';

const [ACCOUNTS, BALANCE] = [24, 1_000_000];

/** Each batch is sent until it is acknowledged. */
function makeTransfers(remote) {
  const acknowledged = [];
  let [stopping, abandoned, failure] = [false, false, undefined];
  onTestFinished(() => {
    abandoned = true;
  });
  const making = (async () => {
    for (; !abandoned && (failure || !stopping); await sleep(150)) {
      const batch = range(6)
        .map((i) => acknowledged.length + i)
        .map((n) => ({
          ref: `r${n}`,
          from: `a${n % ACCOUNTS}`,
          to: `a${(n + 1 + (n % 17)) % ACCOUNTS}`,
          amount: 1 + (n % 7),
        }));
      failure = await remote.put(orders, batch, { idempotencyKey: batch[0].ref }).catch((error) => error);
      if (failure && failure.code !== 'unavailable') throw failure;
      if (!failure) acknowledged.push(...batch);
    }
  })();
  /** Stops, and checks that each acknowledged transfer was made once. */
  const check = async () => {
    stopping = true;
    await making;
    await eventually('every transfer was made', async () => (await remote.marking()).status === 'finished');
    const sorted = (list, field) => list.toSorted((a, b) => a[field].localeCompare(b[field]));
    expect(sorted(await remote.values(settled), 'ref')).toEqual(sorted(acknowledged, 'ref'));
    const balanceOf = (id) =>
      acknowledged.reduce(
        (sum, { from, to, amount }) => sum + amount * (Number(to === id) - Number(from === id)),
        BALANCE,
      );
    expect(sorted(await remote.values(accounts), 'id')).toEqual(
      sorted(
        range(ACCOUNTS).map((i) => ({ id: `a${i}`, balance: balanceOf(`a${i}`) })),
        'id',
      ),
    );
  };
  return { acknowledged, check };
}

export async function startBank(more = {}) {
  const plane = await startControlPlane({ controllers: true });
  const kubelet = new Kubelet(plane);
  const deploy = async (workers, ...flags) => {
    const values = {
      net: { file: 'bank.ts' },
      gateway: { replicas: 1, lingerSeconds: 1 },
      workers: { leaseSeconds: 3, ...workers },
      ...more,
    };
    const upgrade = ['upgrade', '--install', 'bank', CHART, '--wait', '--timeout=2m', '-f', plane.file(values)];
    const { status, stderr } = await plane.helm(...upgrade, ...flags);
    expect(status, `${stderr}\n${kubelet.logs}`).toBe(0);
  };
  return { ...plane, kubelet, deploy };
}

export async function useBank(api, kubelet) {
  const { data } = await api('GET', 'secrets/bank-secrets');
  const [url, token] = [`http://${kubelet.containers.addressOf('bank-gateway')}:7400`, atob(data['write-token'])];
  const remote = connect(bank, { url, token });
  await remote.put(
    accounts,
    range(ACCOUNTS).map((i) => ({ id: `a${i}`, balance: BALANCE })),
  );
  const admin = connect(bank, { url, token: atob(data['admin-token']) });
  return { data, url, token, admin, transfers: makeTransfers(remote) };
}
