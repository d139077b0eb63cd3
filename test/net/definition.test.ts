import { compose, many, mock, net, place, tokens, transition } from 'petrimesh';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { modelOf } from '../../libs/net/net.js';
import bank from '../nets/bank.js';
import business, { shop } from '../nets/federation.js';
import scheduler from '../nets/scheduler.js';

const Thing = z.object({ id: z.string(), other: z.string() });
const keyed = (name, options = {}) => place(name, Thing, { key: 'id', ...options });
const [a, b] = [keyed('a'), keyed('b')];
const byOther = place('by_other', Thing, { key: 'other' });
const pool = place('pool', Thing);
const register = keyed('register', { unique: [] });
const log = keyed('log', { archive: true });

const t = () => transition('t').take('x', a);
const end = (draft, arcs = {}) => draft.put(arcs, () => ({}));
const define = (...drafts) => net('n', { transitions: drafts.map((draft) => (draft.put ? end(draft) : draft)) });
const move = (name, from, to) => end(transition(name).take('x', from), { to });

describe('a net that breaks a rule is refused when defined, naming the cause and the remedy', () => {
  const [c1, c2] = [keyed('c1', { capacity: 1 }), keyed('c2', { capacity: 1 })];
  const owner = (offers) => net('owner', { transitions: [move('m', a, b)], ...offers });
  const importer = (transitions, places) => net('importer', { transitions, imports: { owner: places } });
  test.each([
    [
      'S3: a keyed arc with another key field',
      () => define(t().take('y', byOther)),
      /Transition 't', arc take\('y', by_other\).*S3.*on: \{ other: 'arc.field' \}/,
    ],
    [
      'a join on a later arc',
      () => define(t().take('y', b, { on: { id: 'z.id' } })),
      /arc take\('y', b\).*'z', which is not an earlier arc. Use one of: 'x'/,
    ],
    [
      'a join on a list',
      () =>
        define(
          transition('t')
            .take('x', a, { count: 2 })
            .take('y', b, { on: { other: 'x.other' } }),
        ),
      /'x', which is a list/,
    ],
    [
      'a bare constant in a join',
      () => define(t().take('y', b, { on: { other: 'open' } })),
      /on.other must be 'arc.field', or \{ is: value \}/,
    ],
    [
      'a key arc that binds nothing',
      () => define(transition('t').take('x', a, { count: 0 })),
      /count must be 1 or more/,
    ],
    [
      'S8: a unique place taken by another key',
      () => define(t().take('y', register, { on: { id: 'x.other' } })),
      /'register' is both tested \(it is unique\) and lent.*arc take\('y', register\).*second, unique place as the register/,
    ],
    [
      'S8: a tested pool taken by a keyed transition',
      () => define(t().take('y', pool), transition('u').unless(pool)),
      /'pool' is both tested \(Transition 'u', arc unless\(pool\)\) and lent/,
    ],
    ['S8: a unique output', () => net('n', { transitions: [], outputs: [register] }), /tested.*outputs of net 'n'/],
    [
      'S8: unless on another key',
      () => define(t().unless(b, { on: { id: 'x.other' } })),
      /arc unless\(b\): unless looks only at the transition's own key.*register/,
    ],
    [
      'S8: unless on a pool, from a key',
      () => define(t().unless(pool)),
      /tested pool belongs to the home key. Key the place by 'id'/,
    ],
    [
      'S8: unless on a keyed place, from no key',
      () => define(transition('t').take('x', pool).unless(a)),
      /this transition has none/,
    ],
    ['cancelledBy with no effect', () => define(t().cancelledBy(b)), /arc cancelledBy\(b\).*no effect to cancel/],
    ['S11: taking from an archive', () => define(t().take('y', log)), /arc take\('y', log\).*S11/],
    ['S11: testing an archive', () => define(t().unless(log)), /arc unless\(log\).*S11/],
    ['S11: a unique archive', () => keyed('x', { archive: true, unique: [] }), /archive cannot be unique/],
    [
      'S12: a put to what is no input',
      () => compose('c', [owner({}), importer([move('i', pool, a)], [a])]),
      /Transition 'i', output arc 'to'.*Add the place to that net's inputs/,
    ],
    [
      'S12: a take from what is no output',
      () => compose('c', [owner({}), importer([move('i', b, pool)], [b])]),
      /Transition 'i', arc take\('x', b\).*that net's outputs/,
    ],
    [
      'S12: an import that does not exist',
      () => compose('c', [owner({}), importer([], [pool])]),
      /imports 'pool' from 'owner', which has no such place/,
    ],
    [
      'S12: an import with another key',
      () => compose('c', [owner({ inputs: [a] }), importer([], [place('a', Thing)])]),
      /as a pool, but it is defined with key 'id'/,
    ],
    [
      'S16: a cycle of capacities',
      () => define(move('go', c1, c2), move('back', c2, c1)),
      /cycle 'c2' → transition 'back' → 'c1' → transition 'go' → 'c2'.*Remove the capacity/,
    ],
    ['two places of one name', () => define(t().take('y', keyed('a'))), /two places named 'a'/],
    ['two transitions of one name', () => define(t(), t()), /two transitions named 't'/],
    ['an arc with no name', () => t().take(b), /an arc needs a name first/],
    ['two arcs of one name', () => t().take('x', b), /two arcs named 'x'/],
    ['an unfinished transition', () => net('n', { transitions: [t()] }), /'t' declares no outputs. End it with/],
    ['a misspelt place option', () => keyed('x', { capasity: 1 }), /no option 'capasity'. Use one of: key, order/],
    ['a misspelt arc option', () => t().read('y', b, { count: 2 }), /arc 'y': there is no option 'count'/],
    ['a wrong duration', () => t().effect(async () => {}, { timeout: '5 min' }), /timeout: '5 min' is not a duration/],
    ['a colour that is no schema', () => place('x', {}), /Standard Schema/],
    ['an output that is no place', () => end(t(), { out: 'b' }), /output arc 'out': expected a place/],
    ['a negative count', () => many(a, -1), /count must be a whole number/],
    ['a name with a line break', () => place('a\nb', Thing), /cannot name a place/],
    [
      'an initial marking that is no list of tokens()',
      () => net('n', { transitions: [], initial: [a] }),
      /\[tokens\(place/,
    ],
    ['a mock for no effect', () => mock(end(t()), () => []), /it has no effect/],
  ])('%s', (_, build, message) => {
    expect(build).toThrow(expect.objectContaining({ code: 'definition', message: expect.stringMatching(message) }));
  });
});

describe('a net that keeps the rules is accepted', () => {
  const lent = (defined) => modelOf(defined).places.flatMap((each) => (each.lent ? each.name : []));

  test('S8: only what another key may take is lent', () => {
    expect(lent(scheduler)).toEqual(['available_proxies']);
    expect(lent(bank)).toEqual(['accounts']);
    expect(lent(business)).toEqual(['parcels']);
    expect(lent(define(transition('t').take('x', pool)))).toEqual([]);
  });

  test('S8: a chain of joins leads back to the own key', () => {
    const chained = t()
      .take('y', byOther, { on: { other: 'x.id' } })
      .take('z', register, { on: { id: 'y.other' } });
    expect(lent(define(chained))).toEqual([]);
  });

  test('S16: a place with a capacity may feed itself', () => {
    const own = keyed('own', { capacity: 1 });
    expect(modelOf(define(move('again', own, own))).transitions[0].fills).toEqual([]);
  });

  test('S12: composed nets keep apart the names that they share', () => {
    const part = (name) =>
      net(name, { transitions: [move('m', a, name === 'one' ? b : pool)], initial: [tokens(a, [])] });
    const { places, transitions } = modelOf(compose('both', [part('one'), part('two')]));
    expect(places.map(({ name }) => name)).toEqual(['one.a', 'b', 'two.a', 'pool']);
    expect(transitions.map(({ name }) => name)).toEqual(['one.m', 'two.m']);
    expect(modelOf(shop).places.flatMap((each) => (each.external ? each.name : []))).toEqual(['picks', 'parcels']);
  });
});
