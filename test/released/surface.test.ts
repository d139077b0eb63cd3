/** A release may add lines to surface.txt, with `vitest -u`, and never takes one away. */
import { spawnSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { toJSONSchema } from 'zod';
import { DEFAULT_LIMITS } from '../../libs/net/limits.js';
import { program } from '../../services/cli/program.js';
import { METRICS } from '../../services/gateway/metrics.js';
import { ROOT } from '../support/command.js';
import { project } from '../support/project.js';
import { ANSWERS, ROUTES } from '../support/routes.js';
import { FULL } from '../support/tiers.js';
import { hasHistory, release } from './release.js';
import { surfaceOf } from './surface.js';

const current = () => surfaceOf(ROOT, { program, ROUTES, METRICS, ANSWERS, DEFAULT_LIMITS, toJSONSchema });

test('the exports, commands, routes, answers, limits and metrics are those listed', async () => {
  await expect(`${(await current()).join('\n')}\n`).toMatchFileSnapshot('surface.txt');
});

describe.runIf(hasHistory)('what 0.1.0 offered', () => {
  test('is all still there, with the same shapes of answers', async () => {
    const root = `${release('0.1.0').folder}/`;
    const paths = [
      'libs/net/limits',
      'services/cli/program',
      'services/gateway/answers',
      'services/gateway/gateway',
      'services/gateway/metrics',
    ];
    const modules = await Promise.all(paths.map((path) => import(`${root}dist/${path}.js`)));
    const before = await surfaceOf(root, Object.assign({ toJSONSchema }, ...modules));
    const now = new Set(await current());
    expect(before.length).toBeGreaterThan(900);
    expect(before.filter((line) => !now.has(line))).toEqual([]);
  });

  test("has types that today's can stand in for", () => {
    expect(compareTypes(() => {})).toBe('');
  });

  test.each([
    ['a field that is renamed', 'libs/admin/client/marking-view.d.ts', 'readonly inTransit', 'readonly moving2'],
    ['an option that is narrowed', 'libs/net/place.d.ts', 'capacity?: number', 'capacity?: 1'],
    ['a method that is gone', 'services/worker/index.d.ts', 'settled()', 'rested()'],
    ['a result that is widened', 'libs/net/transition-types.d.ts', "kind: 'threw'", "kind: 'new' | 'threw'"],
  ])('the comparison of types notices %s', FULL, (_, file, before, after) => {
    const errors = compareTypes((dist) => {
      const text = readFileSync(join(dist, file), 'utf8');
      expect(text).toContain(before);
      writeFileSync(join(dist, file), text.replace(before, after));
    });
    expect(errors).toMatch(/error TS/);
  });
});

/** Compiles `types.ts.txt` against the declarations of both releases, and the old nets against today's. `change` may spoil a copy of today's first. */
function compareTypes(change) {
  const cwd = project();
  for (const [name, root] of Object.entries({ old: release('0.1.0').folder, now: ROOT })) {
    const folder = join(cwd, name);
    cpSync(join(root, 'dist'), folder, { recursive: true, filter: (path) => !/\.(js|html|css)$/.test(path) });
    symlinkSync(`${ROOT}node_modules`, join(folder, 'node_modules'));
    // Each copy would have unique symbols of its own, which no two releases' types could share.
    for (const file of readdirSync(join(folder, 'libs/net'), { recursive: true })
      .filter((each) => each.endsWith('.ts'))
      .map((each) => join(folder, 'libs/net', each)))
      writeFileSync(file, readFileSync(file, 'utf8').replace(/const (\w+): unique symbol/g, "const $1: 'symbol $1'"));
  }
  change(join(cwd, 'now'));
  cpSync(`${ROOT}test/released/types.ts.txt`, join(cwd, 'types.ts'));
  const nets = ['bank', 'federation', 'mistakes', 'philosophers', 'scheduler'].map((name) => `${name}.ts`);
  for (const name of nets) cpSync(join(release('0.1.0').folder, 'test/nets', name), join(cwd, name));
  const flags = [
    '--strict',
    '--noEmit',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--types',
    'node',
    'types.ts',
    ...nets,
  ];
  return spawnSync(`${ROOT}node_modules/.bin/tsc`, flags, { cwd, encoding: 'utf8' }).stdout;
}
