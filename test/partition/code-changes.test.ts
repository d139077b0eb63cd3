import { migration, net, place, transition } from 'petrimesh';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';

const Job = z.object({ tenant: z.string(), id: z.number() });

function version({
  name = 'n',
  options = { key: 'tenant' },
  waiting = 'waiting',
  arc = 'job',
  work = 'work',
  extra = [],
} = {}) {
  const [jobs, kept] = [place('jobs', Job, { key: 'tenant' }), place(waiting, Job, options)];
  const working = transition(work)
    .take(arc, jobs)
    .effect(async () => {})
    .put({ job: kept }, (binding) => ({ job: binding[arc] }));
  return { jobs, kept, net: net(name, { transitions: [...extra, working], inputs: [jobs] }) };
}

/** One token has been put, and one firing is running. */
function live() {
  const first = version();
  const driven = new Driven(first.net);
  driven.put(first.jobs, { tenant: 'a', id: 1 }, { tenant: 'a', id: 2 });
  driven.finish(driven.launched[0]);
  return driven;
}

test('new transitions and places just work, and a running firing ends under the new code', () => {
  const other = place('other', Job);
  const next = version({
    extra: [
      transition('new')
        .take('x', other)
        .put({}, () => ({})),
    ],
  });
  const driven = live().restart(next.net);
  driven.step();
  driven.finish(driven.launched[0]);
  expect(
    driven
      .restart()
      .values(next.kept)
      .map(({ id }) => id),
  ).toEqual([1, 2]);
});

describe('code that would strand or misroute what is stored is refused', () => {
  test.each([
    [{ name: 'm' }, /holds net 'n', not 'm'/],
    [{ waiting: 'renamed' }, /place 'waiting' holds 1 token\(s\), and is no longer in the net/],
    [{ options: { key: 'id' } }, /stored with key 'tenant' but is now defined with key 'id'/],
    [{ options: { key: 'tenant', unique: [] } }, /is now unique by \(tenant\)/],
    [{ options: { key: 'tenant', archive: true } }, /is now an archive/],
    [{ work: 'renamed' }, /transition 'work' has running firings, and is no longer in the net/],
    [{ arc: 'task' }, /its arcs changed from \(take job from jobs, effect\) to \(take task from jobs, effect\)/],
  ])('%j', (change, message) => {
    expect(() => live().restart(version(change).net)).toThrow(message);
  });
});

