/** Builds an earlier release from this repository's history, with today's dependencies. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../support/command.js';

const COMMITS = { '0.1.0': 'ffb9092' };

/** False in a download or a shallow clone. */
export const hasHistory = Object.values(COMMITS).every(
  (commit) => spawnSync('git', ['cat-file', '-e', commit], { cwd: ROOT }).status === 0,
);

/** Returns the release's folder, and the options with which a Command runs it. */
export function release(version) {
  const cache = join(tmpdir(), `petrimesh-releases-${Buffer.from(ROOT).toString('base64url').slice(-40)}`);
  const folder = join(cache, COMMITS[version]);
  if (!existsSync(folder)) {
    mkdirSync(cache, { recursive: true });
    const draft = mkdtempSync(join(cache, 'draft-'));
    execFileSync('tar', ['-x', '-C', draft], {
      input: execFileSync('git', ['archive', COMMITS[version]], { cwd: ROOT, maxBuffer: 2 ** 28 }),
    });
    symlinkSync(`${ROOT}node_modules`, join(draft, 'node_modules'));
    execFileSync('npm', ['run', 'build'], { cwd: draft });
    try {
      renameSync(draft, folder);
    } catch {
      // Another test file has built it meanwhile.
      rmSync(draft, { recursive: true });
    }
  }
  return { folder, program: [process.execPath, join(folder, 'dist/services/cli/main.js')] };
}
