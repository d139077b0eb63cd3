import { net, place, tokens, transition } from 'petrimesh';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { Driven } from '../support/driven.js';

const Text = z.object({ text: z.string() });
const [jobs, passing, done, tools] = ['jobs', 'passing', 'done', 'tools'].map((name) => place(name, Text));
const begin = transition('begin')
  .take('job', jobs)
  .take('tool', tools)
  .put({ passing, tool: tools }, ({ tool }) => ({ passing: { text: 'fleeting' }, tool }));
const end = transition('end')
  .take('passing', passing)
  .put({ done }, () => ({ done: { text: 'done' } }));
const shop = net('shop', { transitions: [begin, end], inputs: [jobs], initial: [tokens(tools, [{ text: 'hammer' }])] });

const timesLogged = ({ log }, text) => Buffer.concat(log).toString().split(text).length - 1;

test('a token that comes and goes within a step is never logged, and one that goes back is logged once', () => {
  const driven = new Driven(shop);
  driven.step();
  for (const count of [1, 3, 1]) driven.put(jobs, ...Array(count).fill({ text: 'job' }));
  expect([timesLogged(driven, 'fleeting'), timesLogged(driven, 'hammer')]).toEqual([0, 1]);
  const before = [tools, done].map((each) => driven.tokens(each));
  expect(before.map(({ length }) => length)).toEqual([1, 5]);
  driven.restart();
  expect([tools, done].map((each) => driven.tokens(each))).toEqual(before);
});

test('one that outlasts its step is logged', () => {
  const driven = new Driven(shop);
  driven.ask({ is: 'put', place: driven.model.placeOf(jobs).id, tokens: [{ text: 'job' }] }, 1);
  expect(timesLogged(driven, 'fleeting')).toBe(1);
  driven.restart().step();
  expect(driven.values(done)).toEqual([{ text: 'done' }]);
});
