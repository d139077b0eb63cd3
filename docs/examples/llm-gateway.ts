// An LLM gateway. A caller waits with request(asks, ask, { reply: answers, on: 'id' }).
import { net, place, tokens, transition } from 'petrimesh';
import { budget, cancellation, fairShare, rateLimit } from 'petrimesh/parts';
import { z } from 'zod';
import { complete, isOurFault, weightOf } from './llm-provider.js';

const Ask = z.object({ id: z.string(), tenant: z.string(), prompt: z.string(), maxTokens: z.int() });
const Answer = z.object({ id: z.string(), text: z.string().optional(), error: z.string().optional() });
export const answers = place('answers', Answer, { key: 'id', archive: true, keep: '1d' });
const failing = (error: string) => ({ to: answers, as: ({ id }: { id: string }) => ({ id, error }) });
export const asks = place('asks', Ask, { key: 'id', ttl: { after: '1m', ...failing('over budget') } });
export const cancels = place('cancels', Ask.pick({ id: true }), { key: 'id', background: true, ttl: { after: '1h' } });
export const apiKeys = place('api_keys', z.object({ name: z.string() }));
const paid = place('paid', Ask, { key: 'id' });
const ready = place('ready', Ask, { key: 'id' });

const daily = budget('daily', { key: 'tenant', limit: 1_000_000, resets: '@daily' });
const fair = fairShare('fair', { from: paid, to: ready, key: 'tenant', limit: 20, weight: weightOf });
const requests = rateLimit('requests', { limit: 60, per: '1m' });
const usage = rateLimit('usage', { limit: 100_000, per: '1m' });
const cancel = cancellation('cancel', { by: cancels, from: [asks, fair.waiting, ready], ...failing('cancelled') });

const admit = transition('admit')
  .take('ask', asks)
  .use(daily, { cost: ({ ask }) => ask.maxTokens })
  .put({ ask: paid }, ({ ask }) => ({ ask }));

export const call = transition('call')
  .take('ask', ready)
  .read('key', apiKeys)
  .cancelledBy(cancels)
  .effect(({ ask, key }, { attempt, signal }) => complete(attempt < 3 ? 'large' : 'fallback', ask, key, signal), {
    timeout: '2m',
    retry: { attempts: 3, final: isOurFault },
  })
  .use(requests, { key: 'key.name', rest: (_, result) => (result.ok ? 0 : result.error.retryAfterMs) })
  .use(usage, { key: 'key.name', cost: ({ ask }) => ask.maxTokens, refund: (_, r) => (r.ok ? r.value.unused : 0) })
  .put({ answer: answers }, ({ ask: { id } }, { result }) => ({
    answer: result.ok ? { id, text: result.value.text } : { id, error: result.error.message },
  }));

const seeds = { keys: [tokens(apiKeys, [{ name: 'FIRST_KEY' }, { name: 'SECOND_KEY' }])] };
export default net('llm', { transitions: [admit, fair, call, cancel], inputs: [asks, cancels], seeds });
