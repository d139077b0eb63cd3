/** An operator at the dashboard, in a real Chromium. `SCREENSHOTS=folder` keeps a picture of how each test ends. */
import { expect, onTestFinished } from 'vitest';
import { Api } from '../support/api.js';
import { openPage } from '../support/browser.js';
import { Command, netFile } from '../support/command.js';
import { scratch } from '../support/scratch.js';

export const PHONE = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true };

/** Runs a net of test/nets, or the one in a file. */
export async function started(net, flags = [], { file = netFile(net), env = {} } = {}) {
  const command = new Command(['run', file, '--port', 0, '--data', scratch(), ...flags], { env });
  return new Api(await command.url(), net);
}

export async function operatorAt(url, options = {}) {
  const { page, requests, errors } = await openPage(url, options);
  page.setDefaultTimeout(60_000);
  page.on('dialog', (dialog) => dialog.accept());
  onTestFinished(async ({ task }) => {
    const name = task.name.replace(/\W+/g, '-');
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
    // The browser logs every refusal, and those are the page's to explain.
    expect(errors.filter((text) => !text.startsWith('Failed to load resource'))).toEqual([]);
  });
  const scope = (within) => (typeof within === 'string' ? page.locator(within) : within);
  const control = (name, role = 'button', within = 'body') =>
    scope(within).getByRole(role, { name, exact: true }).first();
  return {
    page,
    requests,
    control,
    sees: (text, within = 'body') => scope(within).getByText(text).first().waitFor(),
    click: (name, within = 'body') => control(name, 'button', within).click(),
    follow: (name, within = 'body') => control(name, 'link', within).click(),
    fill: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
    texts: (selector) => page.locator(selector).allTextContents(),
    token: (text) => page.locator('.token', { has: page.locator('> code', { hasText: text }) }),
    section: (name) => page.getByRole('region', { name, exact: true }),
  };
}
