/** A service that answers each question, behind limits, after failing as often as the question says. */
import { configurable, mock, net, place, scenario, transition } from 'petrimesh';
import { rateLimit, semaphore } from 'petrimesh/parts';
import { z } from 'zod';

const Question = z.object({
  id: z.number(),
  tenant: z.string().default('a'),
  failures: z.number().default(0),
  hangs: z.boolean().default(false),
});
const Answer = z.object({ id: z.number(), tries: z.number(), began: z.number(), key: z.string() });
export const questions = place('questions', Question, { key: 'id' });
export const answers = place('answers', Answer, { key: 'id', archive: true });
export const latest = place('latest', Answer, { key: 'id' });

function partsWith({ limit = 1e6, backoffMs = 10 }) {
  const answer = transition('answer')
    .take('question', questions)
    .use(semaphore('slots', { key: 'tenant', limit: 50 }))
    .use(rateLimit('rate', { limit, per: '500ms' }))
    .effect(
      async ({ question: { id, failures, hangs } }, { attempt, idempotencyKey }) => {
        if (hangs) await new Promise(() => {});
        if (attempt <= failures) throw new Error('Not yet');
        return { id, tries: attempt, began: Date.now(), key: idempotencyKey };
      },
      { retry: { attempts: 5, backoff: backoffMs } },
    )
    .branch({ ok: { answers, latest }, failed: {} }, (_, { result, to }) =>
      result.ok ? to.ok({ answers: result.value, latest: result.value }) : to.failed({}),
    );
  return { answer, net: net('counter', { transitions: [answer], inputs: [questions], outputs: [latest] }) };
}

export const counterWith = (settings: Parameters<typeof partsWith>[0]) => partsWith(settings).net;

export const quick = scenario({}, () => {
  const { answer, net } = partsWith({});
  return { net, mocks: [mock(answer, ({ question: { id } }) => [{ value: { id, tries: 1, began: 0, key: '' } }])] };
});

export default configurable(z.object({ limit: z.number().optional(), backoffMs: z.number().optional() }), counterWith);
