/** @module-tag full */

import { expect, test } from 'vitest';
import { Api } from '../support/api.js';
import { Command, netFile } from '../support/command.js';
import { LONG } from '../support/tiers.js';

test('one proxy serves eight partitions in turn, while each has work for it without end', LONG, async () => {
  const sizes = ['domains=64', 'proxies=1', 'targets=40000', 'gapMs=0', 'fetchMs=10'].flatMap((size) => [
    '--set',
    size,
  ]);
  const command = new Command([
    'run',
    netFile('scheduler'),
    '--scenario',
    'crawl',
    ...sizes,
    '--partitions',
    8,
    '--port',
    0,
  ]);
  const api = new Api(await command.url(), 'scheduler');
  let counts = Array(8).fill(0);
  for (const round of [1, 2, 3]) {
    const fetchedBy = ({ partitions }) => Object.values(partitions).map(({ places }) => places.fetched);
    const marking = await api.until(
      `every partition fetched in round ${round}`,
      (now) => now.missing.length === 0 && fetchedBy(now).every((count, i) => count > counts[i]),
    );
    counts = fetchedBy(marking);
    // None got its turn merely because another had run out of work.
    for (const { places } of Object.values(marking.partitions)) expect(places.prioritized_targets).toBeGreaterThan(0);
  }
  expect(await command.interrupt()).toMatchObject({ status: 0 });
});
