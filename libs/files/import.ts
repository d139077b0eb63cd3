/** Loads a user's TypeScript or JavaScript. If it cannot resolve `petrimesh` or `zod`, it gets this package's copies. */
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

export type Exports = Readonly<Record<string, unknown>>;

const ENTRIES = ['/parts', '/postgres', '/run', '/verify', '/client', '/crawler', '/databuild', ''].map(
  (path) => `petrimesh${path}`,
);
const OWN_CODE = fileURLToPath(new URL('../..', import.meta.url));

export async function importModule(path: string): Promise<Exports> {
  if (path.startsWith(OWN_CODE) && path.endsWith('.js')) return import(pathToFileURL(path).href);
  const own = createRequire(import.meta.url);
  const lacks = (name: string) => {
    try {
      return !createRequire(path).resolve(name);
    } catch {
      return true;
    }
  };
  const alias = {
    ...(lacks('petrimesh') && Object.fromEntries(ENTRIES.map((name) => [name, own.resolve(name)]))),
    ...(lacks('zod') && { zod: dirname(own.resolve('zod/package.json')) }),
  };
  const { createJiti } = await import('jiti');
  return createJiti(import.meta.url, { alias, interopDefault: false }).import(path);
}
