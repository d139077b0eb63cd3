import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

/** A folder outside any project, removed when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'petrimesh-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function scratchFile(name, content) {
  const file = join(scratch(), name);
  writeFileSync(file, content);
  return file;
}

/** Polls until `look` returns something truthy. The limit only keeps a broken build from hanging. */
export async function eventually(what, look, limitMs = 90_000) {
  for (const deadline = Date.now() + limitMs; Date.now() < deadline; await sleep(25)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`It never happened that ${typeof what === 'function' ? what() : what}`);
}

export const silentLog = { info() {}, warn() {}, error() {} };

export const range = (length) => Array.from({ length }, (_, i) => i);
