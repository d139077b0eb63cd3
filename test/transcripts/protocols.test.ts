/** The protocols, as text to learn them from. After a change on purpose, `npx vitest run test/transcripts --update` writes the files anew. */
import { net, place, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Transcript } from './transcript.js';

const NAMES = ['ann', 'bob', 'cat', 'dan', 'eve', 'fay', 'gus', 'hal'];
const Order = z.object({ from: z.string(), to: z.string() });
const orders = place('orders', Order, { key: 'from' });
const gifts = place('gifts', Order, { key: 'to' });
const accounts = place('accounts', z.object({ id: z.string(), balance: z.number() }), { key: 'id' });
const done = place('done', Order, { archive: true });

const forward = transition('forward')
  .take('order', orders)
  .put({ gift: gifts }, ({ order }) => ({ gift: order }));
const ship = transition('ship')
  .take('order', orders)
  .effect(async () => {})
  .put({ done }, ({ order }) => ({ done: order }));

const pay = transition('pay')
  .take('order', orders)
  .take('payee', accounts, { on: { id: 'order.to' } })
  .put({ payee: accounts }, ({ payee }) => ({ payee: { ...payee, balance: payee.balance + 1 } }));

async function transcribe(file, transcript, title, story, notes) {
  const [here, there] = ['p1', 'p2'].map((partition) => transcript.keyOf(partition, NAMES));
  await transcript.run((client) => story(client, here, there));
  await expect(transcript.text(title(here, there), notes)).toMatchFileSnapshot(file);
}

test('a put across partitions', () => {
  const transcript = new Transcript(net('p', { transitions: [], inputs: [orders] }), 2);
  const key = transcript.keyOf('p1', ['k1', 'k2', 'k3', 'k4']);
  return transcribe(
    'put.txt',
    transcript,
    (here, there) =>
      `A put across partitions. p1 owns the key ${here} and the idempotency key ${key}; p2 owns the key ${there}.`,
    async (client, here, there) => {
      await transcript.begin();
      const tokens = [here, there].map((from) => ({ from, to: 'shop' }));
      for (const attempt of ['a put', 'the same put again']) {
        transcript.add(
          'client',
          `sends p1 ${attempt}: orders from ${here} and ${there}, under the idempotency key ${key}`,
        );
        transcript.add('client', `is answered: ${(await client.put('orders', tokens, { key })) ? 'repeated' : 'done'}`);
      }
    },
    [
      [
        /client/,
        'A put goes to the owner of its idempotency key, so that one partition alone knows whether it is a retry.',
      ],
      [
        /p1 logs/,
        'p1 checks every token, lands its own, and packs the other into a parcel. The token, the receipt and the parcel\nare one batch, so a crash keeps all of them or none.',
      ],
      [/p1 -> p2/, 'Only now that it is durable is the parcel sent. It would be sent again until the inbox has it.'],
      [
        /p2 logs/,
        "p2 logs the parcel's number together with its token. A second copy of the parcel would be dropped by that number.",
      ],
      [/is answered/, 'The client is answered once every token has landed, so its next put cannot overtake these.'],
      [
        /the same put again/,
        'A retry finds the receipt, and puts nothing. p1 asks p2 to confirm again, since the first try may still be on its way.',
      ],
    ],
  );
});

test('a loan by key', () => {
  const transcript = new Transcript(net('p', { transitions: [pay], inputs: [orders, accounts] }), 2);
  return transcribe(
    'loan.txt',
    transcript,
    (here, there) =>
      `A loan by key. The transition pay takes an order from ${here}, on p1, and the account of ${there}, which is on p2. There are two orders.`,
    async (client, here, there) => {
      await transcript.begin(() => client.put('accounts', [{ id: there, balance: 0 }]));
      await client.put(
        'orders',
        [0, 1].map(() => ({ from: here, to: there })),
      );
      await transcript.cluster.time.sleep(500);
    },
    [
      [
        /p1 logs/,
        'The orders arrive. The search binds the first, and finds that it lacks only an account whose key it names.',
      ],
      [
        /fetch/,
        "p1 asks the key's owner. A fetch is a signal: it is not logged, and is made again after a restart.\nIf the account were on loan, the fetch would wait in a queue on p2.",
      ],
      [
        /p2 logs/,
        'p2 removes the token in the batch that sends it. So it is in exactly one place: a marking, or a logged parcel.',
      ],
      [
        /p1 logs/,
        'The account lands and pay fires in the same step, so the log never shows the account on p1.\nThe new account stays until the step ends, so the second order fires too. Then it goes back.',
      ],
    ],
  );
});

