/** `put`, `tokens` and `export`. */
import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { variantOf } from '../../../../libs/admin/client/generated-key.js';
import type { Page } from '../../../../libs/admin/client/pages.js';
import type { PartitionsView } from '../../../../libs/admin/client/partitions.js';
import { PetrimeshError } from '../../../../libs/net/errors.js';
import { Router } from '../../../../libs/partition/routing/router.js';
import { queryOf, segment } from '../../../client/http.js';
import { readInput } from '../../../command/files.js';
import { checkOutput, writeOutput } from '../../../command/output.js';
import { print, Remote, type RemoteFlags, retryBriefly, warnOfMissing } from '../../../command/remote.js';
import { brief, columns, counted } from '../../../command/text.js';
import type { Outline } from '../../../gateway/outline.js';
import { type Format, readTokens } from './token-files.js';
import { unknownFields } from './unknown-fields.js';

interface Filter extends RemoteFlags {
  readonly key?: string;
  readonly where?: readonly string[];
}

export async function put(
  place: string,
  file: string | undefined,
  flags: RemoteFlags & { format?: Format; idempotencyKey?: string },
): Promise<void> {
  if (file === undefined && process.stdin.isTTY)
    throw new PetrimeshError('input', 'There are no tokens. Name a file, or pipe them in.');
  const { idempotencyKey: given, format } = flags;
  if (given !== undefined && !/^[!-~]+( +[!-~]+)*$/.test(given))
    throw new PetrimeshError('input', '--idempotency-key may hold only ASCII. Correct it.');
  const fromStdin = file === undefined || file === '-';
  const name = fromStdin ? 'stdin' : file;
  const bytes = fromStdin ? await buffer(process.stdin) : readInput(file);
  const remote = await Remote.open(flags);
  const { places } = await remote.call<Outline>('GET', '');
  const { fields = null, schema } = places.find((each) => each.name === place) ?? {};
  const { tokens, lines } = readTokens(name, bytes, fields, format);
  // Only a warning, since a colour may read a field that is not in the tokens that it gives.
  for (const [field, i] of unknownFields(tokens, schema ?? {})) {
    const where = lines[i] ? `line ${lines[i]}` : `token ${i + 1}`;
    console.error(
      `${name}, ${where}: the colour of '${place}' has no field ${JSON.stringify(field.slice(0, 100))}, and does not keep it. Check its spelling.`,
    );
  }
  const key = given ?? (await newKey(remote));
  try {
    const done = await retryBriefly(() =>
      remote.call('POST', `/places/${segment(place)}/tokens`, { tokens }, { 'idempotency-key': key }),
    );
    print(flags, done, () => `Put ${counted(tokens.length, 'token')}.`);
  } catch (error) {
    if (!(error instanceof PetrimeshError)) throw error;
    const located = error.message.replace(/^Token (\d+) of \d+/, (all, number) =>
      lines[number - 1] ? `${name}, line ${lines[number - 1]}` : all,
    );
    throw new PetrimeshError(
      error.code,
      error.code === 'unavailable' ? `${located} Repeat it with --idempotency-key ${key}` : located,
    );
  }
}

/**
 * Generates an idempotency key whose owner is up, since that partition must accept the put. Routing depends only on the
 * partitions' names, so those can stand in for their ids.
 */
async function newKey(remote: Remote): Promise<string> {
  const { partitions } = await remote.call<PartitionsView>('GET', '/partitions');
  const active = partitions.filter(({ state }) => state === 'active');
  const router = new Router({
    net: remote.net,
    epoch: 0,
    pins: [],
    partitions: active.map((each) => ({ ...each, id: each.name })),
  });
  const base = randomUUID();
  return variantOf(base, (key) => active.some(({ name, up }) => up && name === router.ownerOf(key).name)) ?? base;
}

export async function list(place: string, flags: Filter & { readonly limit?: number }): Promise<void> {
  const { key, where, limit = 100 } = flags;
  const remote = await Remote.open(flags);
  let found: Page = { tokens: [], next: '', missing: [] };
  while (found.next !== null && found.tokens.length < limit) {
    const query = queryOf({ key, where, limit: limit - found.tokens.length, cursor: found.next || undefined });
    const page = await remote.call<Page>('GET', `/places/${segment(place)}/tokens${query}`);
    found = {
      tokens: [...found.tokens, ...page.tokens],
      next: page.next,
      missing: [...found.missing, ...page.missing],
    };
  }
  const rows = found.tokens.map(({ id, state, partition, value }) => [id, state, partition, brief(value)]);
  print(flags, found, () => columns(['Token', 'State', 'Partition', 'Value'], [], rows) || 'There are no such tokens.');
  if (found.next !== null && !flags.json) console.error('There may be more. `petrimesh export` gives all.');
  warnOfMissing(new Set(found.missing));
}

export async function exportPlace(place: string, flags: Filter & { readonly out: string }): Promise<void> {
  const { key, where, out } = flags;
  await checkOutput(out);
  await writeOutput(
    out,
    (await Remote.open(flags)).stream(`/places/${segment(place)}/export${queryOf({ key, where })}`),
  );
}
