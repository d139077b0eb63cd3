// What the gateway needs of the outside world. LLM_URL is a service that answers { text, tokens }.
import type { EffectError } from 'petrimesh';

export const weightOf = ({ tenant }: { tenant: string }) => (tenant.startsWith('pro-') ? 3 : 1);

export const isOurFault = ({ code }: EffectError) => code === 400;

/** A token names its API key. The secret itself is in the environment variable of that name. */
export async function complete(
  model: string,
  { prompt, maxTokens }: { prompt: string; maxTokens: number },
  key: { name: string },
  signal: AbortSignal,
) {
  const response = await fetch(process.env.LLM_URL ?? 'http://127.0.0.1:8080', {
    method: 'POST',
    headers: { authorization: `Bearer ${process.env[key.name]}` },
    body: JSON.stringify({ model, prompt, maxTokens }),
    signal,
  });
  if (!response.ok) {
    const retryAfterMs = 1000 * Number(response.headers.get('retry-after'));
    throw Object.assign(new Error(`HTTP ${response.status}`), { code: response.status, retryAfterMs });
  }
  const { text, tokens } = (await response.json()) as { text: string; tokens: number };
  return { text, unused: maxTokens - tokens };
}
