/** Asking why, pausing, and mending: each answer is about what was clicked, and each action says what it did. */
import { describe, expect, test } from 'vitest';
import { hasBrowser } from '../support/browser.js';
import { netFile } from '../support/command.js';
import { range, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { operatorAt, started } from './operator.js';

const MARKUP = '<img src=x onerror="document.title=1"><b id=injected>';

const JOBS = `import { once } from 'node:events';
  import { net, place, transition } from 'petrimesh';
  import { z } from 'zod';
  const jobs = place('jobs', z.object({ n: z.number() }), { key: 'n' });
  const work = transition('work').take('job', jobs).effect((_, { signal }) => once(signal, 'abort').then(() => {})).put({}, () => ({}));
  export default net('jobs', { transitions: [work], inputs: [jobs] });`;

describe.runIf(hasBrowser)('in a browser', () => {
  test('each order is told its own cause, and a pause is of the key that was meant', async () => {
    const api = await started('bank');
    await api.put('accounts', [
      { id: '1001', balance: 10 },
      { id: 'bob', balance: 0 },
    ]);
    await api.put('orders', [
      { ref: 'large', from: '1001', to: 'bob', amount: 500 },
      { ref: 'astray', from: '1001', to: 'nobody', amount: 1 },
    ]);
    const { page, sees, click, follow, fill, token } = await operatorAt(
      `${api.gateway}/#tab=Tokens&place=orders&key=1001`,
    );
    await click('Why is this waiting?', token('large'));
    await sees("The guard 'funds cover it' does not hold.", token('large'));
    await click('Why is this waiting?', token('astray'));
    await sees(/The arc 'payee' needs .* "nobody"/, token('astray'));

    await follow('transfer');
    await fill('Key', '1001 ');
    await click('Pause');
    await sees('"1001 " begins or ends with a space');
    expect(await api.get('/pauses')).toEqual({ pauses: [] });
    await click('Remove the spaces');
    await sees('Paused transfer for key "1001".', '#notice .done');
    expect(await api.get('/pauses')).toEqual({ pauses: [{ transition: 'transfer', key: '1001' }] });
    await sees('1 pause', 'header');
    await sees('key paused', '.node[data-name=transfer]');
    await click('Pause');
    await sees('was paused already', '#notice');
    await fill('Key', '');
    await click('Resume');
    await sees('Nothing was lifted: there is no pause of just transfer. Still paused: transfer for key "1001".');

    await follow('Pauses');
    await fill('Key', 'bobb');
    await click('Pause');
    await sees('no token that waits has that key now', '#notice');
    await fill('Key', '');
    await click('Pause');
    await sees('the net is paused', 'header');
    expect(await page.locator('header .running, header .finished').count()).toBe(0);
    await click('Resume', page.locator('tr', { hasText: '1001' }));
    await sees(/Lifted the pause of transfer for key "1001". Still paused: the whole net/);
  });

  test('incidents are paged, filtered, read whole and released, one for a double click', async () => {
    const api = await started('front desk/1', [], { file: netFile('desk') });
    const long = `${'x'.repeat(30_000)}end`;
    const keys = [long, ...range(29).map((i) => `${i < 20 ? 'early' : 'late'}-${i}`)];
    for (const key of keys) {
      await api.put('notes', [{ key, n: -1 }]);
      await api.put('stamps', [{ key }]);
    }
    await api.until('all had failed', ({ incidents }) => incidents === 30);
    // Or each would fail again as soon as it is released.
    await api.send('PUT', '/pauses');
    const { page, sees, click, follow, fill, control } = await operatorAt(`${api.gateway}/#tab=Incidents`, {
      permissions: ['clipboard-read', 'clipboard-write'],
    });
    await follow('Next page');
    await sees('"late-28"');
    expect(await page.locator('tbody tr').count()).toBe(5);
    await follow('Previous page');
    await page.locator('summary').first().click();
    await click('Copy');
    await sees('Copied the whole value.');
    expect(JSON.parse(await page.evaluate(() => navigator.clipboard.readText()))).toEqual({ key: long, n: -1 });

    const row = page.locator('tr', { hasText: '"early-0"' });
    await control('Release', 'button', row).scrollIntoViewIfNeeded();
    const { x, y } = await control('Release', 'button', row).boundingBox();
    let letThrough = () => {};
    const seenPending = new Promise((resolve) => {
      letThrough = resolve;
    });
    await page.route('**/release', (route) => seenPending.then(() => route.continue()));
    await page.mouse.click(x + 5, y + 5);
    await row.locator('button[aria-busy]').waitFor();
    letThrough();
    await row.waitFor({ state: 'detached' });
    await page.locator('tr', { hasText: '"late-24"' }).waitFor();
    // The second half of the double click comes when another row has taken the place of the first.
    await control('Release', 'button', page.locator('tr', { hasText: '"early-1"' })).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    await fill('Text to look for', 'late-');
    await click('Filter');
    await click('Release all that match');
    await sees('Released 9 incidents.');
    await sees('None matches.');
    await sees('Incidents: 20');
    expect(JSON.stringify((await api.get('/incidents')).incidents)).toContain('"early-1"');
  });

  test('a held token leads to its holder, and text from users stays text', FULL, async () => {
    const api = await started('yard', ['--history', '1h']);
    await api.put('loads', [{ key: 'first', tons: 1, hang: true }]);
    await api.until('the crane was taken', ({ running }) => running === 1);
    await api.put('loads', [
      { key: MARKUP, tons: -1, note: MARKUP },
      { key: '__proto__', tons: 99 },
    ]);
    const { page, requests, sees, click, follow, fill, section } = await operatorAt(api.gateway);
    await sees(/^3$/, '.node[data-name=loads]');
    await page.locator('.node[data-name=lift]').click();
    await fill('Key', '__proto__');
    await click('Why is this waiting?');
    await sees(/The arc 'crane' needs a token in 'cranes'. Present: 1 locked/);
    await page.reload();
    await page.getByText('Held by firing').getByRole('link').click();
    await sees('"hang":true');
    await click('Cancel');
    await sees('That firing is no longer running.');

    await follow('Incidents');
    await sees(`A load cannot float: ${MARKUP}`);
    await click('Discard', page.locator('.held', { hasText: 'onerror' }));
    await sees('Incidents: 0');
    expect((await api.get('/marking')).places).toMatchObject({ loads: 1, dropped: 1 });
    await fill('Key or id', MARKUP);
    await click('Search');
    await sees('raised an incident', section('Timeline'));
    await sees('Operator: discard', section('Timeline'));
    expect([await page.title(), await page.locator('#injected, img').count()]).toEqual(['Petrimesh', 0]);
    await follow('Plots');
    await page.locator('.plot path[d*=L]').first().waitFor();
    expect(requests.filter((each) => !each.startsWith(api.gateway))).toEqual([]);
  });

  test('every running firing can be reached, and a key of the wrong type is refused', FULL, async () => {
    const api = await started('jobs', [], { file: scratchFile('jobs.ts', JOBS) });
    await api.put(
      'jobs',
      range(30).map((n) => ({ n })),
    );
    await api.until('all ran', ({ running }) => running === 30);
    const { page, sees, click, follow, fill, control, texts } = await operatorAt(`${api.gateway}/#tab=Running`);
    await control('Next page', 'link').waitFor();
    const first = await texts('tbody a > code');
    await follow('Next page');
    await control('Previous page', 'link').waitFor();
    await page.reload();
    await control('First page', 'link').waitFor();
    expect([...first, ...(await texts('tbody a > code'))].map(Number).sort((a, b) => a - b)).toEqual(range(30));

    await follow('Pauses');
    await fill('Key', 'seven');
    await click('Pause');
    await sees('No token can have the key "seven": keys here are of type number.');
    expect(await api.get('/pauses')).toEqual({ pauses: [] });
  });
});
