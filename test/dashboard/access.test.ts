/** Who may use the dashboard, and from where: roles, proxies, HTTPS, phones and keyboards. */
import { execFileSync } from 'node:child_process';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { site } from '../support/applications/web.js';
import { hasBrowser, openPage } from '../support/browser.js';
import { Command, netFile } from '../support/command.js';
import { scratch } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { operatorAt, PHONE, started } from './operator.js';

const ADMIN = 'a'.repeat(16);
const READER = 'r'.repeat(16);
const TOKENS = ['--admin-token', ADMIN, '--read-token', READER];

describe.runIf(hasBrowser)('in a browser', () => {
  test('behind a path prefix, an operator signs in, is held to the role, and signs out', async () => {
    const api = await started('bank', TOKENS);
    const proxy = await site((incoming, response) => {
      if (!incoming.url.startsWith('/tools/nets/')) return response.writeHead(404).end();
      const { method, headers } = incoming;
      const outgoing = request(api.gateway + incoming.url.slice('/tools/nets'.length), { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(outgoing.on('error', () => response.destroy()));
    });
    const { page, requests, sees, click, fill, follow, control } = await operatorAt(`${proxy}/tools/nets/#tab=Pauses`);
    await fill('Access token', 'not the token');
    await click('Sign in');
    await sees('The gateway does not know that token.');
    await fill('Access token', READER);
    await click('Sign in');
    await sees('Role: read');
    await sees('You cannot pause or resume. This needs the admin role');
    expect(await control('Pause').isDisabled()).toBe(true);
    await control('Pause').press('Enter');
    await sees('you are signed in with the read role', '#notice');
    expect(requests.filter((url) => url.includes('/pauses?'))).toEqual([]);
    await follow('Put');
    await sees('This needs the write role');

    await click('Sign out');
    expect(await page.evaluate(() => [sessionStorage.length, document.querySelector('main').textContent])).toEqual([
      0,
      '',
    ]);
    await fill('Access token', ADMIN);
    await click('Sign in');
    await page.getByLabel('Input').selectOption('accounts');
    await fill('id', 'ann');
    await fill('balance', '5');
    await click('Put');
    await sees('Put one token to accounts.');
    expect(requests.filter((url) => !url.startsWith(`${proxy}/tools/nets/`) || url.includes(ADMIN))).toEqual([]);
  });

  test('it works over HTTPS, and says so when the gateway has gone', FULL, async () => {
    const cwd = scratch();
    const making = 'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test';
    execFileSync('openssl', making.split(' '), { cwd, stdio: 'ignore' });
    const tls = ['--tls-cert', join(cwd, 'cert'), '--tls-key', join(cwd, 'key')];
    const command = new Command(['run', netFile('bank'), '--port', 0, '--data', scratch(), ...tls]);
    const [url] = await command.says(/https:\/\/127\.0\.0\.1:\d+/);
    const { page, sees, click, follow } = await operatorAt(`${url}/#transition=transfer`, { ignoreHTTPSErrors: true });
    await click('Pause');
    await sees('Paused transfer.');
    await sees('paused', '.node[data-name=transfer]');
    command.killAll();
    await sees(/The gateway does not answer. What is shown is from/);
    await click('Resume');
    await sees('It may or may not have taken effect');
    await follow('Plots');
    await sees('Since this page was opened');
    expect(await page.locator('#summary').textContent()).toBe('state unknown');
  });

  test("no view is wider than a phone's screen", FULL, async () => {
    const api = await started('yard', ['--history', '1h']);
    const key = 'k'.repeat(120);
    await api.put('cranes', [{ most: 10 }]);
    await api.put('loads', [
      { key, tons: -1, note: 'n'.repeat(500) },
      { key: `${key}2`, tons: 1, hang: true },
    ]);
    await api.until('one had failed and one ran', ({ incidents, running }) => incidents === 1 && running === 1);
    await api.send('PUT', `/pauses?key=${key}`);
    await api.send('PUT', `/pins?key=${key}`, { partition: 'p1' });
    const { page, sees } = await operatorAt(api.gateway, PHONE);
    const views = {
      'transition=lift&why=true': 'cannot fire',
      'tab=Tokens&place=loads': 'on this page',
      'tab=Put&place=loads': 'restMs',
      'tab=Incidents': 'cannot float',
      'tab=Running': 'running for',
      'tab=Pauses': key,
      'tab=Partitions&partition=p1': 'Process',
      'tab=Plots': 'Since this page',
      [`tab=Search&q=${key}`]: 'An incident holds',
    };
    for (const [view, text] of Object.entries(views)) {
      await page.goto(`${api.gateway}/#net=yard&${view}`);
      await sees(text, 'main');
      const widest = await page.evaluate(() =>
        Math.max(document.documentElement.scrollWidth, document.querySelector('main').scrollWidth),
      );
      expect([view, widest]).toEqual([view, PHONE.viewport.width]);
    }
  });

  test('with the keyboard alone, a transition is chosen, asked about and paused', async () => {
    const api = await started('bank');
    const { page, sees, control } = await operatorAt(api.gateway);
    const { keyboard } = page;
    const hasFocus = (target) => target.evaluate((element) => element === document.activeElement);
    const tabTo = async (target) => {
      for (let presses = 0; presses < 30 && !(await hasFocus(target)); presses++) await keyboard.press('Tab');
      expect(await hasFocus(target)).toBe(true);
    };
    const transfer = page.locator('.node[data-name=transfer]');
    await tabTo(transfer);
    const viewBox = await page.locator('.net').getAttribute('viewBox');
    await keyboard.press('ArrowRight');
    expect(await page.locator('.net').getAttribute('viewBox')).not.toBe(viewBox);
    // The node is drawn anew, and must keep the focus.
    await api.send('PUT', '/pauses?key=ann');
    await sees('key paused', transfer);
    await keyboard.press('Enter');
    await tabTo(page.getByLabel('Key', { exact: true }));
    await keyboard.type('bob\n');
    await sees('cannot fire for key "bob"');
    await tabTo(control('Pause'));
    await keyboard.press('Space');
    await sees('Paused transfer for key "bob".');
  });
});

test.runIf(hasBrowser)('a page of another origin cannot drive a gateway on loopback', async () => {
  const api = await started('yard');
  await api.put('loads', [{ key: 'a', tons: 1 }]);
  await api.rest();
  const { page } = await openPage(await site((_, response) => response.end('elsewhere')));
  const read = await page.evaluate(async (base) => {
    // A POST with no body needs no preflight.
    await fetch(`${base}/places/lifted/claims`, { method: 'POST', mode: 'no-cors' }).catch(() => {});
    await fetch(`${base}/pauses`, { method: 'PUT' }).catch(() => {});
    return fetch(`${base}/marking`).then(
      () => true,
      () => false,
    );
  }, api.base);
  expect([read, await api.get('/pauses')]).toEqual([false, { pauses: [] }]);
  expect((await api.get('/places/lifted/tokens')).tokens).toMatchObject([{ state: 'available' }]);
});
