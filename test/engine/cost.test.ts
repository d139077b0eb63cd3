/** The engine's promises about cost, counted in steps of the search and never in time. */
import { many, net, place, tokens, transition } from 'petrimesh';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { Query } from '../../libs/engine/search/query.js';
import { Driven } from '../support/driven.js';
import { range } from '../support/scratch.js';

const Thing = z.object({ key: z.number(), zone: z.number() });
const [targets, domains, bans] = ['targets', 'domains', 'bans'].map((name) => place(name, Thing, { key: 'key' }));
const proxies = place('proxies', Thing);

const start = transition('t');
const shapes = {
  'a plain join': start.take('target', targets).take('domain', domains).take('proxy', proxies),
  'the pool first': start.take('proxy', proxies).take('target', targets).take('domain', domains),
  'the domain first': start.take('domain', domains).take('target', targets).take('proxy', proxies),
  'a joined pool': start
    .take('target', targets)
    .take('domain', domains)
    .take('proxy', proxies, { on: { zone: 'target.zone' } }),
  'a count from a pool that has one too few': start
    .take('target', targets)
    .take('domain', domains)
    .take('proxy', proxies, { count: ({ target }) => target.zone + 2 }),
  'an unless arc': start.take('target', targets).unless(bans).take('domain', domains).take('proxy', proxies),
  'guards that each read one arc': start
    .take('target', targets)
    .take('domain', domains)
    .take('proxy', proxies)
    .guard('works', ({ proxy }) => proxy.key === 0)
    .guard('open', ({ domain }) => domain.key % 4 === 1),
};

/** Even keys are blocked, and stand first in line. One proxy goes back and forth. */
function stepsPerFiring(name, keys) {
  const [shape, counted] = [shapes[name], name.startsWith('a count')];
  const all = range(keys).map((key) => ({ key, zone: 0 }));
  const initial = [
    tokens(
      targets,
      [0, 1].flatMap((odd) => range(200).flatMap(() => all.filter(({ key }) => key % 2 === odd))),
    ),
    tokens(
      domains,
      all.filter(({ key }) => key % 2 === 1),
    ),
    tokens(
      bans,
      all.filter(({ key }) => key % 4 === 0),
    ),
    tokens(
      proxies,
      range(counted ? 3 : 1).map(() => ({ key: 0, zone: 0 })),
    ),
  ];
  const work = shape
    .effect(async () => {})
    .put({ domain: domains, proxy: counted ? many(proxies) : proxies }, ({ domain, proxy }) => ({ domain, proxy }));
  const driven = new Driven(net('n', { transitions: [work], initial }));
  driven.step();
  const fire = (times) => {
    for (let i = 0; i < times; i++) driven.finish(driven.launched[0]);
  };
  fire(5);
  const solve = vi.spyOn(Query.prototype, 'solve');
  fire(150);
  const steps = solve.mock.calls.length / 150;
  solve.mockRestore();
  return steps;
}

describe('a firing costs the same with a hundred times the backlog and blocked keys', () => {
  test.each(Object.keys(shapes))('with %s', (name) => {
    const [few, lots] = [stepsPerFiring(name, 4), stepsPerFiring(name, 400)];
    expect(few).toBeGreaterThan(3);
    expect(lots).toBeLessThanOrEqual(few + 6);
  });
});

test('S15: blocked keys search nothing, write nothing and set no timer', () => {
  const initial = [
    tokens(
      targets,
      range(1000).map((key) => ({ key, zone: 0 })),
    ),
  ];
  const driven = new Driven(net('n', { transitions: [shapes['a plain join'].put({}, () => ({}))], initial }));
  driven.step();
  const solve = vi.spyOn(Query.prototype, 'solve');
  expect(driven.wait(1000).facts).toEqual([]);
  expect([solve.mock.calls.length, driven.partition.nextWake]).toEqual([0, Infinity]);
});

test('a guard over two arcs scans only what the joins leave', () => {
  const holds = vi.fn(({ target, domain }) => target.zone > domain.zone);
  const work = start
    .take('target', targets)
    .take('domain', domains)
    .guard('beyond', holds)
    .put({}, () => ({}));
  const initial = [
    tokens(
      targets,
      range(3000).map((i) => ({ key: i % 1000, zone: 0 })),
    ),
  ];
  new Driven(net('n', { transitions: [work], initial, inputs: [domains] })).put(domains, { key: 7, zone: 0 });
  expect(holds).toHaveBeenCalledTimes(3);
});
