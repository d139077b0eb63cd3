/** Downloads nats-server from its makers, and checks it against the checksums published with the release. */
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../../net/errors.js';

const VERSION = 'v2.14.6';
const RELEASE = `https://github.com/nats-io/nats-server/releases/download/${VERSION}`;

export function releaseName(): string {
  const system = process.platform === 'win32' ? 'windows' : process.platform;
  return `nats-server-${VERSION}-${system}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
}

export async function fetchRelease(folder: string, signal: AbortSignal, release = RELEASE): Promise<string> {
  const windows = process.platform === 'win32';
  const file = `${releaseName()}.${windows ? 'zip' : 'tar.gz'}`;
  const sums = (await download(`${release}/SHA256SUMS`, signal)).toString().split('\n');
  const expected = sums.map((line) => line.trim().split(/[\s*]+/)).find(([, name]) => name === file)?.[0];
  if (!expected) throw new Error(`the release has no ${file}`);
  const archive = await download(`${release}/${file}`, signal);
  if (createHash('sha256').update(archive).digest('hex') !== expected) throw new Error(`${file} fails its checksum`);
  await writeFile(join(folder, file), archive);
  await promisify(execFile)('tar', ['-xf', file], { cwd: folder });
  return join(folder, releaseName(), windows ? 'nats-server.exe' : 'nats-server');
}

async function download(url: string, signal: AbortSignal): Promise<Buffer> {
  const response = await fetch(url, { signal }).catch((error) => {
    throw new Error(`${url} cannot be reached (${messageOf(error.cause ?? error)})`);
  });
  if (!response.ok) throw new Error(`${url} answers ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}
