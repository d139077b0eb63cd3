import { net, place, tokens, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Router } from '../../libs/partition/routing/router.js';
import { range } from '../support/scratch.js';
import { Simulated } from '../support/simulated.js';

const accounts = place('accounts', z.object({ id: z.number() }), { key: 'id' });
const orders = place('orders', z.object({ from: z.number(), to: z.number() }), { key: 'from' });
const transfer = transition('transfer')
  .take('order', orders)
  .take('payee', accounts, { on: { id: 'order.to' } })
  .put({ payee: accounts }, ({ payee }) => ({ payee }));

test('loansInFlight stops no binding that borrows nothing', async () => {
  // A loan waits for an answer for five stays, which here is longer than the test looks.
  const simulated = new Simulated(net('n', { transitions: [transfer], inputs: [accounts, orders] }), 2, {
    loansInFlight: 1,
    loanStayMs: 100_000,
  });
  const { cluster } = simulated;
  const [here, there] = cluster.members;
  const router = new Router(cluster.tables[0]);
  const [near, far] = [here, there].map((member) => range(40).filter((id) => router.ownerOf(id) === member));
  const key = range(40)
    .map(String)
    .find((each) => router.ownerOf(each) === here);
  await simulated.run(async (client) => {
    await cluster.time.sleep(100);
    await client.put(
      'accounts',
      range(40).map((id) => ({ id })),
    );
    // The holder freezes as it is asked for the first token.
    const inbox = cluster.backend.inbox(there.id);
    const { send } = inbox;
    inbox.send = function (envelope) {
      if (Buffer.from(envelope).includes('fetch') && !cluster.history.some(({ text }) => /frozen/.test(text)))
        cluster.freeze(there, 5000);
      return send.call(this, envelope);
    };
    await client.put(
      'orders',
      far.slice(0, 5).map((to) => ({ from: near[0], to })),
      { key },
    );
    await cluster.time.sleep(100);
    await cluster.backend.requests.ask(here, {
      is: 'put',
      place: 'n\norders',
      tokens: [{ from: near[0], to: near[1] }],
    });
    expect((await cluster.backend.requests.ask(here, { is: 'report' })).firings).toEqual([['transfer', 1]]);
    expect(await simulated.rest()).toMatchObject({ status: 'finished', firings: { transfer: 6 } });
  });
});

test('a net whose pool has been lent about is seen to be finished at the first asking', async () => {
  const tools = place('tools', z.object({ n: z.number() }));
  const use = transition('use')
    .take('order', orders)
    .take('tool', tools)
    .effect(async () => {})
    .put({ tool: tools }, ({ tool }) => ({ tool }));
  const initial = [
    tokens(tools, [{ n: 1 }, { n: 2 }]),
    tokens(
      orders,
      range(30).map((from) => ({ from, to: 0 })),
    ),
  ];
  const simulated = new Simulated(net('n', { transitions: [use], initial }), 3);
  const marking = await simulated.run((client) => simulated.cluster.time.sleep(60_000).then(() => client.marking()));
  expect(marking.status).toBe('finished');
});

test('a binding that needs two requests to one holder fires although the link is slow', async () => {
  // Tokens are requested by place, so the one that is at hand comes between the two that are not.
  const [a, b, c] = ['a', 'b', 'c'].map((name) =>
    place(name, z.object({ id: z.number(), other: z.number() }), { key: 'id' }),
  );
  const join = transition('join')
    .take('order', orders)
    .take('a', a, { on: { id: 'order.to' } })
    .take('b', b, { on: { id: 'a.other' } })
    .take('c', c, { on: { id: 'order.to' } })
    .put({}, () => ({}));
  const simulated = new Simulated(net('n', { transitions: [join], inputs: [orders, a, b, c] }), 2, { loanStayMs: 5 });
  const { cluster } = simulated;
  const [near, far] = cluster.members.map((member) =>
    range(40).find((id) => new Router(cluster.tables[0]).ownerOf(id) === member),
  );
  cluster.network.lagOf = () => 110;
  const { firings } = await simulated.run(async (client) => {
    await simulated.rest();
    for (const [name, id] of Object.entries({ a: far, b: near, c: far })) await client.put(name, [{ id, other: near }]);
    await client.put('orders', [{ from: near, to: far }]);
    return simulated.rest();
  });
  expect(firings.join).toBe(1);
});
