import { expect, test } from 'vitest';
import { petrimesh } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { range, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { startGateway, startWorker, startWorkers } from '../support/workers.js';

/** Each payment is passed on to another key, where it waits. The second version counts in cents, under another name. */
const source = (ledger, convert, migrations = '') =>
  scratchFile(
    'net.ts',
    `import { migration, net, place, transition } from 'petrimesh';
    import { z } from 'zod';
    const Payment = z.object({ from: z.number(), to: z.number(), euros: z.number() });
    const payments = place('payments', Payment, { key: 'from' });
    const ledger = ${ledger};
    const convert = ${convert};
    const book = transition('book').take('payment', payments).put({ entry: ledger }, ({ payment }) => ({ entry: convert(payment) }));
    export default net('books', { transitions: [book], inputs: [payments], migrations: [${migrations}] });`,
  );
const CENTS = [
  "place('entries', z.object({ to: z.number(), cents: z.number() }), { key: 'to' })",
  '({ to, euros }) => ({ to, cents: euros * 100 })',
];

test(
  'a place is renamed and recoloured one worker at a time, while tokens cross between old code and new',
  FULL,
  async () => {
    const old = source("place('ledger', Payment, { key: 'to' })", '(payment) => payment');
    const [careless, careful] = [source(...CENTS), source(...CENTS, "migration('ledger', ledger, convert)")];
    const { url } = await ownNats();
    const workers = await startWorkers(old, url, ['a', 'b']);
    const api = (await startGateway(url))('books');
    const pay = async () => {
      expect(
        (
          await api.put(
            'payments',
            range(40).map((from) => ({ from, to: from + 1, euros: 1 })),
          )
        ).status,
      ).toBe(200);
      return api.rest();
    };
    await pay();

    const [refused, tried, planned] = await Promise.all([
      workers[0].interrupt().then(() => startWorker(careless, url, 'a').ended),
      ...[careless, careful].map((file) => petrimesh(['dry-run', file, '--url', api.gateway])),
    ]);
    expect(refused).toMatchObject({
      status: 2,
      stderr: /place 'ledger' holds \d+ token\(s\), and is no longer in the net.*Declare a migration/,
    });
    expect(tried).toMatchObject({ status: 1, stdout: /refuse to start:\n {2}place 'ledger' holds 40 token/ });
    expect(planned).toMatchObject({ status: 0, stdout: /ledger +entries +40 +0\n\nThis code fits/ });

    await startWorker(careful, url, 'a').says(/Owning partition/);
    // Whichever worker last described the net, the other's tokens are counted.
    const { ledger, entries } = (await api.rest()).places;
    expect([ledger > 0, entries > 0, ledger + entries]).toEqual([true, true, 40]);
    const metrics = await (await fetch(`${api.gateway}/metrics`)).text();
    expect(metrics).toContain(`partition="b",place="ledger",state="available"} ${ledger}\n`);
    // What the new code puts to the old waits there as incidents.
    expect((await pay()).incidents).toBeGreaterThan(0);
    await workers[1].interrupt();
    await startWorker(careful, url, 'b').says(/Owning partition/);
    expect(await pay()).toMatchObject({ status: 'finished', incidents: 0, places: { entries: 120 } });
    expect(new Set((await api.values('entries')).map(({ cents }) => cents))).toEqual(new Set([100]));
  },
);

test('while a version is raised one worker at a time, the place has the tokens of both under its name', async () => {
  const { url } = await ownNats();
  const workers = await startWorkers(source("place('ledger', Payment, { key: 'to' })", '(payment) => payment'), url, [
    'a',
    'b',
  ]);
  const api = (await startGateway(url))('books');
  await api.put(
    'payments',
    range(40).map((from) => ({ from, to: from, euros: 1 })),
  );
  await api.rest();
  await workers[0].interrupt();
  const next = source(
    "place('ledger', Payment, { key: 'to', version: 2 })",
    '(payment) => payment',
    "migration('ledger', ledger)",
  );
  await startWorker(next, url, 'a').says(/Owning partition/);
  const { places, partitions, missing } = await api.rest();
  expect([places, missing]).toEqual([{ payments: 0, ledger: 40 }, []]);
  expect((await api.get('/partitions/b/marking')).places.ledger.available).toBe(partitions.b.places.ledger);
  expect(await api.values('ledger')).toHaveLength(40);
});
