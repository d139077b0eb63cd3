/** In a real Chromium. `SCREENSHOTS=folder` keeps a picture of each view. */
import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { site } from '../support/applications/web.js';
import { hasBrowser, openPage } from '../support/browser.js';
import { Command, netFile, signal } from '../support/command.js';
import { scratch } from '../support/scratch.js';

const MARKUP = '<img src=x onerror="document.title=1"><b id=injected>';
const ADMIN = 'a'.repeat(16);

test.runIf(hasBrowser)(
  'an operator logs in, finds why a token waits, mends the net and sees a partition go down',
  async () => {
    const command = new Command([
      'run',
      netFile('yard'),
      '--partitions',
      2,
      '--port',
      0,
      '--data',
      scratch(),
      '--admin-token',
      ADMIN,
    ]);
    const url = await command.url();
    const call = (path, method, body) =>
      new Api(url, 'yard').call(path, {
        method,
        body: JSON.stringify(body),
        headers: { authorization: `Bearer ${ADMIN}`, 'content-type': 'application/json' },
      });
    const put = (...tokens) => call('/places/loads/tokens', 'POST', { tokens });
    const { page, requests, errors } = await openPage(url);
    page.setDefaultTimeout(90_000);
    page.on('dialog', (dialog) => dialog.accept());
    const sees = (text, within = 'body') => page.locator(within).getByText(text).first().waitFor();
    const click = (name, role = 'button') => page.getByRole(role, { name, exact: true }).first().click();
    const shoot = (name) =>
      process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

    await page.getByLabel('Access token').fill(ADMIN);
    await click('Use it');
    await put({ key: 'first', tons: 1, hang: true });
    await sees('1 running');
    await put({ key: MARKUP, tons: -1, note: MARKUP }, { key: '__proto__', tons: 99 });
    await sees(/^3$/, '.node[data-name=loads]');
    await page.locator('.node[data-name=lift]').click();
    await page.getByLabel('Key').fill('__proto__');
    await click('Why is this waiting?');
    await sees(/The arc 'crane' needs a token in 'cranes'. Present: 1 locked/);
    await click('Pause');
    await sees('Paused lift for key __proto__.');
    await shoot('why');

    await click('Tokens', 'link');
    await page.getByLabel('field=value').fill('tons=-1');
    await click('Show');
    await page.locator('tr').nth(2).waitFor({ state: 'detached' });
    await sees('onerror');
    await click('Why is this waiting?');
    await sees('Held by firing');
    await shoot('tokens');

    await click('Mend', 'link');
    await click('Cancel');
    await sees(`A load cannot float: ${MARKUP}`);
    await shoot('mend');
    await click('Discard');
    await click('Resume');
    await sees('Incidents: 0');
    await sees('Nothing is paused.');
    expect((await call('/marking')).body.places).toMatchObject({ loads: 1, dropped: 1 });
    await click('Plots', 'link');
    await page.locator('.plot path[d*=L]').first().waitFor();

    await click('Partitions', 'link');
    await sees('2 of 2 up');
    signal((await call('/partitions')).body.partitions[1].pid, 'SIGSTOP');
    await sees('Down: p2.');
    await sees('down', '.card.missing');
    await shoot('partitions');
    expect([await page.title(), await page.locator('#injected, img').count()]).toEqual(['Petrimesh', 0]);
    expect(requests.filter((each) => !each.startsWith(url))).toEqual([]);
    expect(errors.filter((text) => !text.includes('401'))).toEqual([]);
  },
);

test.runIf(hasBrowser)('a page of another origin cannot drive a gateway on loopback', async () => {
  const api = new Api(await new Command(['run', netFile('yard'), '--port', 0, '--data', scratch()]).url(), 'yard');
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