test('a loan through a watch', () => {
  const tools = place('tools', z.object({ name: z.string() }));
  const mend = transition('mend')
    .take('order', orders)
    .take('tool', tools)
    .put({ tool: tools }, ({ tool }) => ({ tool }));
  const transcript = new Transcript(net('p', { transitions: [mend], inputs: [orders, tools] }), 2);
  return transcribe(
    'watch.txt',
    transcript,
    (here) =>
      `A loan through a watch. The transition mend takes an order from ${here}, on p1, and a tool from a pool. The only tool is on p2.`,
    async (client, here, there) => {
      await transcript.begin(() => client.put('tools', [{ name: 'saw' }], { key: there }));
      await client.put('orders', [{ from: here, to: there }]);
      await transcript.cluster.time.sleep(500);
    },
    [
      [/p1 logs/, 'The order arrives. The search binds it, and finds no tool for it on p1.'],
      [
        /watch/,
        'p1 watches the partitions that may have one. A watch is a signal: it is not logged, and is made again\nafter a restart.',
      ],
      [
        /offer/,
        "p2 keeps its token and offers a copy. The copy enters p1's indexes, so p1's own joins and guards decide.",
      ],
      [
        /request/,
        'With the copy the binding is whole, so p1 asks for the real token. If that were gone, p2 would answer `none`.',
      ],
      [
        /p2 logs/,
        'p2 removes the token in the batch that sends it. So it is in exactly one place: a marking, or a logged parcel.',
      ],
      [
        /p1 logs/,
        'The tool lands and mend fires in the same step. The tool that it puts stays on p1, since a pool has no owner.',
      ],
    ],
  );
});

test('a takeover', () => {
  const transcript = new Transcript(net('p', { transitions: [ship], inputs: [orders] }), 1, { effectMs: 5000 });
  const { cluster } = transcript;
  return transcribe(
    'takeover.txt',
    transcript,
    () => 'A takeover. Process 0 owns p1, and freezes while an effect runs. Process 1 stands by.',
    async (client, here) => {
      await transcript.begin();
      await client.put('orders', [{ from: here, to: 'shop' }]);
      transcript.add('process 0', 'runs the effect, and freezes for 30 s');
      cluster.freeze(cluster.members[0], 30_000);
      cluster.start(cluster.slotOf(cluster.members[0]), false);
      await cluster.time.sleep(29_999);
      transcript.add('process 0', 'wakes, and its effect returns');
      await cluster.time.sleep(1000);
      expect((await client.marking()).places.done).toBe(1);
    },
    [
      [/p1 logs/, "A firing's start is logged before its effect runs. Its token stays in the log, locked."],
      [
        /lease/,
        'The standby has seen the lease unrenewed for 10 s, by its own clock. The lease only says when to try.',
      ],
      [
        /empty batch/,
        'It replays the log, and appends after the last record. That append is the fence: from now on no append of the old\nowner can land, since each names the record that it expects to follow.',
      ],
      [
        /owner epoch/,
        'The firing was interrupted. It runs again under the same number, and so with the same idempotency key.',
      ],
      [/finish/, 'The effect returns. Its token is removed and its output is put in one batch.'],
      [/wakes/, 'The old owner does not know yet. The effect has now run twice, but its result is logged only once.'],
    ],
  );
});

test('a move', () => {
  const transcript = new Transcript(
    net('p', {
      transitions: [
        forward,
        transition('open')
          .take('gift', gifts)
          .effect(async () => {}, { concurrency: 1 })
          .put({ done }, ({ gift }) => ({ done: gift })),
      ],
      inputs: [orders, gifts],
    }),
    2,
    { effectMs: 20_000 },
  );
  const { time } = transcript.cluster;
  return transcribe(
    'move.txt',
    transcript,
    (here) =>
      `A move. The key ${here} is pinned to p2. On p1 it has a gift that waits, and one whose effect is running.`,
    async (client, here, there) => {
      await transcript.begin(() =>
        client.put(
          'gifts',
          ['first', 'second'].map((from) => ({ from, to: here })),
        ),
      );
      await client.partitions.pin(here, 'p2');
      await time.sleep(1000);
      await transcript.cluster.backend.requests.ask(transcript.cluster.members[1], {
        is: 'put',
        place: 'p\norders',
        tokens: [{ from: there, to: here }],
        idempotency: { key: transcript.keyOf('p2', ['k1', 'k2', 'k3', 'k4']), digest: '' },
      });
      await time.sleep(8000);
    },
    [
      [
        /table/,
        'The operator changes the routing table, by compare-and-set. No other change is taken until this move has ended.',
      ],
      [
        /logs/,
        'Each partition learns of it and turns: it routes by the new layout from now on, and sends a mark to every peer.',
      ],
      [
        /awaits nothing; has keys/,
        'With every mark in, nothing more can reach p1 by the old layout. It gives the running effect moveGraceMs to end.',
      ],
      [
        /add to the lane/,
        'Meanwhile a firing on p2 puts to the key. That token must not overtake those on p1, so it waits in a lane.',
      ],
      [
        /finish firing/,
        "The grace is over. p1 interrupts the firing, and removes all that the key has in the batch that sends it.\n`cargo` carries tokens that no firing holds. One `confirm` paces the chunks, and the other asks after p1's earlier puts.",
      ],
      [/p2 logs/, 'p2 stores it all, but lets nothing of the key fire yet.'],
      [/awaits nothing\n/, 'p1 has sent everything, and its peers have confirmed its earlier puts. It says `handed`.'],
      [
        /start firing/,
        'p2 runs the interrupted firing again, shows the tokens to its search, and only then lets the lane in.',
      ],
      [
        /not moving/,
        'Each partition has marked itself done in the table. The last to do so ends the move, and both then forget the old layout.',
      ],
    ],
  );
});
