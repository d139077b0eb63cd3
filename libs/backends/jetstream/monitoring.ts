/** A server tells whether it syncs every write only on its monitoring port. */
import { messageOf, PetrimeshError } from '../../net/errors.js';

const TIMEOUT_MS = 5000;

/** `urls` has commas between. Refuses a server that acknowledges writes before they are on disk. */
export async function checkSyncs(urls: string): Promise<void> {
  await Promise.all(urls.split(',').map((text) => checkOne(text.trim())));
}

async function checkOne(text: string): Promise<void> {
  const url = URL.parse(`${text.includes('://') ? '' : 'http://'}${text.replace(/\/(jsz|varz)?$/, '')}/jsz`);
  if (!url || !/^https?:$/.test(url.protocol) || url.username)
    throw new PetrimeshError('input', 'Write --nats-monitor as http://host:8222, with commas between several.');
  let config: { sync_always?: boolean } | undefined;
  try {
    ({ config } = (await (await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) })).json()) as {
      config?: typeof config;
    });
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    throw new PetrimeshError(
      'unavailable',
      `Cannot read ${url} (${cause}). Check --nats-monitor, and the server's http_port.`,
    );
  }
  if (config?.sync_always) return;
  throw new PetrimeshError(
    'input',
    `The NATS server at ${url.host} acknowledges writes before they are on disk, so a power loss would lose tokens. ` +
      'Set `sync_interval: always` in its jetstream block.',
  );
}
