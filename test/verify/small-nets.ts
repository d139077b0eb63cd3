/**
 * Random scenarios with few kinds of token, so that their states are few and their runs may loop. Every key, and every
 * token of a pool, starts alike unless a guard or an invariant tells them apart.
 */
import { after, leadsTo, many, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { semaphore } from 'petrimesh/parts';
import { Random } from '../../libs/sim/random.js';
import { range } from '../support/scratch.js';
import { Item } from './situations.js';

export function smallScenario(seed, loopOdds) {
  const random = new Random(seed);
  for (;;) {
    try {
      return generate(random, loopOdds);
    } catch (error) {
      // Many break the rule that a place is tested or lent, never both.
      if (error.code !== 'definition') throw error;
    }
  }
}

function generate(random, loopOdds) {
  const odds = Object.fromEntries(
    Object.entries({
      pool: 0.5,
      unique: 0.4,
      capacity: 0.4,
      order: 0.5,
      timer: 0.3,
      read: 0.4,
      unless: 0.4,
      count: 0.3,
      effect: 0.8,
      cancel: 0.3,
      priority: 0.6,
      delay: 0.6,
      away: 0.4,
      guard: 0.4,
      part: 0.15,
      retry: 0.3,
      early: 0.3,
    }).map(([name, most]) => [name, random.chance(0.6) ? most : 0]),
  );
  const has = (feature) => random.chance(odds[feature]);
  const keys = random.integer(1, 3);
  const text = [];
  const said = (what, value) =>
    text.push(`${what} ${JSON.stringify(value, (_, each) => (each?.kind === 'petrimesh.place' ? each.name : each))}`) &&
    value;
  const places = range(random.integer(2, 5)).map((i) =>
    place(
      `p${i}`,
      Item,
      said(`p${i}`, {
        ...(!has('pool') && { key: 'k' }),
        ...(has('unique') && { unique: random.pick([[], ['n']]) }),
        ...(has('capacity') && { capacity: random.integer(1, 2) }),
        ...(has('order') && { order: { by: 'n' } }),
        ...(has('timer') && { background: true }),
      }),
    ),
  );
  const gate = semaphore('gate', { key: 'k', limit: 1 });
  const mocks = [];
  const transitions = range(random.integer(1, 4)).map((t) => {
    const first = random.integer(0, places.length - 1);
    const count = has('count') ? random.pick([2, { max: 2, wait: 10 }]) : undefined;
    let draft = transition(`t${t}`, said(`t${t}`, { priority: has('priority') ? random.integer(-1, 1) : 0 }));
    const add = (method, ...args) => {
      draft = draft[method](...said(`  ${method}`, args));
    };
    add('take', 'x', places[first], { count });
    const other = random.chance(0.6) ? random.pick(places) : undefined;
    const isTaken = other && !has('read');
    if (other) add(isTaken ? 'take' : 'read', 'y', other, has('early') ? { early: true } : {});
    const [field, banned] = [random.pick(['n', 'n', 'k']), random.integer(0, 1)];
    if (has('guard')) add('guard', `${field} is not ${banned}`, ({ x }) => [x].flat()[0][field] !== banned);
    if (has('unless')) add('unless', random.pick(places));
    if (has('part')) draft = draft.use(said('  use', 'gate') && gate);
    const hasEffect = has('effect');
    if (hasEffect && has('cancel')) add('cancelledBy', random.pick(places));
    if (hasEffect) add('effect', async () => 0, has('retry') ? { retry: { attempts: 2, backoff: 10 } } : {});
    // By the sum of the tokens' `n` and the result: where the first token goes, if anywhere. No step adds to the tokens.
    const later = places.slice(random.chance(loopOdds) ? 0 : first + 1);
    const routes = said(
      '  routes',
      range(2).map(() => ({
        to: later.length > 0 && random.chance(0.85) ? random.pick(later) : undefined,
        n: random.integer(0, 1),
        away: Number(has('away')),
        ms: has('delay') ? random.pick([10, 30, 60_000]) : 0,
      })),
    );
    const back = said('  back', isTaken && random.chance(0.8) ? { ms: has('delay') ? 20 : 0 } : undefined);
    const arcs = routes.map(({ to }) => ({ ...(to && { x: to }), ...(back && { y: many(other) }) }));
    const made = draft.branch({ ...arcs }, ({ x, y }, { result, to }) => {
      const [{ k, n }] = [x].flat();
      const which = (n + (y?.n ?? 0) + (result?.ok ? result.value : 0)) % 2;
      const route = routes[which];
      const token = { k: route.to?.options.key ? (k + route.away) % keys : k, n: route.n };
      return to[which]({ ...(route.to && { x: after(route.ms, token) }), ...(back && { y: [after(back.ms, y)] }) });
    });
    const results = said(
      '  mock',
      random.pick([[0], [1], [0, 1]]).map((value) => ({ value, takes: random.pick([0, 15]) })),
    );
    if (hasEffect) mocks.push(mock(made, () => results));
    return made;
  });
  const marking = places.map((each) => {
    const ns = said(`${each.name} starts with`, random.pick([[], [0], [0], [1], [0, 1], [0, 0]]));
    return tokens(
      each,
      range(each.options.key ? keys : 1).flatMap((k) => ns.map((n) => ({ k, n }))),
    );
  });
  const whole = net('small', { transitions, initial: marking });
  const predicate = (what) => {
    const [how, where, most, only] = said(what, [
      random.pick(['in', 'all']),
      random.pick(places),
      random.integer(0, 3),
      random.pick([undefined, undefined, 0]),
    ]);
    return (m) => m[how](where).filter(({ k, n }) => (only === undefined ? n === 1 : k === only)).length <= most;
  };
  const [watched, most] = said('running', [mocks[0]?.transition.name, random.integer(1, 2)]);
  const invariants = {
    ...(random.chance(0.4) && { tokens: predicate('invariant') }),
    ...(watched && random.chance(0.3) && { running: (m) => m.running(mocks[0].transition).length <= most }),
  };
  const done = random.chance(0.5) ? predicate('done') : random.chance(0.8) ? () => true : undefined;
  const promises = random.chance(0.2)
    ? said('promises', { leads: leadsTo(places[0], places.slice(1), { by: 'k' }) })
    : {};
  return {
    text: [`${keys} keys`, ...text].join('\n'),
    hasEnd: Boolean(done),
    subject: scenario({}, () => ({ net: whole, mocks, invariants, done, promises })),
  };
}
