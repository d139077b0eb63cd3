import { after, mock, net, place, scenario, tokens, transition } from 'petrimesh';
import { z } from 'zod';

const Hook = z.object({ url: z.string(), tries: z.number() });
const hooks = place('hooks', Hook, { key: 'url' });
const ended = place('ended', Hook, { archive: true });

const call = transition('call')
  .take('hook', hooks)
  .effect(async ({ hook }) => (await fetch(hook.url, { method: 'POST' })).status)
  .branch({ end: { hook: ended }, retry: { hook: hooks } }, ({ hook }, { result, to }) => {
    if ((result.ok && result.value < 300) || hook.tries >= 2) return to.end({ hook });
    return to.retry({ hook: after('1m', hook) });
  });

export const gone = scenario({}, () => ({
  net: net('webhooks', { transitions: [call], inputs: [hooks] }),
  marking: [tokens(hooks, [{ url: 'https://gone.test/', tries: 0 }])],
  mocks: [mock(call, () => [{ value: 410 }])],
  done: (m) => m.all(hooks).length === 0,
}));
