import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { findNatsServer } from '../../libs/backends/jetstream/server/find.js';
import { fetchRelease, releaseName } from '../../libs/backends/jetstream/server/release.js';
import { site } from '../support/applications/web.js';
import { scratch } from '../support/scratch.js';

/** A folder with a program that only tells its version. */
function programIn(folder, version) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'nats-server'), `#!/bin/sh\necho nats-server: v${version}\n`, { mode: 0o755 });
  return folder;
}

/** A stand-in for the makers' release page. */
async function release(tamper) {
  const folder = scratch();
  programIn(join(folder, releaseName()), '2.11.6');
  const archive = execFileSync('tar', ['-czf', '-', releaseName()], { cwd: folder });
  const sums = `0000  other.zip\n${createHash('sha256').update(archive).digest('hex')}  ${releaseName()}.tar.gz\n`;
  const origin = await site(({ url }, response) =>
    response.end(url.endsWith('SHA256SUMS') ? sums : Buffer.concat([archive, Buffer.from(tamper)])),
  );
  return { name: 'the release', fetch: (into, signal) => fetchRelease(into, signal, origin) };
}

test('a new enough program on PATH comes first, then the cached one', async () => {
  const [old, recent, cache] = [
    programIn(scratch(), '2.10.22'),
    programIn(scratch(), '2.10.23'),
    programIn(scratch(), '3.0.0'),
  ];
  const find = (PATH) =>
    findNatsServer({ say: expect.unreachable, env: { PATH, PETRIMESH_CACHE: cache }, sources: [] });
  expect(await find(`${old}:${recent}`)).toBe(join(recent, 'nats-server'));
  expect(await find(old)).toBe(join(cache, 'nats-server'));
});

test('else one is fetched from the first source that works, with a word about it, and once', async () => {
  const [cache, say] = [scratch(), vi.fn()];
  const sources = [{ name: 'a broken source', fetch: () => Promise.reject(new Error('no')) }, await release('')];
  for (const _ of [1, 2])
    expect(await findNatsServer({ say, env: { PETRIMESH_CACHE: cache }, sources })).toBe(join(cache, 'nats-server'));
  expect(say.mock.calls.flat()).toEqual([
    expect.stringMatching(/from a broken source/),
    expect.stringMatching(/from the release/),
  ]);
  expect(readdirSync(cache)).toEqual(['nats-server']);
});

test('a download that fails its checksum is not kept, and every reason is given', async () => {
  const env = { PATH: programIn(scratch(), '2.9.10'), PETRIMESH_CACHE: scratch() };
  await expect(findNatsServer({ say() {}, env, sources: [await release('x')] })).rejects.toThrow(
    /is 2.9.10; .* fails its checksum.*--nats/,
  );
  expect(readdirSync(env.PETRIMESH_CACHE)).toEqual([]);
});
