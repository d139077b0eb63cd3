import { after, atMost, many, mock, net, ownKey, place, scenario, tokens, transition } from 'petrimesh';
import { check, simulate, verify } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { modelOf } from '../../libs/net/net.js';
import { buildScenario } from '../../libs/net/scenarios/build.js';
import { structureOf } from '../../libs/partition/stored/structure.js';
import { provedByArcs } from '../../libs/verify/check/proofs.js';
import scheduler from '../nets/scheduler.js';

const Item = z.object({ host: z.string().toLowerCase() });
const [pages, hosts] = ['pages', 'hosts'].map((name) => place(name, Item, { key: 'host' }));
const pool = place('pool', Item);
const at = (...names) => names.map((host) => ({ host }));
const fetching = (from = hosts, options = {}) =>
  transition('get')
    .take('page', pages)
    .take('host', from, options)
    .effect(async () => {});
const same = ({ host }) => ({ host });
const texts = (...transitions) => check(net('n', { transitions })).keyInvariants.map(({ text }) => text);

function crawl(get, invariants = {}, marking = [tokens(hosts, at('a', 'b'))]) {
  return scenario({}, () => ({
    net: net('n', { transitions: [get], inputs: [hosts] }),
    marking: [tokens(pages, at('a', 'a', 'b', 'b')), ...marking],
    mocks: [mock(get, () => [{ value: undefined, takes: 10 }])],
    invariants,
    done: () => true,
  }));
}

describe('ownKey', () => {
  test.each([
    ['a token', ownKey(hosts), (host) => host],
    ['a delayed token', ownKey(hosts), (host) => after(5, host)],
    ['a list', many(ownKey(hosts)), (host) => [host]],
  ])('makes %s with another key an incident, in every tool', async (_, arc, wrap) => {
    for (const tool of [verify, simulate, (subject) => simulate(subject, { partitions: 2 })]) {
      const putting = async (key) =>
        (await tool(crawl(fetching().put({ host: arc }, ({ host }) => ({ host: wrap({ host: key(host.host) }) })))))
          .violations;
      // The colour turns it back into the firing's key.
      expect(await putting((key) => key.toUpperCase())).toEqual([]);
      expect(await putting(() => 'a')).toMatchObject([
        { kind: 'incident', message: expect.stringMatching(/arc 'host'.*ownKey\(\).*not the firing's key/) },
      ]);
    }
  });

  test('is refused where there is no key to keep', () => {
    expect(() => ownKey(pool)).toThrow(/'pool' has no key/);
    const from = (source) =>
      transition('t')
        .take('host', source)
        .put({ host: ownKey(hosts) }, same);
    expect(() => net('n', { transitions: [from(pool)] })).toThrow(/no key to keep/);
    expect(() => net('n', { transitions: [from(pages)], imports: { other: [hosts] } })).toThrow(/other keys/);
  });

  test('changes nothing that is stored about the net', () => {
    const stored = (host) => structureOf(modelOf(net('n', { transitions: [fetching().put({ host }, same)] })));
    expect(stored(ownKey(hosts))).toEqual(stored(hosts));
  });
});

describe('invariants for each key', () => {
  test('are proved for declared arcs, and otherwise name the arcs to declare', () => {
    expect(texts(fetching().put({ host: ownKey(hosts) }, same))).toEqual([
      'hosts + running get is constant for each key',
    ]);
    expect(check(scheduler).keyInvariants).toMatchObject([
      {
        weights: { domains: 1, 'running scrape_target': 1 },
        provided: [{ transition: 'scrape_target', arc: 'domain' }],
        text: expect.stringMatching(/provided that the output arc 'domain' of 'scrape_target'.*ownKey\(\)/),
      },
    ]);
  });

  test('leave out a place that another key takes from', () => {
    expect(texts(fetching(hosts, { on: { host: { is: 'a' } } }).put({ host: ownKey(hosts) }, same))).toEqual([]);
  });

  test('include the bound of a place that is unique by its key alone', () => {
    const bounds = (unique) => {
      const turns = place('turns', Item.extend({ n: z.number() }), { key: 'host', unique });
      return texts(fetching(turns).put({ host: many(turns) }, same));
    };
    expect(bounds([])).toEqual(["turns + running get is at most 1 for each key, since 'turns' is unique"]);
    expect(bounds(['n'])).toEqual([]);
  });
});

describe('atMost', () => {
  const get = fetching().put({ host: ownKey(hosts) }, same);
  const invariants = {
    'one a host': atMost(1, get, { each: 'key' }),
    'one in all': atMost(1, get),
    'two in all': atMost(2, get),
    'a token a host': atMost(1, hosts, { each: 'key' }),
    'pages only go': atMost(2, pages, { each: 'key' }),
    opaque: () => true,
  };
  const proved = (...given) => provedByArcs(buildScenario(crawl(...given)));
  const broken = async (...given) => (await verify(crawl(...given))).violations.map(({ name }) => name).sort();

  test('is proved from the arcs and the marking, with a reason', async () => {
    const reasons = proved(get, invariants);
    expect([...reasons.keys()].sort()).toEqual(['a token a host', 'one a host', 'pages only go', 'two in all']);
    expect(reasons.get('one a host')).toBe(
      "hosts + running get starts as at most 1 for each key, and no firing raises it. Only a put from outside to 'hosts' could.",
    );
    expect(await broken(get, invariants)).toEqual(['one in all']);
  });

  test('is not proved, and breaks, if a key starts with two tokens', async () => {
    const marking = [tokens(hosts, [{ host: 'a' }, after('1s', { host: 'A' })])];
    expect([...proved(get, invariants, marking).keys()].sort()).toEqual(['pages only go', 'two in all']);
    expect(await broken(get, invariants, marking)).toEqual(['a token a host', 'one a host', 'one in all']);
  });

  test('is not proved, and breaks, if an undeclared arc changes the key', async () => {
    const moving = fetching().put({ host: hosts }, () => ({ host: { host: 'a' } }));
    const one = { one: atMost(1, moving, { each: 'key' }) };
    expect([proved(moving, one).size, await broken(moving, one)]).toEqual([0, ['one']]);
  });

  test('is not proved of a place that updates change', () => {
    const state = place('state', Item.extend({ n: z.number() }), { key: 'host', default: (host) => ({ host, n: 0 }) });
    const count = transition('get')
      .take('page', pages)
      .update('state', state, ({ state }) => ({ ...state, n: 1 }))
      .effect(async () => {})
      .put({}, () => ({}));
    expect(proved(count, { none: atMost(0, state) }).size).toBe(0);
  });

  test('refuses what it cannot count', () => {
    expect(() => atMost(-1, hosts)).toThrow(/the limit/);
    expect(() => atMost(1, 'hosts')).toThrow(/a place or a finished transition/);
    expect(() => atMost(1, pool, { each: 'key' })).toThrow(/'pool' has no key/);
    expect(() => atMost(1, hosts, { each: 'host' })).toThrow(/each: 'key'/);
    expect(() => atMost(1, transition('t').take('host', hosts).put({}, same))).toThrow(/no effect/);
  });
});
