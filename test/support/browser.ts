import { spawnSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';

const executablePath = spawnSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).stdout.trim();

/** In CI it must be there. */
export const hasBrowser = Boolean(executablePath || process.env.CI);

/** `options` are those of a Playwright context, such as `viewport`. */
export async function openPage(url, options = {}) {
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage(options);
  const [requests, errors] = [[], []];
  page.on('request', (request) => requests.push(request.url()));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(String(error.stack)));
  await page.goto(url);
  return { page, requests, errors };
}
