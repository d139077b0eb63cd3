/** Short ways to write a net of a few places, and a scenario for it. */
import { net, place, scenario, transition } from 'petrimesh';
import { verify } from 'petrimesh/verify';
import { z } from 'zod';

export const Item = z.object({ k: z.number(), n: z.number(), id: z.string().optional() });
export const keyed = (name, options = {}) => place(name, Item, { key: 'k', ...options });
export const [a, b, c] = ['a', 'b', 'c'].map((name) => keyed(name));
export const items = (...ns) => ns.map((n) => ({ k: 0, n }));
export const idle = async () => 0;
export const from = (source) => transition(`from ${source.name}`).take('x', source);
export const drop = (draft) => draft.put({}, () => ({}));
export const pass = (draft, to, change = (x) => x) =>
  draft.put({ x: to }, ({ x }, context) => ({ x: change(x, context) }));

export const situation = (transitions, marking, more = {}) =>
  scenario({}, () => ({ net: net('n', { transitions }), marking, done: () => true, ...more }));
export const verified = (transitions, marking, more = {}, options = {}) =>
  verify(situation(transitions, marking, more), options);