describe('a migration', () => {
  const next = (kept, ...migrations) => {
    const { jobs } = version();
    const working = transition('work')
      .take('job', jobs)
      .effect(async () => {})
      .put({}, () => ({}));
    return net('n', { transitions: [working], inputs: [jobs, kept], migrations });
  };
  const Named = z.object({ tenant: z.string(), name: z.string() });
  const second = place('waiting', Named, { key: 'name', version: 2, unique: [] });
  const convert = ({ tenant, id }) => ({ tenant, name: `job ${id}` });

  test.each([
    [Named, /colour of 'waiting' has changed, and does not fit 1 stored token\(s\).*field 'name'/],
    [Job.extend({ tries: z.number().default(0) }), /would add or change field 'tries'/],
  ])('is needed for a colour that stored tokens do not fit: %#', (colour, message) => {
    expect(() => live().restart(next(place('waiting', colour, { key: 'tenant' })))).toThrow(message);
  });

  test('is not needed for an optional field, or one that is gone', () => {
    const kept = place('waiting', z.object({ tenant: z.string(), note: z.string().optional() }), { key: 'tenant' });
    expect(live().restart(next(kept)).values(kept)).toHaveLength(1);
  });

  test('converts each token once, whatever restarts and snapshots follow', () => {
    const driven = live();
    for (const compact of [false, true, false]) {
      expect(driven.restart(next(second, migration('waiting', second, convert))).values(second)).toEqual([
        { tenant: 'a', name: 'job 1' },
      ]);
      if (compact) driven.compact();
    }
    expect(driven.restart(next(second)).values(second)).toHaveLength(1);
    const { kept } = version();
    expect(driven.restart(next(kept, migration({ name: 'waiting', version: 2 }, null))).values(kept)).toEqual([]);
  });

  test('does not free the tokens of an incident, whose effect may have run', () => {
    const jobs = place('waiting', Job, { key: 'tenant' });
    const failing = transition('fail')
      .take('job', jobs)
      .put({}, () => {
        throw new Error('no');
      });
    const driven = new Driven(net('n', { transitions: [failing], inputs: [jobs] }));
    driven.put(jobs, { tenant: 'a', id: 1 });
    for (const code of [next(second, migration('waiting', second, convert)), next(second)]) {
      expect(driven.restart(code).tokens(second)).toMatchObject([{ state: 'locked', value: { name: 'job 1' } }]);
      expect(driven.incidents).toMatchObject([{ transition: 'fail', tokens: [{ value: { name: 'job 1' } }] }]);
    }
    expect(driven.restart(next(version().kept, migration({ name: 'waiting', version: 2 }, null))).incidents).toEqual(
      [],
    );
  });

  describe('under a running effect', () => {
    const done = place('done', z.looseObject({}));
    const code = (number, { onInterrupt = 'rerun', convert = (old) => ({ ...old, v: number }) } = {}) => {
      const colour = number === 1 ? Job : Job.extend({ v: z.number() });
      const [jobs, rules] = ['jobs', 'rules'].map((name) => place(name, colour, { key: 'tenant', version: number }));
      const work = transition('work')
        .take('batch', jobs, { count: 2 })
        .read('rule', rules)
        .effect(async () => {}, { onInterrupt })
        .put({ done }, ({ batch, rule }, { result }) => ({ done: { batch, rule, kind: result.error?.kind ?? 'ok' } }));
      const migrations = number === 1 ? [] : [jobs, rules].map((to) => migration(to.name, to, convert));
      return { jobs, rules, net: net('n', { transitions: [work], inputs: [jobs, rules], migrations }) };
    };
    const job = (id, more) => ({ tenant: 'a', id, ...more });
    const running = () => {
      const { jobs, rules, net: first } = code(1);
      const driven = new Driven(first);
      driven.put(rules, job(0));
      driven.put(jobs, job(1), job(2));
      return { driven, id: driven.partition.idOf(driven.launched[0]) };
    };
    const converted = { batch: [job(1, { v: 2 }), job(2, { v: 2 })], rule: job(0, { v: 2 }) };

    test.each([false, true])(
      'converts its tokens, and runs it again under the same key; with a snapshot: %s',
      (compact) => {
        const { driven, id } = running();
        driven.restart(code(2).net).step();
        if (compact) driven.compact();
        driven.restart().step();
        expect(driven.launched.map((firing) => driven.partition.idOf(firing))).toEqual([id]);
        driven.finish(driven.launched[0]);
        expect(driven.restart().values(done)).toEqual([{ ...converted, kind: 'ok' }]);
        expect(driven.status).toBe('finished');
      },
    );

    test('tells an effect that runs at most once that it was interrupted', () => {
      const driven = running().driven.restart(code(2, { onInterrupt: 'fail' }).net);
      expect(driven.values(done)).toEqual([{ ...converted, kind: 'interrupted' }]);
    });

    test.each([
      ['took', 1, [2]],
      ['read', 0, [1, 2]],
    ])(
      'makes a firing an incident if it drops a token that it %s, so that its effect is not run afresh',
      (_, dropped, left) => {
        const { jobs, net: second } = code(2, { convert: (old) => (old.id === dropped ? null : { ...old, v: 2 }) });
        const { driven } = running();
        driven.restart(second).step();
        const held = left.map((id) => ({ value: job(id, { v: 2 }) }));
        expect(driven.restart().incidents).toMatchObject([{ message: /dropped a token of this firing/, tokens: held }]);
        expect(driven.tokens(jobs).map(({ state }) => state)).toEqual(left.map(() => 'locked'));
        expect(driven.launched).toEqual([]);
      },
    );

    test.each([
      ['changes the keys of', (old) => ({ ...old, tenant: 'b' })],
      ['makes duplicates of', (old) => ({ ...old, id: 0 })],
    ])('is refused if it %s held tokens of a unique place', (what, convert) => {
      const version = (number, migrations = () => []) => {
        const jobs = place('jobs', Job, { key: 'tenant', unique: ['id'], version: number });
        const work = transition('work')
          .take('job', jobs)
          .effect(async () => {})
          .put({}, () => ({}));
        return { jobs, net: net('n', { transitions: [work], inputs: [jobs], migrations: migrations(jobs) }) };
      };
      const first = version(1);
      const driven = new Driven(first.net);
      driven.put(first.jobs, job(1), job(2));
      expect(() => driven.restart(version(2, (jobs) => [migration('jobs', jobs, convert)]).net)).toThrow(what);
    });
  });

  test('that fails changes nothing, and one from a place that is still there is refused', () => {
    const driven = live();
    expect(() => driven.restart(next(second, migration('waiting', second)))).toThrow(
      /migration from 'waiting' fails on 1 stored token/,
    );
    const { net: first, kept } = version();
    expect(driven.restart(first).values(kept)).toHaveLength(1);
    expect(() => next(kept, migration('waiting', kept))).toThrow(/Give the place version: 2/);
  });
});
