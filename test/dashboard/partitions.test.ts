/**
 * Changing partitions, and losing one.
 * @module-tag full
 */
import { describe, expect, test } from 'vitest';
import { hasBrowser } from '../support/browser.js';
import { netFile } from '../support/command.js';
import { ownNats } from '../support/nats.js';
import { range } from '../support/scratch.js';
import { startGateway, startWorkers } from '../support/workers.js';
import { operatorAt, started } from './operator.js';

describe.runIf(hasBrowser)('in a browser', () => {
  test('a partition is added and removed, and a key is pinned', async () => {
    const api = await started('bank', ['--partitions', 1], { env: { BANK: 'disk' } });
    await api.put('accounts', [{ id: '1001', balance: 10 }]);
    const { page, sees, click, fill } = await operatorAt(`${api.gateway}/#tab=Partitions`);
    await sees(/^Memory: .*B of .*B$/, '.card');
    await sees(/^Disk places: .*B$/, '.card');
    await sees('Standby: none', '.card');
    await fill('Name', 'vip');
    await page.getByLabel('Only for pinned keys').check();
    await click('Add');
    await sees(/^Add(ing|ed) vip/, '#notice');
    await api.settled(2);
    await fill('Key', '1001');
    await page.getByLabel('Partition', { exact: true }).selectOption('vip');
    await click('Pin');
    await sees('1 token', page.locator('.card', { hasText: 'vip' }));
    expect((await api.settled(2)).pins).toEqual([{ key: '1001', partition: 'vip' }]);
    await click('Pin');
    await sees('Nothing changed', '#notice');
    await click('Unpin');
    await sees('No key is pinned.');
    await api.settled(2);
    await page.locator('.card', { hasText: 'vip' }).click();
    await click('Remove vip');
    await sees('vip has been removed.');
    expect(await api.values('accounts')).toEqual([{ id: '1001', balance: 10 }]);
  });

  test('with a partition down, no count or list passes for whole', async () => {
    // Workers of their own, since `run` would start the lost one again.
    const { url } = await ownNats();
    const [first] = await startWorkers(netFile('bank'), url, ['p1', 'p2'], ['--history', '1h']);
    const api = (await startGateway(url))('bank');
    await api.put(
      'accounts',
      range(20).map((i) => ({ id: `a${i}`, balance: 1 })),
    );
    const [lost] = await api.values('accounts', 'partition=p1');
    const { page, sees, follow, fill, click, section } = await operatorAt(`${api.gateway}/#place=orders`);
    await sees('It is empty.');
    // The first partition also keeps the list of pauses.
    first.killAll();
    await sees('Down: p1.');
    await sees('not known', 'aside');
    expect(await page.locator('#summary').textContent()).toMatch(
      /^1 partition down · pauses unknown · .* firings\/s · ≥ 0 running · ≥ 0 incidents$/,
    );
    await follow('Pauses');
    await sees('What is paused is not known');
    await follow('Incidents');
    await sees('None on the partitions that answer. Not known for p1.');
    await fill('Key or id', lost.id);
    await click('Search');
    await sees('The tokens of p1 are missing', section('Now'));
    await sees('No token was found in what could be read.');
    await sees('Down: p1. The last moments', section('Timeline'));
  });
});
