/** What has happened to an order, from putting it to following its causes. */
import { describe, expect, test } from 'vitest';
import { site } from '../support/applications/web.js';
import { hasBrowser } from '../support/browser.js';
import { ROOT } from '../support/command.js';
import { range, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';
import { operatorAt, started } from './operator.js';

const EVENTS = `import { net, place, transition } from 'petrimesh';
  import { z } from 'zod';
  const Event = z.discriminatedUnion('is', [
    z.object({ is: z.literal('ping'), id: z.string() }),
    z.object({ is: z.literal('sale'), id: z.string(), size: z.enum(['S', 'L']), gift: z.boolean(), n: z.number(), note: z.string().optional() }),
  ]);
  const events = place('events', Event, { key: 'id' });
  const never = transition('never').take('event', events).guard('no', () => false).put({}, () => ({}));
  export default net('events', { transitions: [never], inputs: [events] });`;

describe.runIf(hasBrowser)('in a browser', () => {
  test('an order is put from a form, found, explained, and followed back and forward', async () => {
    let charges = 0;
    const payments = await site((_, response) => response.writeHead(++charges === 1 ? 500 : 200).end());
    const api = await started('shop', ['--history', '1h'], {
      file: `${ROOT}docs/examples/order-saga.ts`,
      env: { PAYMENTS_URL: payments },
    });
    await api.put('stock', [{ sku: 'tea', count: 10 }]);
    const { page, sees, click, follow, fill, section, texts } = await operatorAt(
      `${api.gateway}/#tab=Put&place=orders`,
    );
    await fill('id', '1001');
    await fill('lines', '{"tea": 0}');
    await fill('cents', 'nine');
    await click('Put');
    await sees('This is not of type integer.');
    await fill('cents', '900');
    await click('Put');
    await sees(/^Not done\..*tea/, '#notice');
    await fill('lines', '{"tea": 2}');
    await click('Put');
    await api.until('it was charged', ({ places }) => places.charged === 1);
    await follow('"1001"', '#notice');

    await sees(/The arc 'hook' needs a token in 'webhooks' with id = "1001"/, section('Now'));
    await sees('HTTP 500', section('Timeline'));
    expect((await texts('.entry > .row > span')).filter((text) => !text.includes('.retry.'))).toEqual([
      'Put from outside',
      'reserve fired: small',
      'charge failed at try 1',
      'charge fired: ok, at try 2',
    ]);
    const named = (selector) => page.locator(selector).evaluateAll((nodes) => nodes.map(({ dataset }) => dataset.name));
    expect(await named('.node.lit:not(.subnet)')).toEqual(['orders', 'reserve', 'approved', 'charge', 'charged']);
    expect(await named('.node.here')).toEqual(['charged']);

    await follow('Causes and consequences', page.locator('.entry', { hasText: 'reserve fired' }));
    await sees('"count":10', section('Causes'));
    await page.reload();
    await sees('"cents":900', section('Causes'));
    await follow('Causes and consequences', section('Consequences').locator('.entry', { hasText: 'charge fired' }));
    await sees('Nothing has taken a token that it made.');

    // The gateway does not know the fields of a place that is neither an input nor an output.
    await fill('Key or id', '900');
    await click('Search');
    await sees('charged', section('Now').locator('.token'));
    await sees('reserve', section('Timeline'));
    await fill('Key or id', '1001 ');
    await click('Search');
    await sees('No token has it now.');
    await click('Remove the spaces');
    await sees('charged', section('Now').locator('.token'));
  });

  test('a long timeline is read to its end, and many tokens lead to the full list', FULL, async () => {
    const api = await started('bank', ['--history', '1h']);
    await api.put('accounts', [
      { id: '7', balance: 1000 },
      { id: 'bob', balance: 0 },
    ]);
    await api.put(
      'orders',
      range(70).map((i) => ({ ref: `r${i}`, from: '7', to: 'bob', amount: 7 })),
    );
    await api.rest();
    const { page, sees, click, follow, control } = await operatorAt(`${api.gateway}/#tab=Search&q=7`);
    await click('Show later entries');
    await control('Show later entries').waitFor({ state: 'detached' });
    // Each is found by the key, by the payer and by the amount, and is listed once.
    expect(await page.locator('.entry.firing').count()).toBe(70);
    await follow('settled by from');
    await follow('Next page');
    await sees('20 tokens on this page');
  });

  test('a union is put by its variants, and history that is off does not look empty', FULL, async () => {
    const api = await started('events', [], { file: scratchFile('events.ts', EVENTS) });
    const { page, sees, click, follow, fill } = await operatorAt(`${api.gateway}/#tab=Put`);
    await page.getByLabel('Variant').selectOption({ label: 'is = "sale"' });
    await fill('id', 'true');
    await click('Put');
    await sees('Fill this in.');
    await page.getByLabel('size', { exact: true }).selectOption('"L"');
    await page.getByLabel('gift', { exact: true }).selectOption('false');
    await fill('n', '12345678901234567891');
    await click('Put');
    await sees('more digits than a number can hold', '#notice');
    await fill('n', '1.5');
    await click('Put');
    await follow('"true"', '#notice');
    await sees('History is off on p1');
    await sees('Nothing was found in what is kept.');
    expect(await api.values('events')).toEqual([{ is: 'sale', id: 'true', size: 'L', gift: false, n: 1.5 }]);
  });

  test("a part shows its limit and use, and a subnet's opening is in the address", FULL, async () => {
    const provider = await site((_, response) => response.end(JSON.stringify({ text: 'Hello', tokens: 20 })));
    const api = await started('llm', [], { file: `${ROOT}docs/examples/llm-gateway.ts`, env: { LLM_URL: provider } });
    await api.put('asks', [{ id: 'a', tenant: 'acme', prompt: 'Hi', maxTokens: 50_000 }]);
    const { page, sees, follow, click } = await operatorAt(`${api.gateway}/#tab=Parts`);
    await sees('50,000 of 1,000,000', page.locator('tr', { hasText: '"acme"' }));
    await follow('Net');
    await page.locator('.node[data-name=daily]').click();
    await page.locator('.node[data-name="daily.state"]').waitFor();
    await page.reload();
    await page.locator('.node[data-name="daily.state"]').waitFor();
    await click('Close daily');
    await page.locator('.node.subnet[data-name=daily]').waitFor();
  });
});
