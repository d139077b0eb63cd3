import { net, place } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Engine } from '../../libs/engine/engine.js';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import { modelOf } from '../../libs/net/net.js';
import { Lender } from '../../libs/partition/loans/lender.js';
import { Ledger } from '../../libs/partition/state/ledger.js';
import { DurableState } from '../../libs/partition/stored/durable-state.js';

test('a reserved token, in whose stead another was lent, is offered again once it is free', () => {
  const pool = place('pool', z.object({ n: z.number() }));
  const model = modelOf(net('n', { transitions: [], outputs: [pool] }));
  const engine = new Engine(model, { limits: DEFAULT_LIMITS, home: true, now: 0 });
  const ledger = new Ledger(model, engine.marking, new DurableState(), false, undefined);
  const [link, sent] = [{}, []];
  const lender = new Lender(engine, ledger, { send: (_, item) => sent.push(item) });
  const offered = () => {
    lender.watch(link, model.places[0], { watch: 1, where: [], early: false, need: 1, have: 0 });
    lender.offerIdle();
    return sent.at(-1).copies?.map(([, [, { n }]]) => n);
  };
  const first = ledger.put(model.places[0], { n: 1 }, 0);
  expect(offered()).toEqual([1]);
  ledger.put(model.places[0], { n: 2 }, 0);
  lender.reserve(first);
  lender.request(link, { request: 1, tokens: [[1, first.id]] });
  expect(sent.at(-1)).toMatchObject({ is: 'grant', tokens: [[expect.anything(), { n: 2 }, 0, false]] });
  lender.unreserve(first);
  expect(offered()).toEqual([1]);
});
