import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

/** These need more tools or time than `npm test` may ask for. */
const SUITES: Record<string, string> = {
  bench: 'test/bench/*.measure.ts',
  k8s: 'test/deploy/*.k8s.ts',
  package: 'test/deploy/*.package.ts',
  stores: 'test/released/stores.write.ts',
};

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: [
      { find: /^petrimesh$/, replacement: source('libs/net/index.ts') },
      { find: /^petrimesh\/parts$/, replacement: source('libs/parts/index.ts') },
      { find: /^petrimesh\/run$/, replacement: source('services/worker/index.ts') },
      { find: /^petrimesh\/client$/, replacement: source('services/client/index.ts') },
      { find: /^petrimesh\/postgres$/, replacement: source('services/client/postgres.ts') },
      { find: /^petrimesh\/verify$/, replacement: source('libs/verify/index.ts') },
    ],
  },
  test: {
    include: [SUITES[mode] ?? 'test/**/*.test.ts'],
    tags: [
      { name: 'full', description: 'Too slow for `npm test`, and run by `npm run test:full`' },
      { name: 'long', description: 'Too slow for `.ci/run`, and run by `npm run test:long`' },
    ],
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/setup.ts',
    // Generous, so that a slow machine fails no test: none asserts on speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    maxWorkers: mode === 'bench' ? 1 : 3,
    restoreMocks: true,
  },
}));
