import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** Where this user keeps what Petrimesh can make or fetch again. */
export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.PETRIMESH_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'petrimesh'));
}
