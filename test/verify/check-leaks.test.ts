import { compose, net, place, tokens, transition } from 'petrimesh';
import { check } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';

const keyed = (name, options = {}) =>
  place(name, z.object({ id: z.string(), [name]: z.number() }), { key: 'id', ...options });
const [requests, orders, paid, packed, booked, waiting] = [
  'requests',
  'orders',
  'paid',
  'packed',
  'booked',
  'waiting',
].map((name) => keyed(name));
const closed = keyed('closed', { archive: true });
const slots = place('slots', z.object({ slot: z.number() }));
const unused = () => ({});
const parts = { orders, paid, packed, booked };
const closing = Object.entries(parts).reduce((draft, [as, from]) => draft.take(as, from), transition('close'));
const fork = transition('fork').take('request', requests).put(parts, unused);
const leaks = (transitions, options) =>
  check(net('n', { transitions, ...options })).warnings.flatMap(({ kind, name }) => (kind === 'leak' ? name : []));

describe.each([
  ['an earlier step', [fork], { inputs: [requests, slots] }],
  ['outside', [], { inputs: [...Object.values(parts), slots] }],
  [
    'the first marking',
    [],
    { initial: Object.values(parts).map((each) => tokens(each, [{ id: 'a', [each.name]: 1 }])) },
  ],
])('a saga whose tokens come from %s', (_, earlier, options) => {
  const leaksWith = (...transitions) => leaks([...earlier, ...transitions], options);

  test('has no leak in a closing step that is retried', () => {
    expect(leaksWith(closing.branch({ ok: { closed }, retry: parts }, unused))).toEqual([]);
    expect(leaksWith(closing.branch({ ok: { closed }, retry: parts, giveUp: {} }, unused))).toEqual([]);
    expect(leaksWith(closing.effect(async () => {}, { retry: { attempts: 3 } }).put({ closed }, unused))).toEqual([]);
    const resume = transition('resume').take('order', waiting).put({ orders }, unused);
    const later = closing.branch({ ok: { closed }, retry: { waiting, paid, packed, booked } }, unused);
    expect(leaksWith(later, resume)).toEqual([]);
  });

  test('has one if a retry forgets a token, or the step forgets a resource', () => {
    const forgetful = closing.branch({ ok: { closed }, retry: parts, timeout: { orders, paid, packed } }, unused);
    expect(leaksWith(forgetful)).toEqual(['leak: booked in close']);
    const pooled = closing.take('slot', slots).branch({ ok: { closed }, retry: { ...parts, slots } }, unused);
    expect(leaksWith(pooled)).toEqual(['leak: slots in close']);
  });
});

test('a retry does not make what an earlier step used up a leak, nor what a later one returns', () => {
  const reserve = transition('reserve').take('request', requests).take('slot', slots);
  const close = transition('close').take('order', orders);
  const inputs = [requests, slots];
  const retried = close.branch({ ok: { closed }, retry: { orders } }, unused);
  expect(leaks([reserve.put({ orders }, unused), retried], { inputs })).toEqual([]);
  const acquire = reserve.branch({ ok: { orders }, retry: { requests, slots } }, unused);
  expect(leaks([acquire, close.put({ closed, slots }, unused)], { inputs })).toEqual([]);
});

test('a keyed resource that only a retry returns is a leak if it is in fixed supply, or others are returned', () => {
  const hosts = keyed('hosts');
  const fetch = transition('fetch').take('request', requests).take('host', hosts);
  const alone = fetch.branch({ ok: { closed }, retry: { requests, hosts } }, unused);
  const initial = [tokens(hosts, [{ id: 'a', hosts: 1 }])];
  expect(leaks([alone], { inputs: [requests], initial })).toEqual(['leak: hosts in fetch']);
  const pooled = fetch.take('slot', slots).branch({ ok: { closed, slots }, retry: { requests, hosts, slots } }, unused);
  expect(leaks([pooled], { inputs: [requests, hosts, slots] })).toEqual(['leak: hosts in fetch']);
});

describe('silence', () => {
  const leaky = (name) =>
    transition(name).take('request', requests).take('slot', slots).branch({ ok: { slots }, broken: {} }, unused);
  const silencing = (silence, name = 'n') =>
    net(name, { transitions: [leaky('a'), leaky('b')], inputs: [requests, slots], silence });
  const names = (warnings) => warnings.map(({ name }) => name);

  test('hides the one warning that it names, in its own net only', () => {
    const { warnings, silenced } = check(silencing(['leak: slots in a']));
    expect([names(warnings), names(silenced)]).toEqual([['leak: slots in b'], ['leak: slots in a']]);
    const both = check(compose('both', [silencing(['leak: slots in a']), silencing([], 'm')]));
    expect([both.warnings.length, both.silenced.map(({ place }) => place)]).toEqual([3, ['n.slots']]);
  });

  test('is refused if it names nothing', () => {
    expect(() => check(silencing(['leak: slots in c']))).toThrow(
      /no such warning.*'leak: slots in a', 'leak: slots in b'/,
    );
    expect(() => silencing([slots])).toThrow(/names of warnings/);
    expect(() => silencing('leak')).toThrow(/must be a list/);
  });
});
