// A backlog that only waits, and keys that fire every 20 ms and remember their longest silence since `since`.
import { after, net, place, transition } from 'petrimesh';
import { z } from 'zod';

const backlog = place('backlog', z.object({ key: z.string(), url: z.string() }), { key: 'key' });
const permits = place('permits', z.object({ key: z.string() }), { key: 'key' });
const Pulse = z.object({ key: z.string(), since: z.number(), last: z.number(), longestMs: z.number() });
const pulses = place('pulses', Pulse, { key: 'key' });

const work = transition('work')
  .take('item', backlog)
  .take('permit', permits)
  .put({}, () => ({}));

const beat = transition('beat')
  .take('pulse', pulses)
  .put({ pulse: pulses }, ({ pulse }, { now }) => {
    const longestMs = pulse.last > pulse.since ? Math.max(pulse.longestMs, now - pulse.last) : 0;
    return { pulse: after(20, { ...pulse, last: now, longestMs }) };
  });

export default net('pulse', { transitions: [work, beat], inputs: [backlog, permits, pulses] });
