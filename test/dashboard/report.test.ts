/** A simulation's HTML report can be read without guessing. */
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { bestOf } from '../../libs/draw/best.js';
import { lapsesLike } from '../../libs/draw/tables.js';
import { estimate } from '../../libs/sim/study/statistics.js';
import { hasBrowser, openPage } from '../support/browser.js';
import { petrimesh } from '../support/command.js';
import { scratch, scratchFile } from '../support/scratch.js';
import { FULL } from '../support/tiers.js';

const QUEUE = `import { mock, net, place, scenario, tokens, transition } from 'petrimesh';
  import { z } from 'zod';
  const jobs = place('jobs', z.object({ n: z.number() }));
  const hands = place('hands', z.object({ n: z.number() }));
  const work = transition('work').take('job', jobs).take('hand', hands).effect(async () => {}).put({ hand: hands }, ({ hand }) => ({ hand }));
  const some = (length) => Array.from({ length }, (_, n) => ({ n }));
  export const day = scenario({ workersOnTheMorningShift: 1, millisecondsForEachJob: 1 }, (set) => ({
    net: net('queue', { transitions: [work] }),
    marking: [tokens(jobs, some(12)), tokens(hands, some(set.workersOnTheMorningShift))],
    mocks: [mock(work, () => [{ value: undefined, takes: set.millisecondsForEachJob }])],
  }));`;

test.runIf(hasBrowser)(
  'a comparison has whole labels, a colour for each variant, one unit a row, and marks the best',
  FULL,
  async () => {
    const out = join(scratch(), 'report.html');
    const sets = ['--set', 'workersOnTheMorningShift=1,2,12', '--set', 'millisecondsForEachJob=900,3000,20000'];
    await petrimesh(['simulate', scratchFile('queue.ts', QUEUE), ...sets, '--seeds', 2, '-o', out]);
    const { page } = await openPage(pathToFileURL(out).href, { viewport: { width: 360, height: 700 } });
    const best = 'workersOnTheMorningShift=12 millisecondsForEachJob=900';
    expect(await page.locator('.best').textContent()).toBe(`Best: ${best}, which finishes soonest, in 0.9 s.`);
    const labels = await page.locator('.bars').first().locator('> :nth-child(3n + 1)').allTextContents();
    expect(labels).toEqual((await page.locator('th').allTextContents()).slice(1));
    expect(labels.filter((label) => label.includes('★'))).toEqual([`${best} ★\u00a0best`]);
    const lines = page
      .locator('figure', { has: page.locator('.line') })
      .first()
      .locator('.line');
    expect(new Set(await lines.evaluateAll((all) => all.map((line) => getComputedStyle(line).stroke))).size).toBe(9);
    const times = page.locator('tr', { hasText: 'Virtual time' });
    expect(new Set((await times.textContent()).match(/(?<=\d )(ms|s|min|h)/g))).toEqual(new Set(['s']));
    expect(await times.locator('.marked').allInnerTexts()).toEqual(['0.9 s ± 0 s\nlowest']);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  },
);

test.each([
  [
    [900, 1500],
    ['0.9 s', '1.5 s'],
  ],
  [
    [0, 180_000],
    ['0 min', '3 min'],
  ],
  [
    [50, 7_200_000],
    ['0.05 s', '7,200 s'],
  ],
  [
    [undefined, 3],
    ['-', '3 ms'],
  ],
])('durations %j share a unit', (all, texts) => {
  expect(all.map(lapsesLike(all))).toEqual(texts);
});

const variant = (n, seconds, run = {}) => ({
  params: { n },
  virtualSeconds: estimate(seconds),
  runs: seconds.map((virtualSeconds) => ({ virtualSeconds, status: 'finished', violations: [], ...run })),
});

test.each([
  ['a stuck run ends early', [variant(1, [1, 1], { status: 'stuck' }), variant(2, [9, 9])], 2, /Left out.*1 of 2/],
  ['a quick run breaks an invariant', [variant(1, [1, 1], { violations: [{}] }), variant(2, [9, 9])], 2, /Left out/],
  ['the seeds disagree', [variant(1, [5, 9]), variant(2, [8, 7])], undefined, /no difference/],
  ['two are level', [variant(1, [5, 9]), variant(2, [8, 7]), variant(3, [55, 59])], 1, /do not tell it from n=2\.$/],
  ['none finishes', [variant(1, [9, 9], { status: 'running' })], undefined, /none is best/],
])('the best variant, if %s', (_, variants, n, text) => {
  const best = bestOf({ variants, seeds: [1, 2] });
  expect([best.variant?.params.n, best.text]).toEqual([n, expect.stringMatching(text)]);
});
