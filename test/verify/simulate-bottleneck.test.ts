import { after, many, net, place, scenario, tokens, transition } from 'petrimesh';
import { rateLimit } from 'petrimesh/parts';
import { simulate } from 'petrimesh/verify';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { range } from '../support/scratch.js';

const Item = z.object({ n: z.number() });
const items = (length) => range(length).map((n) => ({ n }));
const [jobs, sent, totals] = ['jobs', 'sent', 'totals'].map((name) => place(name, Item));
const timer = place('timer', Item, { background: true });
const tick = transition('daily').take('timer', timer);
const again = ({ timer }) => ({ timer: after('1d', timer) });

const TIMERS = {
  'takes nothing else': tick.put({ timer }, again),
  'resets a total': tick.take('total', totals).put({ timer, totals }, (b) => ({ ...again(b), totals: { n: 0 } })),
  'sweeps up what was sent': tick.take('all', sent, { count: { max: 1000, wait: 0 } }).put({ timer }, again),
};

function byHand(background) {
  const permits = place('rate', Item, { background });
  const send = transition('send')
    .take('job', jobs)
    .take('permit', permits)
    .put({ sent, permits }, ({ job, permit }) => ({ sent: job, permits: after('1s', permit) }));
  return { send, marking: [tokens(permits, items(2))] };
}

const LIMITS = {
  'delayed tokens': () => byHand(false),
  'delayed tokens in a background place': () => byHand(true),
  rateLimit: () => ({
    send: transition('send')
      .take('job', jobs)
      .use(rateLimit('rate', { limit: 2, per: '1s' }))
      .put({ sent: many(sent, 1) }, ({ job }) => ({ sent: [job] })),
    marking: [],
  }),
};

async function bottleneckOf(daily, limit, options) {
  const { send, marking } = limit();
  const subject = scenario({}, () => ({
    net: net('n', { transitions: [daily, send], inputs: [totals] }),
    marking: [...marking, tokens(jobs, items(100)), tokens(timer, [after('1d', { n: 0 })]), tokens(totals, items(1))],
  }));
  return (await simulate(subject, options)).bottleneck;
}

describe.each(Object.keys(LIMITS))('a rate limit made of %s', (limit) => {
  test.each(Object.keys(TIMERS))('is the bottleneck, and not a daily timer that %s', async (daily) => {
    const runs = limit.includes('background') ? [{ for: '1m' }] : [{}, { for: '1m' }, { partitions: 2 }];
    for (const options of runs)
      expect(await bottleneckOf(TIMERS[daily], LIMITS[limit], options)).toMatchObject({
        name: 'rate',
        transition: 'send',
      });
  });
});

test('once the work is done, a timer is the bottleneck only if work waits for it', async () => {
  const named = (daily) => bottleneckOf(TIMERS[daily], LIMITS.rateLimit, { for: '1h' });
  expect(await named('resets a total')).toBeNull();
  expect(await named('sweeps up what was sent')).toMatchObject({ name: 'timer' });
});
