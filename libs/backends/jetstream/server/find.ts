/** Finds a nats-server program without root: on PATH, in the cache, or else by fetching one into the cache. */

import { execFile } from 'node:child_process';
import { chmod, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, PetrimeshError } from '../../../net/errors.js';
import { cacheFolder } from '../../cache-folder.js';
import { fetchFromDebian, hasApt } from './debian.js';
import { fetchRelease } from './release.js';
import { isAtLeast, MIN_VERSION } from './version.js';

const FETCH_TIMEOUT_MS = 300_000;
const PROGRAM = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server';

export interface Source {
  readonly name: string;
  /** Returns the program's path, somewhere in the empty folder that it is given. */
  fetch(folder: string, signal: AbortSignal): Promise<string>;
}

export interface FindOptions {
  say(news: string): void;
  readonly signal?: AbortSignal;
  readonly env?: NodeJS.ProcessEnv;
  readonly sources?: readonly Source[];
}

export async function findNatsServer({ say, signal, env = process.env, sources }: FindOptions): Promise<string> {
  const cache = cacheFolder(env);
  const cached = join(cache, PROGRAM);
  const onPath = (env.PATH ?? '').split(delimiter).flatMap((folder) => (folder ? join(folder, PROGRAM) : []));
  const reasons: string[] = [];
  for (const program of [...onPath, cached]) {
    const version = await versionOf(program);
    if (version && isAtLeast(version, MIN_VERSION)) return program;
    if (version) reasons.push(`${program} is ${version}`);
  }
  if (env.PETRIMESH_OFFLINE) reasons.push('PETRIMESH_OFFLINE forbids fetching one');
  for (const source of env.PETRIMESH_OFFLINE ? [] : (sources ?? (await defaultSources()))) {
    say(`No nats-server ${MIN_VERSION} or later is installed. Fetching one from ${source.name} into ${cache}.`);
    try {
      const timeout = AbortSignal.timeout(FETCH_TIMEOUT_MS);
      await install(source, cache, cached, signal ? AbortSignal.any([signal, timeout]) : timeout);
      return cached;
    } catch (error) {
      signal?.throwIfAborted();
      reasons.push(`fetching from ${source.name} failed: ${messageOf(error).trim().split('\n').at(-1)}`);
    }
  }
  throw new PetrimeshError(
    'unavailable',
    `No nats-server ${MIN_VERSION} or later can be had (${reasons.join('; ')}). ` +
      'Put one on PATH, or name a running one with --nats.',
  );
}

async function defaultSources(): Promise<Source[]> {
  const release = { name: "the NATS project's releases", fetch: fetchRelease };
  return (await hasApt()) ? [{ name: "Debian's packages", fetch: fetchFromDebian }, release] : [release];
}

/** The program appears in the cache whole and working, or not at all, however many processes fetch at once. */
async function install(source: Source, cache: string, cached: string, signal: AbortSignal): Promise<void> {
  await mkdir(cache, { recursive: true });
  const folder = await mkdtemp(join(cache, 'fetching-'));
  try {
    const program = await source.fetch(folder, signal);
    await chmod(program, 0o755);
    const version = await versionOf(program);
    if (!version || !isAtLeast(version, MIN_VERSION))
      throw new Error(version ? `it is ${version}` : 'it does not run here');
    await rename(program, cached);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function versionOf(program: string): Promise<string | undefined> {
  const ran = await promisify(execFile)(program, ['--version'], { timeout: 10_000 }).catch(() => undefined);
  return /\d+\.\d+\.\d+/.exec(ran?.stdout ?? '')?.[0];
}
